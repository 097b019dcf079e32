-- Packed bytes carry the version of their format. What was stored before is version 1.
ALTER TABLE inbox ADD format smallint NOT NULL DEFAULT 1;
ALTER TABLE open_visits ADD format smallint NOT NULL DEFAULT 1;
ALTER TABLE blocks ADD format smallint NOT NULL DEFAULT 1;

-- Lets the worker find one catalogue's oldest rows without reading any other.
CREATE INDEX inbox_in_order ON inbox (catalog, id);

-- Rows of the inbox or of the open visits that could not be decoded.
CREATE TABLE set_aside (
    catalog integer NOT NULL,
    day date NOT NULL,
    source text NOT NULL,
    format smallint NOT NULL,
    messages integer NOT NULL,
    payload bytea NOT NULL,
    reason text NOT NULL
);

-- Each change to a catalogue is a step with a random token, and so is each pass. After a failover or
-- a restore the numbers can repeat, but the tokens cannot. That is how a replica notices.
ALTER TABLE catalogs
    ADD step bigint NOT NULL DEFAULT 0,
    ADD token bigint NOT NULL DEFAULT (random() * 9e18),
    ADD settings_revision bigint NOT NULL DEFAULT 0,
    -- A large deletion that retention has announced.
    ADD retention_notice jsonb,
    DROP page_ids;

CREATE TABLE past_steps (
    catalog integer NOT NULL,
    step bigint NOT NULL,
    token bigint NOT NULL,
    PRIMARY KEY (catalog, step)
);

ALTER TABLE passes
    ADD token bigint NOT NULL DEFAULT (random() * 9e18),
    ADD support_floor integer NOT NULL DEFAULT 2;
UPDATE passes SET support_floor = coalesce((settings #>> '{lists,support_floor}')::integer, 2)
FROM catalogs WHERE catalogs.id = passes.catalog;

-- The pass that answers a request waits until the inbox is drained up to the id `horizon`, and the
-- visits that had ended at `asked_at` (Unix milliseconds) are closed.
ALTER TABLE pass_requests
    ADD horizon bigint NOT NULL DEFAULT 0,
    ADD asked_at bigint NOT NULL DEFAULT 0;

-- Jobs whose last turn failed, each with the last request for a pass at the start of that turn.
CREATE TABLE job_failures (
    catalog integer NOT NULL,
    job text NOT NULL,
    failures integer NOT NULL,
    ticket bigint NOT NULL,
    at timestamptz NOT NULL,
    cause text NOT NULL,
    PRIMARY KEY (catalog, job)
);

CREATE TABLE settings_changes (
    catalog integer NOT NULL,
    at timestamptz NOT NULL,
    process text NOT NULL,
    differences jsonb NOT NULL
);

-- The settings with which each process runs. It renews its rows every few seconds.
CREATE TABLE processes (
    catalog integer NOT NULL,
    process text NOT NULL,
    seen timestamptz NOT NULL,
    settings jsonb NOT NULL,
    PRIMARY KEY (catalog, process)
);

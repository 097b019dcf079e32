-- The large tables have no foreign keys: a check for each row would double the time of an import,
-- and everything that writes them holds its catalogue's row lock.

CREATE TABLE installation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    secret_fingerprint bytea NOT NULL
);

CREATE TABLE catalogs (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL UNIQUE,
    settings jsonb NOT NULL,
    -- Documents are numbered from 0 without gaps, so this is also the next number.
    documents integer NOT NULL DEFAULT 0,
    -- How many of them were first seen in a page view.
    page_ids integer NOT NULL DEFAULT 0,
    -- Rises with every change that a pass must see. The other two hold its value at the last
    -- change of their kind.
    revision bigint NOT NULL DEFAULT 0,
    baskets_revision bigint NOT NULL DEFAULT 0,
    records_revision bigint NOT NULL DEFAULT 0
);

-- Acknowledged messages, packed a commit to a row, until the worker takes them.
CREATE TABLE inbox (
    id bigint GENERATED ALWAYS AS IDENTITY,
    catalog integer NOT NULL,
    messages integer NOT NULL,
    payload bytea NOT NULL
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
ALTER TABLE inbox ALTER payload SET STORAGE EXTERNAL;

CREATE TABLE documents (
    catalog integer NOT NULL,
    number integer NOT NULL,
    id text COLLATE "C" NOT NULL,
    PRIMARY KEY (catalog, number),
    UNIQUE (catalog, id)
);

CREATE TABLE records (
    catalog integer NOT NULL,
    number integer NOT NULL,
    revision bigint NOT NULL,
    title text,
    author text,
    url text,
    title_from_pages boolean NOT NULL,
    suppressed boolean NOT NULL,
    merged_into integer,
    PRIMARY KEY (catalog, number)
);
CREATE INDEX records_by_revision ON records (catalog, revision);
CREATE INDEX records_with_upkeep ON records (catalog) WHERE suppressed OR merged_into IS NOT NULL;

-- The key is a keyed hash of the caller's session id, or random for a visit.
CREATE TABLE baskets (
    catalog integer NOT NULL,
    day date NOT NULL,
    key bigint NOT NULL,
    documents integer[] NOT NULL,
    PRIMARY KEY (catalog, key)
);

-- Apart from `catalogs`, so that asking for a pass never waits for an import.
CREATE TABLE pass_requests (
    catalog integer PRIMARY KEY REFERENCES catalogs,
    requested bigint NOT NULL
);

-- The last few passes, each with the revision that it read and the last request that it answers.
CREATE TABLE passes (
    catalog integer NOT NULL REFERENCES catalogs,
    number bigint NOT NULL,
    revision bigint NOT NULL,
    fulfilled bigint NOT NULL,
    finished timestamptz NOT NULL,
    seconds double precision NOT NULL,
    report jsonb NOT NULL,
    PRIMARY KEY (catalog, number)
);

-- What the last pass computed, packed for 256 documents a row, with the pass that last changed it.
CREATE TABLE blocks (
    catalog integer NOT NULL,
    kind text NOT NULL CHECK (kind IN ('lists', 'popularity')),
    block integer NOT NULL,
    pass bigint NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (catalog, kind, block)
);
ALTER TABLE blocks ALTER data SET STORAGE EXTERNAL;

CREATE TABLE daily_totals (
    catalog integer NOT NULL,
    day date NOT NULL,
    name text NOT NULL,
    amount bigint NOT NULL,
    PRIMARY KEY (catalog, day, name)
);

CREATE TABLE votes (
    catalog integer NOT NULL,
    document integer NOT NULL,
    recommended integer NOT NULL,
    test text NOT NULL,
    up bigint NOT NULL,
    down bigint NOT NULL,
    PRIMARY KEY (catalog, document, recommended, test)
);

-- Times, in Unix seconds, whose views are already counted: an hour at most of a log, or a day at
-- most of the widget, whose source is ''. A mark is 16 bits of a hash of the path requested.
CREATE TABLE periods (
    catalog integer NOT NULL,
    source text NOT NULL,
    first_second bigint NOT NULL,
    last_second bigint NOT NULL,
    first_mark smallint NOT NULL,
    last_mark smallint NOT NULL
);
CREATE INDEX periods_by_source ON periods (catalog, source, first_second);
CREATE UNIQUE INDEX widget_days ON periods (catalog, (first_second / 86400)) WHERE source = '';

-- The remaining tables hold hashes of addresses. Their rows go with their day's salt.

CREATE TABLE salts (
    day date PRIMARY KEY,
    salt bytea NOT NULL
);

-- `ends` is in Unix milliseconds.
CREATE TABLE open_visits (
    catalog integer NOT NULL,
    day date NOT NULL,
    visitor bigint NOT NULL,
    ends bigint NOT NULL,
    address bigint NOT NULL,
    address_yesterday bigint NOT NULL,
    sightings bytea NOT NULL
);
CREATE INDEX open_visits_by_visitor ON open_visits (visitor);
CREATE INDEX open_visits_by_end ON open_visits (catalog, ends);

CREATE TABLE ledger (
    catalog integer NOT NULL,
    day date NOT NULL,
    key bigint NOT NULL,
    count integer NOT NULL,
    PRIMARY KEY (key, catalog, day)
);

CREATE TABLE address_views (
    catalog integer NOT NULL,
    day date NOT NULL,
    key bigint NOT NULL,
    views bigint NOT NULL,
    PRIMARY KEY (catalog, day, key)
);

-- Their counts are in `daily_totals`.
CREATE TABLE experiments (
    catalog integer NOT NULL,
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    started timestamptz NOT NULL,
    ended timestamptz,
    -- What the box is compared with.
    alternative jsonb NOT NULL
);
CREATE UNIQUE INDEX experiments_running ON experiments (catalog) WHERE ended IS NULL;

-- How often each record was opened from a box.
CREATE TABLE box_clicks (
    catalog integer NOT NULL,
    day date NOT NULL,
    document integer NOT NULL,
    clicks integer NOT NULL,
    PRIMARY KEY (catalog, day, document)
);

-- Another recommender's lists, to score beside ours.
CREATE TABLE baseline_lists (
    catalog integer NOT NULL,
    document integer NOT NULL,
    recommended integer[] NOT NULL,
    PRIMARY KEY (catalog, document)
);

-- The last scoring of the box.
CREATE TABLE quality (
    catalog integer PRIMARY KEY,
    -- A scoring is due while this exceeds `completed_requests`.
    requests bigint NOT NULL DEFAULT 0,
    completed_requests bigint NOT NULL DEFAULT 0,
    baskets_revision bigint NOT NULL DEFAULT 0,
    next_due timestamptz,
    report jsonb
);

-- What staff decided about pairs of records. `position` keeps the order in which they did.
CREATE TABLE rules (
    catalog integer NOT NULL,
    position bigint NOT NULL,
    kind text NOT NULL CHECK (kind IN ('block', 'pick')),
    document integer NOT NULL,
    other integer NOT NULL,
    note text NOT NULL,
    day date NOT NULL,
    key_name text NOT NULL,
    PRIMARY KEY (catalog, position)
);

-- The step at which the rules last changed. Rules need no pass, so they have no revision.
ALTER TABLE catalogs ADD rules_step bigint NOT NULL DEFAULT 0;

-- A hash of each dashboard cookie that is still good. Signing out deletes the row.
CREATE TABLE sign_ins (
    cookie bytea PRIMARY KEY,
    expires timestamptz NOT NULL
);

-- Votes are kept by day, for reports. Earlier ones count for the day of their pair's last vote.
ALTER TABLE votes RENAME last_day TO day;
ALTER TABLE votes DROP CONSTRAINT votes_pkey, ADD PRIMARY KEY (catalog, day, document, recommended, test);

-- Blocks of the kind 'days' hold the works viewed on one day. A pass rewrites those whose checksum differs.
ALTER TABLE blocks ADD checksum bigint;
UPDATE catalogs SET revision = revision + 1, settings_revision = revision + 1 WHERE baskets_revision > 0;

-- Each process now watches its own traffic for proxies, in memory.
DROP TABLE address_views;

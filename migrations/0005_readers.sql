ALTER TABLE baskets
    -- Set if it has views of a later day than `day`.
    ADD last_day date,
    -- Two bits of a keyed hash of the contributor, from 0 to 3. From -4 to -1, the same bits are
    -- dormant: every basket that has them is known to be another person's.
    ADD contributor smallint,
    -- Its source had no times, and `day` is the day on which it was imported.
    ADD undated boolean NOT NULL DEFAULT false;

ALTER TABLE open_visits ADD contributor smallint;
ALTER TABLE votes ADD last_day date NOT NULL DEFAULT (now() AT TIME ZONE 'UTC')::date;

-- How often a purge has erased ids. Replicas then load everything again.
ALTER TABLE catalogs ADD erasures bigint NOT NULL DEFAULT 0;

-- For each day, 24 bits of a keyed hash of each row that a file of people's histories held. They
-- cover the document and the time but not the person, and are sorted.
CREATE TABLE imported_views (
    catalog integer NOT NULL,
    day date NOT NULL,
    fingerprints integer[] NOT NULL,
    PRIMARY KEY (catalog, day)
);

-- The total `views` counts each stored view on its own day. Of the earlier ones, only their session's day is known.
INSERT INTO daily_totals SELECT catalog, day, 'views', sum(cardinality(documents)) FROM baskets GROUP BY catalog, day;

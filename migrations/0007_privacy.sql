ALTER TABLE catalogs
    -- Baskets of borrowers or of signed-in users have been stored, so a later file may hold the same people.
    ADD has_people boolean NOT NULL DEFAULT false,
    -- The revision of the last purge that deleted views.
    ADD purge_revision bigint NOT NULL DEFAULT 0;
UPDATE catalogs SET has_people = EXISTS (SELECT FROM baskets WHERE catalog = catalogs.id AND contributor IS NOT NULL);

-- The baskets that have changed since the popularity snapshot last advanced, with the documents that
-- they held then. A catalogue has fewer than 100 rows.
CREATE TABLE recent_baskets (
    catalog integer NOT NULL,
    key bigint NOT NULL,
    snapshot_documents integer[] NOT NULL,
    PRIMARY KEY (catalog, key)
);

-- Retention moves a day's views from `amount` to `expired`. Reports take the larger of the two, so
-- importing an expired day again does not double it. Only retention leaves views before the first basket.
ALTER TABLE daily_totals ADD expired bigint NOT NULL DEFAULT 0;
UPDATE daily_totals SET expired = amount, amount = 0
FROM (SELECT id, (SELECT min(day) FROM baskets WHERE catalog = id AND NOT undated) AS first_day FROM catalogs) stored
WHERE catalog = stored.id AND name = 'views' AND day < coalesce(first_day, 'infinity');

-- The last batch that each running process committed to the inbox. It makes a retry idempotent.
CREATE TABLE inbox_commits (
    process bigint PRIMARY KEY,
    sequence bigint NOT NULL,
    committed timestamptz NOT NULL
);

-- A scheduled harvest is identified by its name in the settings, and any other by its address, query and sets.
ALTER TABLE harvests DROP CONSTRAINT harvests_catalog_source_key;
ALTER TABLE harvests RENAME source TO address;
ALTER TABLE harvests
    ADD name text,
    -- The query can hold a key, so only its hash is stored. NULL matches any query, and is set by the next harvest.
    ADD query_hash text,
    ADD sets text[] NOT NULL DEFAULT '{}',
    ADD UNIQUE (catalog, name);
UPDATE harvests SET address = split_part(address, ' (sets: ', 1),
                    sets = string_to_array(left(split_part(address, ' (sets: ', 2), -1), ', ');
UPDATE harvests SET name = 'default' FROM catalogs
WHERE catalogs.id = catalog AND split_part(settings #>> '{harvest,url}', '?', 1) = address
  AND settings #> '{harvest,sets}' = to_jsonb(sets);

-- A purge during a harvest could leave a record under an erased id. The next harvest is a full one,
-- and stores it under its own.
DELETE FROM records USING documents
WHERE (records.catalog, records.number) = (documents.catalog, documents.number) AND id < ' ';

-- The blocks of the kind 'days' have a new format, and similar titles new rules. The next pass rebuilds both.
DELETE FROM blocks WHERE kind = 'days';
UPDATE catalogs SET revision = revision + 1, settings_revision = revision + 1 WHERE revision > 0;

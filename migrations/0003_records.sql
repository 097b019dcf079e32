-- A list (isbn, locations, subjects) has one item to a line.
ALTER TABLE records
    ADD year text,
    ADD format text,
    ADD isbn text,
    ADD cover_url text,
    ADD language text,
    ADD audience text,
    ADD locations text,
    ADD subjects text,
    ADD series text,
    ADD class_mark text,
    ADD work text,
    ADD uniform_title text,
    ADD romanised_title text,
    -- 'hidden' or 'deleted', by the catalogue's word. `suppressed` is the staff's.
    ADD withdrawn text,
    -- The catalogue has said something of it.
    ADD described boolean NOT NULL DEFAULT true,
    -- The harvest that supplied it, and that may withdraw it when the repository no longer lists it.
    ADD origin integer;
UPDATE records SET described = false WHERE (title IS NULL OR title_from_pages) AND author IS NULL AND url IS NULL;

DROP INDEX records_with_upkeep;
CREATE INDEX records_hidden_or_merged ON records (catalog)
    WHERE suppressed OR withdrawn IS NOT NULL OR merged_into IS NOT NULL;

-- Every record of the catalogue is known, so other ids are never shown.
ALTER TABLE catalogs ADD complete boolean NOT NULL DEFAULT false;

-- One row for each repository and choice of sets.
CREATE TABLE harvests (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    catalog integer NOT NULL,
    source text NOT NULL,
    attempted timestamptz NOT NULL,
    -- Attempts that have failed in a row, and why the last one did.
    failures integer NOT NULL DEFAULT 0,
    cause text,
    -- The last attempt that went through.
    success jsonb,
    UNIQUE (catalog, source)
);

ALTER TABLE records ADD series_number text, ADD added text, ADD summary text;

-- The revision at which a record, or any record of a catalogue, last changed in a way that can alter the lists.
ALTER TABLE records ADD content_revision bigint NOT NULL DEFAULT 0;
ALTER TABLE catalogs ADD content_revision bigint NOT NULL DEFAULT 0;
-- The last such revision that the worker has seen, and when the changes that it applied in place need a rebuild.
ALTER TABLE passes ADD content_revision bigint NOT NULL DEFAULT 0, ADD rebuild_due timestamptz;

-- The day on which the catalogue received its first record.
ALTER TABLE catalogs ADD first_load date;

-- Advancing the revisions makes the worker group the stored records again.
UPDATE catalogs SET first_load = 'epoch', revision = revision + 1, settings_revision = revision + 1
WHERE EXISTS (SELECT FROM records WHERE catalog = catalogs.id AND described);

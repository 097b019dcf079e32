-- An erased id is NULL.
ALTER TABLE documents ALTER id DROP NOT NULL;
UPDATE documents SET id = NULL WHERE id < ' ';

-- SQL cannot convert packed bytes. While this table has a row, a process that opens the database converts
-- the inbox, the open visits and the lists to their current formats, and deletes the row.
CREATE TABLE pending_format_upgrade (only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row));
INSERT INTO pending_format_upgrade (only_row) VALUES (true);
ALTER TABLE inbox ALTER format SET DEFAULT 2;
ALTER TABLE open_visits ALTER format SET DEFAULT 2;

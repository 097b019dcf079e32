-- The basket is a borrower's loans. Its days are counted from `loan_days`, and not as views.
ALTER TABLE baskets ADD is_loans boolean NOT NULL DEFAULT false;

-- All borrowers' loans of one day, sorted. Each is a document's number times 4, plus two bits as in `baskets.contributor`.
CREATE TABLE loan_days (
    catalog integer NOT NULL,
    day date NOT NULL,
    loans integer[] NOT NULL,
    PRIMARY KEY (catalog, day)
);

-- Trying to compress these arrays is slow, and saves little.
ALTER TABLE loan_days ALTER loans SET STORAGE EXTERNAL;
ALTER TABLE imported_views ALTER fingerprints SET STORAGE EXTERNAL;

-- The end of the last pause that the repository asked for.
ALTER TABLE harvests ADD paused_until timestamptz;

-- A hash of the last map by which the records were renumbered. Applying one twice would mix them up.
ALTER TABLE catalogs ADD last_renumbering text;

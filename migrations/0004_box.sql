-- Editions and similar titles are packed as the tested lists are.
ALTER TABLE blocks DROP CONSTRAINT blocks_kind_check;

-- Feedback is also totalled for each part of the box. Until now every entry was a tested one.
INSERT INTO daily_totals SELECT catalog, day, name || '_tested', amount FROM daily_totals
WHERE name IN ('impressions', 'clicks', 'votes_up', 'votes_down');

-- Every catalogue that has records needs a pass, to get its works and similar titles.
UPDATE catalogs SET revision = revision + 1, settings_revision = revision + 1 WHERE records_revision > 0;

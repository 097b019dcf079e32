-- `id` names the dashboard's cookie. `configuration_token` is replaced with every change of what replicas poll it for.
ALTER TABLE installation
    ADD id uuid NOT NULL DEFAULT gen_random_uuid(),
    ADD configuration_token bigint NOT NULL DEFAULT 0;

-- What was set in the dashboard, by dotted key. `settings` holds the result of all layers.
ALTER TABLE catalogs ADD dashboard_settings jsonb NOT NULL DEFAULT '{}';

-- The keys that the process's file or environment sets, each with that source.
ALTER TABLE processes ADD locked_settings jsonb NOT NULL DEFAULT '{}';

-- The next harvest may withdraw any number of records.
ALTER TABLE harvests ADD is_forced boolean NOT NULL DEFAULT false;

-- Takes the place of `work`. Staff set it, and a catalogue's export does not.
ALTER TABLE records ADD staff_work text;

CREATE TABLE keys (
    catalog integer NOT NULL,
    name text NOT NULL,
    role text NOT NULL,
    hash bytea NOT NULL,
    created timestamptz NOT NULL,
    created_by text NOT NULL,
    PRIMARY KEY (catalog, name)
);

CREATE TABLE audit (
    catalog integer NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL,
    actor text NOT NULL,
    action text NOT NULL,
    document_id text,
    summary text NOT NULL,
    -- The actor, action and summary, without case and accents.
    search_text text NOT NULL,
    -- The change that reverts this one, until it is used.
    undo jsonb,
    PRIMARY KEY (catalog, id)
);

INSERT INTO audit (catalog, at, actor, action, summary, search_text)
SELECT catalog, at, process, 'settings', summary, lower(process || ' settings ' || summary)
FROM settings_changes, LATERAL (
    SELECT 'Changed ' || string_agg(format('%s from %s to %s', d ->> 'key', d ->> 'from', d ->> 'to'), '; ') || '.' AS summary
    FROM jsonb_array_elements(differences) AS d
) described
WHERE summary IS NOT NULL ORDER BY at;

-- The history of imports. `outcome` is NULL until an upload has ended.
CREATE TABLE imports (
    catalog integer NOT NULL,
    id bigint GENERATED ALWAYS AS IDENTITY,
    at timestamptz NOT NULL,
    actor text NOT NULL,
    kind text NOT NULL,
    file_names text[] NOT NULL,
    outcome text,
    summary text NOT NULL DEFAULT '',
    PRIMARY KEY (catalog, id)
);

-- The uploads in progress. A report can quote its file, so this table stays out of the write-ahead log and of backups.
CREATE UNLOGGED TABLE uploads (
    catalog integer NOT NULL,
    import_id bigint PRIMARY KEY,
    stage text NOT NULL,
    options jsonb NOT NULL,
    progress real NOT NULL DEFAULT 0,
    report text NOT NULL DEFAULT '',
    -- The last heartbeat of the process that holds the files.
    seen timestamptz NOT NULL
);

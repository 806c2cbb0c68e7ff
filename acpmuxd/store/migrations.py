"""The database's format. A released entry is never edited: a change is a new entry."""

APPLICATION_ID = 0x61637078

MIGRATIONS = [
    """
    CREATE TABLE chats (
        key INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        name TEXT NOT NULL UNIQUE,
        parent TEXT,
        idempotency_key TEXT UNIQUE,
        live INTEGER NOT NULL DEFAULT 0,  -- start-up loads only these
        state BLOB NOT NULL,
        summary BLOB NOT NULL
    );
    CREATE INDEX live_chats ON chats (key) WHERE live;
    CREATE INDEX children ON chats (parent) WHERE parent IS NOT NULL;

    CREATE TABLE secrets (chat INTEGER PRIMARY KEY, secrets TEXT NOT NULL);

    CREATE TABLE records (
        id INTEGER PRIMARY KEY,  -- the chat's key << 36 | the seq of the last line of msg
        at INTEGER NOT NULL,
        dir TEXT NOT NULL,
        kind TEXT NOT NULL,
        turn_id TEXT,
        msg BLOB NOT NULL
    );

    -- Every prompt ever accepted. Its text is in the record `text_seq`.
    CREATE TABLE prompts (
        chat INTEGER NOT NULL,
        id TEXT NOT NULL,
        live INTEGER NOT NULL,
        text_seq INTEGER NOT NULL,
        state BLOB NOT NULL,
        UNIQUE (chat, id)
    );
    CREATE INDEX live_prompts ON prompts (chat) WHERE live;

    -- Agents and tasks whose end is not recorded yet.
    CREATE TABLE jobs (
        id TEXT PRIMARY KEY,
        kind TEXT NOT NULL,
        chat_id TEXT,
        folder TEXT NOT NULL,  -- within the state folder
        boot_id TEXT NOT NULL,
        description TEXT NOT NULL,
        stopping INTEGER NOT NULL DEFAULT 0,
        spec BLOB NOT NULL
    );

    CREATE TABLE links (
        job_id TEXT PRIMARY KEY,
        dialect TEXT NOT NULL,
        translator BLOB NOT NULL,
        output_offset INTEGER NOT NULL,
        input_offset INTEGER NOT NULL,
        input BLOB NOT NULL  -- from input_offset on; perhaps not in the spool yet
    );

    CREATE TABLE tasks (
        id TEXT NOT NULL UNIQUE,
        chat_id TEXT,
        idempotency_key TEXT UNIQUE,
        state TEXT NOT NULL,
        status TEXT NOT NULL,
        end_order INTEGER UNIQUE,  -- unlike ended_at, it survives a clock set back
        ended_at INTEGER,
        owes_notice INTEGER NOT NULL DEFAULT 0,
        task BLOB NOT NULL
    );
    CREATE INDEX tasks_by_chat ON tasks (chat_id, end_order);
    CREATE INDEX tasks_by_state ON tasks (state, end_order);
    CREATE INDEX owed_notices ON tasks (chat_id) WHERE owes_notice;

    -- Paths within the state folder that nothing refers to any more.
    CREATE TABLE trash (path TEXT PRIMARY KEY);
    """,
    """
    -- Calls of notify_command that have not succeeded yet.
    CREATE TABLE pings (
        id TEXT PRIMARY KEY,
        chat_name TEXT NOT NULL,
        event TEXT NOT NULL,
        text TEXT NOT NULL,
        made_at INTEGER NOT NULL
    );

    -- A hash of the request that idempotency_key first came with. Format 1 kept none.
    ALTER TABLE chats ADD COLUMN fingerprint TEXT;
    ALTER TABLE tasks ADD COLUMN fingerprint TEXT;

    -- Chats that no longer exist, and whose rows are still being deleted.
    CREATE TABLE purged (key INTEGER PRIMARY KEY, id TEXT NOT NULL);

    -- The abridged msg of each large row of records, under that row's id.
    CREATE TABLE abridged (id INTEGER PRIMARY KEY, msg BLOB NOT NULL);

    -- One row. The id tells this database's backups from those of any other.
    CREATE TABLE identity (id BLOB NOT NULL);
    INSERT INTO identity (id) VALUES (randomblob(16));

    -- Four fields of a chat's state get new names.
    UPDATE chats SET state = CAST(json_remove(json_set(
        CAST(state AS TEXT),
        '$.background_turn', json_extract(CAST(state AS TEXT), '$.bracket'),
        '$.requests', json_extract(CAST(state AS TEXT), '$.asks'),
        '$.gate_decisions', json_extract(CAST(state AS TEXT), '$.verdicts'),
        '$.failure_streak', json_extract(CAST(state AS TEXT), '$.trouble')
    ), '$.bracket', '$.asks', '$.verdicts', '$.trouble') AS BLOB)
    WHERE json_valid(CAST(state AS TEXT));

    -- An agent that 0.1.0 launched may run things unasked, so it is restarted once it is idle.
    UPDATE chats
    SET state = CAST(json_set(CAST(state AS TEXT), '$.agent.is_outdated', json('true')) AS BLOB)
    WHERE CASE WHEN json_valid(CAST(state AS TEXT))
        THEN json_extract(CAST(state AS TEXT), '$.agent.tag') IN ('starting', 'live') END;
    """,
    """
    -- The command and environment of each queued task. At its start they move to jobs.
    CREATE TABLE queued_specs (task_id TEXT PRIMARY KEY, spec BLOB NOT NULL);

    -- A task's loop counters, as JSON.
    ALTER TABLE tasks ADD COLUMN hops BLOB;

    UPDATE tasks SET task = CAST(json_set(
        CAST(task AS TEXT), '$.pool', 'default', '$.queuedAt', NULL, '$.blockedBy', NULL
    ) AS BLOB)
    WHERE json_valid(CAST(task AS TEXT));

    UPDATE chats SET state = CAST(json_set(CAST(state AS TEXT), '$.notify_tasks', (
        SELECT count(*) FROM tasks WHERE chat_id = chats.id AND end_order IS NULL
        AND CASE WHEN json_valid(CAST(task AS TEXT))
            THEN json_type(CAST(task AS TEXT), '$.notify') != 'false' END
    )) AS BLOB)
    WHERE id IN (SELECT chat_id FROM tasks WHERE state = 'running')
    AND json_valid(CAST(state AS TEXT));

    -- The host's pause and limits, and each outage and budget, as JSON.
    CREATE TABLE brakes (
        kind TEXT NOT NULL,
        key TEXT NOT NULL,
        state BLOB NOT NULL,
        PRIMARY KEY (kind, key)
    ) WITHOUT ROWID;

    -- The ledger, summed by local day. It outlives a purge.
    CREATE TABLE usage_days (
        id INTEGER PRIMARY KEY,
        day TEXT NOT NULL,
        lineage TEXT NOT NULL,  -- the keys of the chat and its ancestors, as /7/3/
        model TEXT NOT NULL,
        chat_id TEXT NOT NULL,
        name TEXT NOT NULL,
        input, output, cache_read, cache_write, cost, turns, incomplete,
        UNIQUE (day, lineage, model)
    );
    -- The same figures by time, for a query that begins in the middle of a day.
    CREATE TABLE usage_times (
        at INTEGER NOT NULL,
        day_id INTEGER NOT NULL,
        input, output, cache_read, cache_write, cost, turns, incomplete,
        PRIMARY KEY (at, day_id)
    ) WITHOUT ROWID;

    -- Until this format, every chat with a parent was made by its agent.
    WITH RECURSIVE depths (id, depth) AS (
        SELECT id, 0 FROM chats WHERE parent IS NULL
        UNION ALL SELECT chats.id, depth + 1 FROM chats JOIN depths ON parent = depths.id
    )
    UPDATE chats SET state = CAST(json_set(CAST(state AS TEXT), '$.depth', depth) AS BLOB)
    FROM depths WHERE depths.id = chats.id AND depth AND json_valid(CAST(state AS TEXT));

    -- The person's standing instructions for a chat and its descendants.
    CREATE TABLE briefs (chat_id TEXT PRIMARY KEY, text TEXT NOT NULL);
    """,
]

-- Paths are stored as bytes, because a file's name need not be valid Unicode.
CREATE TABLE IF NOT EXISTS blobs (digest TEXT PRIMARY KEY, zlib BLOB NOT NULL);

-- `before` and `after` are JSON: [kind, mode, digest, hard_linked], or null.
CREATE TABLE IF NOT EXISTS steps (
    conversation TEXT NOT NULL,
    turn TEXT NOT NULL,
    root BLOB NOT NULL,
    path BLOB NOT NULL,
    before TEXT NOT NULL,
    after TEXT NOT NULL,
    certain INTEGER NOT NULL
);
CREATE INDEX IF NOT EXISTS steps_by_turn ON steps (conversation, turn);

-- The version of each file that the model was shown.
CREATE TABLE IF NOT EXISTS seen (
    conversation TEXT NOT NULL,
    turn TEXT NOT NULL,
    path BLOB NOT NULL,
    digest TEXT NOT NULL,
    PRIMARY KEY (conversation, path, turn)
);

-- A checkout's latest snapshot, or a turn's snapshot from before a command that has not ended.
CREATE TABLE IF NOT EXISTS snapshots (name TEXT PRIMARY KEY, json TEXT NOT NULL);

-- REFERENCES says what a column names. Pruning goes by it, and no database enforces it.

CREATE TABLE body (
    id INTEGER PRIMARY KEY,
    -- The first 16 bytes of its SHA-256, and its length, both before any packing.
    digest BLOB NOT NULL,
    size BIGINT NOT NULL,
    -- 0 if it is plain. Else the most deltas that a read has met by here, this one included.
    chain INTEGER NOT NULL DEFAULT 0,
    -- The body that `data` is a delta against, if any.
    base_id BIGINT,
    -- Null if it is in parts.
    data BLOB
);
CREATE INDEX body_by_base ON body (base_id) WHERE base_id IS NOT NULL;

CREATE TABLE body_part (
    body_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (body_id, number)
);

-- The bodies that any URL may share. Two runs that bring the same one at once may each add a row.
CREATE TABLE shared_body (
    digest BLOB NOT NULL,
    body_id BIGINT NOT NULL,
    PRIMARY KEY (digest, body_id)
) WITHOUT ROWID;

-- Bodies that a newer one has displaced, and that wait to be packed.
CREATE TABLE superseded (
    body_id BIGINT PRIMARY KEY,
    successor_id BIGINT,
    -- Whether it was here when the search for bodies that are still shown began.
    is_checked INTEGER NOT NULL DEFAULT 0
) WITHOUT ROWID;

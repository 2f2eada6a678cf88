-- The processes that share work. None of this outlasts them.

-- A crew shares one harvest or crawl. What a worker has claimed is its own while it is present.
CREATE TABLE worker (
    -- From a counter, so that no claim ever passes to a later worker.
    id BIGINT PRIMARY KEY,
    -- The id of its leader.
    crew BIGINT NOT NULL,
    -- With the seat, this names the lock that shows it to be alive. The leader has seat 0.
    work TEXT NOT NULL,
    seat INTEGER NOT NULL,
    title TEXT NOT NULL,
    machine TEXT NOT NULL,
    pid BIGINT NOT NULL,
    -- As in host_share.
    process TEXT NOT NULL,
    started_at BIGINT NOT NULL,
    present INTEGER NOT NULL DEFAULT 1,
    -- Rises while it is awake. Unlike a time, this needs no clocks that agree.
    beats BIGINT NOT NULL DEFAULT 0,
    pages BIGINT NOT NULL DEFAULT 0,
    -- For a leader: how many clues the crew has taken.
    taken BIGINT NOT NULL DEFAULT 0,
    -- JSON: what the leader must know for its summary.
    report TEXT
);

-- A host's pace. Times are on the database's clock.
CREATE TABLE host (
    name TEXT PRIMARY KEY,
    last_start BIGINT NOT NULL DEFAULT 0,
    closed_until BIGINT NOT NULL DEFAULT 0,
    penalty DOUBLE PRECISION NOT NULL DEFAULT 0
);

-- How many of a host's connections a process may use, and how many it would.
CREATE TABLE host_share (
    host TEXT NOT NULL,
    process TEXT NOT NULL,
    held INTEGER NOT NULL,
    wanted INTEGER NOT NULL,
    expires_at BIGINT NOT NULL,
    PRIMARY KEY (host, process)
);

-- What the schedulers know of each thread. The crontab itself may hold passwords, and stays out.
CREATE TABLE thread (
    name TEXT PRIMARY KEY,
    timing TEXT NOT NULL,
    -- When its last round ended, or when it was first seen. Never left in the future.
    rests_since BIGINT NOT NULL,
    next_at BIGINT,
    -- "Run now", until a round begins.
    requested INTEGER NOT NULL DEFAULT 0,
    -- What is wrong with its files at present.
    problem TEXT,
    -- Failed rounds in a row.
    failures BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE round (
    id INTEGER PRIMARY KEY,
    thread TEXT NOT NULL,
    -- A digest of the steps: a round goes on after a restart only if they are the same.
    plan TEXT NOT NULL,
    state TEXT NOT NULL,
    message TEXT,
    started_at BIGINT NOT NULL,
    ended_at BIGINT
);
CREATE INDEX round_by_thread ON round (thread, id);

CREATE TABLE round_step (
    round_id BIGINT NOT NULL,
    position INTEGER NOT NULL,
    title TEXT NOT NULL,
    state TEXT NOT NULL,
    message TEXT,
    -- A harvest step's run, or a crawl step's theme_crawl.
    run_id BIGINT,
    PRIMARY KEY (round_id, position)
);

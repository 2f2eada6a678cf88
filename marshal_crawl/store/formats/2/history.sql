-- What makes a recrawl cheap, and what it found. A variant is `variants.variant_of` of a job.

-- Numbers in the order of their commits, which are never used twice.
CREATE TABLE counter (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
);

-- Bodies that a newer one has displaced, and that wait to be packed.
CREATE TABLE superseded (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    successor BLOB,
    -- Whether it is certain that no view shows it.
    unused INTEGER NOT NULL DEFAULT 0
);

-- Compressed bodies. Where `body` has the same digest, that row counts.
CREATE TABLE packed_body (
    id INTEGER PRIMARY KEY,
    digest BLOB NOT NULL UNIQUE,
    -- The body that `data` is a delta against, if any.
    base BLOB,
    -- The most deltas that a read has met by the time it gets here, this one included.
    chain INTEGER NOT NULL,
    data BLOB NOT NULL
);
CREATE INDEX packed_body_by_base ON packed_body (base);

-- Each page's newest good visit within a variant: what to revalidate, and what to compare with.
CREATE TABLE baseline (
    variant BIGINT NOT NULL,
    key BIGINT NOT NULL,
    visit_id BIGINT NOT NULL,
    serial BIGINT NOT NULL,
    present INTEGER NOT NULL,
    -- The visit's own may change, when a resumed run fetches it again.
    response_id BIGINT,
    PRIMARY KEY (variant, key)
);

-- The pages that runs of one harvest have reached, and so would miss.
CREATE TABLE reached (
    harvest BIGINT NOT NULL,
    key BIGINT NOT NULL,
    trail_key BIGINT,
    PRIMARY KEY (key, harvest)
);

-- The id is the cursor.
CREATE TABLE page_change (
    id INTEGER PRIMARY KEY,
    run_id BIGINT NOT NULL,
    -- The run that reports it. What a router's query finds waits for the site's next harvest.
    round_id BIGINT,
    kind TEXT NOT NULL,
    url TEXT NOT NULL,
    title TEXT,
    status INTEGER,
    found_at BIGINT NOT NULL,
    old_visit BIGINT,
    new_visit BIGINT
);
CREATE INDEX page_change_by_round ON page_change (round_id, id);

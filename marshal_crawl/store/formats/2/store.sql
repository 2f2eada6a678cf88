-- One row, which a copy of the store shares. See counters.py.
CREATE TABLE store (
    cursor_base BIGINT NOT NULL
);

-- Numbers in the order of their commits, which are never used twice.
CREATE TABLE counter (
    name TEXT PRIMARY KEY,
    value BIGINT NOT NULL
) WITHOUT ROWID;

-- The one index that a page meets out of order. Other tables name a URL by its id, which follows
-- the order of discovery, so a crawl writes them from one end to the other.
CREATE TABLE url (
    id INTEGER PRIMARY KEY,
    url TEXT NOT NULL,
    UNIQUE (url)
);

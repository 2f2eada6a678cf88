-- Themes, clues and records. Times are as in harvest.sql.

-- What reading a theme's records needs, so that it takes no theme file.
CREATE TABLE theme (
    name TEXT PRIMARY KEY,
    version TEXT NOT NULL,
    -- A JSON list with the name, type, many and watch of each field.
    fields TEXT NOT NULL,
    -- Whether anything was ever fetched with credentials.
    is_private INTEGER NOT NULL,
    -- The last sequence of its change log. Writers queue at this row, so the log is in commit order.
    last_change BIGINT NOT NULL DEFAULT 0
);

-- One crawl step that had work.
CREATE TABLE theme_crawl (
    id INTEGER PRIMARY KEY,
    theme TEXT NOT NULL,
    version TEXT NOT NULL,
    state TEXT NOT NULL,
    started_at BIGINT NOT NULL
);
CREATE INDEX theme_crawl_by_theme ON theme_crawl (theme, id);

CREATE TABLE clue (
    id INTEGER PRIMARY KEY,
    theme TEXT NOT NULL,
    url_id BIGINT NOT NULL REFERENCES url,
    url TEXT NOT NULL,
    home TEXT NOT NULL,
    -- 0: found or added. 1: in the theme's `start`. 2: taken out of it, and so left alone.
    listing INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL,
    -- Not null while the clue is due.
    waiting_since BIGINT,
    ended_at BIGINT,
    retry_at BIGINT,
    failures INTEGER NOT NULL DEFAULT 0,
    -- Tells a walk that ends whether the clue was renewed meanwhile.
    renewals BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    -- The crawl that last ended it.
    crawl_id BIGINT,
    -- Who has claimed it, if workers share the crawl.
    worker_id BIGINT,
    UNIQUE (theme, url_id)
);
-- A round reads only these, so finished clues cost it nothing.
CREATE INDEX clue_due ON clue (theme, waiting_since, id) WHERE waiting_since IS NOT NULL;
CREATE INDEX clue_retry ON clue (theme, retry_at) WHERE retry_at IS NOT NULL;
CREATE INDEX clue_listed ON clue (theme, listing) WHERE listing > 0;
CREATE INDEX clue_by_state ON clue (theme, state, ended_at);

-- The items that the walks of a list have met, for dupRatio.
CREATE TABLE seen (
    clue_id BIGINT NOT NULL,
    mark BIGINT NOT NULL,
    -- The most pages that a finished walk which met it was allowed; 0 if none has finished.
    reach BIGINT NOT NULL DEFAULT 0,
    in_open_walk INTEGER NOT NULL,
    PRIMARY KEY (clue_id, mark)
) WITHOUT ROWID;
CREATE INDEX seen_in_open_walk ON seen (clue_id, in_open_walk) WHERE in_open_walk = 1;

-- Each different text that a page of a clue has had, those that did not fit included.
CREATE TABLE theme_page (
    id INTEGER PRIMARY KEY,
    -- A hash of its place and its text.
    key BIGINT NOT NULL,
    clue_id BIGINT NOT NULL REFERENCES clue,
    number INTEGER NOT NULL,
    url TEXT NOT NULL,
    real_url TEXT NOT NULL,
    text BIGINT NOT NULL REFERENCES body,
    encoding TEXT NOT NULL,
    -- These three are of the last fetch that gave this text.
    fits INTEGER NOT NULL,
    fetched_at BIGINT NOT NULL,
    crawl_id BIGINT NOT NULL,
    UNIQUE (clue_id, number, key)
);

-- The records in force. Only versions.py writes this table and the next.
CREATE TABLE current_record (
    id INTEGER PRIMARY KEY,
    theme TEXT NOT NULL,
    -- See tiers.py.
    tier INTEGER NOT NULL DEFAULT 0,
    key TEXT NOT NULL,
    version INTEGER NOT NULL,
    gone INTEGER NOT NULL DEFAULT 0,
    -- A JSON object. A file is an object with its url, name and digest.
    fields TEXT NOT NULL,
    -- Where it was last seen.
    url TEXT NOT NULL,
    page_id BIGINT NOT NULL REFERENCES theme_page,
    -- Among that page's records, from 0.
    place INTEGER NOT NULL DEFAULT 0,
    first_seen_at BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    seen_at BIGINT NOT NULL,
    UNIQUE (theme, tier, key)
);
CREATE INDEX current_record_by_theme ON current_record (theme, id);
CREATE INDEX current_record_by_page ON current_record (page_id);

-- Every version of every record: the history and the change log in one.
CREATE TABLE record_change (
    theme TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    record_id BIGINT NOT NULL REFERENCES current_record,
    version INTEGER NOT NULL,
    -- new, changed or gone
    change TEXT NOT NULL,
    fields TEXT NOT NULL,
    url TEXT NOT NULL,
    crawl_id BIGINT NOT NULL,
    changed_at BIGINT NOT NULL,
    PRIMARY KEY (theme, sequence),
    UNIQUE (record_id, version)
);

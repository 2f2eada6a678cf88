-- What a theme's crawl has read waits here until the round is judged.

CREATE TABLE theme_watch (
    theme TEXT PRIMARY KEY,
    -- Whether a crawl has ever ended with a page that fits. Until then nothing needs protecting.
    has_baseline INTEGER NOT NULL DEFAULT 0,
    -- Where in the change log the latest round began, and whether it has yet to end.
    round_after BIGINT NOT NULL DEFAULT 0,
    is_open INTEGER NOT NULL DEFAULT 0,
    hold_reason TEXT,
    held_at BIGINT,
    -- JSON lists of fields: those that the held round empties, and those accepted as empty.
    emptied TEXT NOT NULL DEFAULT '[]',
    waived TEXT NOT NULL DEFAULT '[]',
    -- What the held round's web page shows first, as JSON, and the crawl after which that was so.
    summary TEXT,
    summary_crawl BIGINT
);

CREATE TABLE staged_walk (
    clue_id BIGINT PRIMARY KEY,
    theme TEXT NOT NULL,
    -- 0: not judged. 1: set aside. 2: released, and on its way into force.
    stage INTEGER NOT NULL,
    crawl_id BIGINT NOT NULL,
    finding TEXT NOT NULL,
    cut_at BIGINT,
    left_out BIGINT NOT NULL,
    -- The clue's, as the walk began.
    failures BIGINT NOT NULL,
    renewals BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX staged_walk_by_theme ON staged_walk (theme, stage, clue_id);

-- A future row of theme_page, with its records and clues as JSON.
CREATE TABLE staged_page (
    key BIGINT NOT NULL,
    clue_id BIGINT NOT NULL,
    number INTEGER NOT NULL,
    url TEXT NOT NULL,
    real_url TEXT NOT NULL,
    text BIGINT NOT NULL REFERENCES body,
    encoding TEXT NOT NULL,
    fits INTEGER NOT NULL,
    fetched_at BIGINT NOT NULL,
    crawl_id BIGINT NOT NULL,
    clues TEXT NOT NULL,
    records TEXT NOT NULL,
    PRIMARY KEY (clue_id, number)
);

-- The clues whose last released answer fitted the theme.
CREATE TABLE fitting_clue (
    clue_id BIGINT PRIMARY KEY,
    theme TEXT NOT NULL,
    -- How many matches of `each` gave no record.
    left_out BIGINT NOT NULL
) WITHOUT ROWID;
CREATE INDEX fitting_clue_by_theme ON fitting_clue (theme);

-- Which clues show which records. A record is gone when none does.
CREATE TABLE showing (
    clue_id BIGINT NOT NULL REFERENCES clue,
    record_id BIGINT NOT NULL REFERENCES current_record,
    theme TEXT NOT NULL,
    crawl_id BIGINT NOT NULL,
    is_absent INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (clue_id, record_id)
) WITHOUT ROWID;
CREATE INDEX showing_by_record ON showing (record_id);
CREATE INDEX showing_absent ON showing (theme) WHERE is_absent = 1;

-- The last answer with a validator, for each of a theme's pages and attachments.
CREATE TABLE theme_answer (
    id INTEGER PRIMARY KEY,
    -- See tiers.py.
    tier INTEGER NOT NULL DEFAULT 0,
    key BIGINT NOT NULL,
    headers TEXT NOT NULL,
    body BIGINT NOT NULL REFERENCES body
);
CREATE INDEX theme_answer_by_key ON theme_answer (tier, key);

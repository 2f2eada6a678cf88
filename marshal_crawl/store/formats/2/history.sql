-- What makes a recrawl cheap, and what it found. A variant is `runs.variant_of` of a job.

-- Each page's newest good visit within a variant: what to revalidate, and what to compare with.
CREATE TABLE baseline (
    variant BIGINT NOT NULL,
    url_id BIGINT NOT NULL REFERENCES url,
    visit_id BIGINT NOT NULL REFERENCES visit,
    serial BIGINT NOT NULL,
    present INTEGER NOT NULL,
    -- The visit's own may change, when a resumed run fetches it again.
    response_id BIGINT,
    PRIMARY KEY (variant, url_id)
) WITHOUT ROWID;

-- The pages that runs of one harvest have reached, and so would miss.
CREATE TABLE reached (
    harvest BIGINT NOT NULL,
    url_id BIGINT NOT NULL REFERENCES url,
    parent_id BIGINT REFERENCES url,
    PRIMARY KEY (harvest, url_id)
) WITHOUT ROWID;
CREATE INDEX reached_by_url ON reached (url_id);

-- The id is the cursor.
CREATE TABLE page_change (
    id INTEGER PRIMARY KEY,
    run_id BIGINT NOT NULL REFERENCES run,
    -- The run that reports it. What a router's query finds waits for the site's next harvest.
    round_id BIGINT,
    kind TEXT NOT NULL,
    url TEXT NOT NULL,
    title TEXT,
    status INTEGER,
    found_at BIGINT NOT NULL,
    old_visit BIGINT REFERENCES visit,
    new_visit BIGINT REFERENCES visit,
    -- JSON: the keys of the edits and links that a page's entry leaves out, or a template's shows.
    blocks TEXT,
    -- Null unless the entry is of the whole site. `url` and the visits are then an example.
    pages BIGINT
);
CREATE INDEX page_change_by_round ON page_change (round_id, id);
CREATE INDEX page_change_of_site ON page_change (id) WHERE pages IS NOT NULL;

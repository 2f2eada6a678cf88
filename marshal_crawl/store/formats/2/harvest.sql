-- Times are milliseconds since 1970.

CREATE TABLE run (
    id INTEGER PRIMARY KEY,
    identity TEXT NOT NULL,
    -- A router's query is never resumed, and never the run that `changes` reports by default.
    is_query INTEGER NOT NULL,
    url TEXT NOT NULL,
    site TEXT NOT NULL,
    account TEXT,
    description TEXT NOT NULL,
    variant BIGINT NOT NULL,
    -- Whether it has earlier rows to protect, and so is published only once it is judged.
    is_recrawl INTEGER NOT NULL DEFAULT 0,
    -- How much of it is left: see expiry.py.
    kept INTEGER NOT NULL DEFAULT 0,
    state TEXT NOT NULL,
    message TEXT,
    started_at BIGINT NOT NULL,
    updated_at BIGINT NOT NULL,
    -- Visits below this rank are final.
    labelled BIGINT NOT NULL DEFAULT 0,
    discovered BIGINT NOT NULL DEFAULT 0,
    pages BIGINT NOT NULL DEFAULT 0,
    errors BIGINT NOT NULL DEFAULT 0,
    -- Its broken URLs, counted when it ends.
    broken BIGINT,
    skipped TEXT NOT NULL DEFAULT '{}'
);
CREATE INDEX run_by_identity ON run (identity, id);
CREATE INDEX run_by_site ON run (site, id);

-- What a server said. An attempt that got no answer has one too, with no status.
CREATE TABLE response (
    id INTEGER PRIMARY KEY,
    url TEXT,
    response_url TEXT,
    status INTEGER,
    reason TEXT,
    protocol TEXT,
    content_type TEXT,
    charset TEXT,
    content_encoding TEXT,
    content_length BIGINT,
    last_modified BIGINT,
    server TEXT,
    md5 TEXT,
    name TEXT,
    body BIGINT REFERENCES body,
    -- The decoded text as UTF-8; null for a binary body and for an asset.
    text BIGINT REFERENCES body,
    headers TEXT NOT NULL
);

-- The titles on the way to a page's children: shared by all of them, and by later runs.
CREATE TABLE trail (
    parent_id BIGINT NOT NULL REFERENCES url,
    -- A hash of the titles.
    key BIGINT NOT NULL,
    titles TEXT NOT NULL,
    PRIMARY KEY (parent_id, key)
) WITHOUT ROWID;

-- Every URL that a run has met. The waiting ones are its frontier.
CREATE TABLE visit (
    id INTEGER PRIMARY KEY,
    run_id BIGINT NOT NULL REFERENCES run,
    url_id BIGINT NOT NULL REFERENCES url,
    -- The place in breadth-first order; null while the depth is provisional.
    rank BIGINT,
    depth INTEGER NOT NULL,
    -- The page or sitemap that led to it.
    parent_id BIGINT REFERENCES url,
    trail_key BIGINT,
    state INTEGER NOT NULL,
    skip TEXT,
    -- The reason that the page itself gave, which holds whatever its labels are.
    page_skip TEXT,
    -- Whether it was kept as a sample of the links that only vary a page.
    is_variant INTEGER NOT NULL DEFAULT 0,
    -- Whether the host failed, so that a resumed run asks again.
    failed INTEGER NOT NULL DEFAULT 0,
    good INTEGER NOT NULL DEFAULT 0,
    incomplete INTEGER NOT NULL DEFAULT 0,
    -- If it failed: the page's last good visit, whose values its row keeps.
    stand_in BIGINT,
    -- Rises with each commit. A revalidated page has a new one, and its old response.
    serial BIGINT,
    response_id BIGINT REFERENCES response,
    load_time INTEGER,
    fetched_at BIGINT,
    error TEXT,
    title TEXT,
    canonical TEXT,
    -- JSON: the answers that sent the request on, or null. See responses.py.
    redirects TEXT,
    links BIGINT REFERENCES body,
    page_ahref BIGINT REFERENCES body,
    page_image BIGINT REFERENCES body,
    page_link BIGINT REFERENCES body,
    page_meta BIGINT REFERENCES body,
    page_script BIGINT REFERENCES body,
    documents BIGINT REFERENCES body,
    -- With documents: equal for pages that say the same.
    text_hash BIGINT,
    rendered BIGINT REFERENCES body,
    screenshot BIGINT REFERENCES body,
    pdf BIGINT REFERENCES body,
    requests BIGINT REFERENCES body,
    edits BIGINT REFERENCES body,
    signs BIGINT REFERENCES body,
    -- Who has claimed it, if workers share the run.
    worker_id BIGINT
);
CREATE UNIQUE INDEX visit_by_url ON visit (run_id, url_id);
CREATE UNIQUE INDEX visit_by_rank ON visit (run_id, rank) WHERE rank IS NOT NULL;

-- What a run fetched besides its pages: images, style sheets, scripts and redirects' targets.
CREATE TABLE asset (
    run_id BIGINT NOT NULL REFERENCES run,
    -- `urls.key_of` its URL, as the rows of elements have it. A data: URL is not kept twice.
    key BIGINT NOT NULL,
    url TEXT,
    response_id BIGINT NOT NULL REFERENCES response,
    load_time INTEGER,
    fetched_at BIGINT NOT NULL,
    error TEXT,
    redirects TEXT,
    PRIMARY KEY (run_id, key)
);

-- For each page, the visit that each table shows. They differ after a narrower run.
CREATE TABLE latest (
    id INTEGER PRIMARY KEY,
    url_id BIGINT NOT NULL REFERENCES url,
    -- Empty for none, since nulls are not equal in an index.
    account TEXT NOT NULL,
    site TEXT NOT NULL,
    good INTEGER NOT NULL,
    serial BIGINT NOT NULL,
    response_id BIGINT NOT NULL REFERENCES response,
    -- The response's, for latest_by_url.
    status INTEGER,
    page_visit BIGINT NOT NULL REFERENCES visit,
    -- Depth and parent, which a query for one page does not know.
    place_visit BIGINT NOT NULL REFERENCES visit,
    page_ahref_visit BIGINT REFERENCES visit,
    page_image_visit BIGINT REFERENCES visit,
    page_link_visit BIGINT REFERENCES visit,
    page_meta_visit BIGINT REFERENCES visit,
    page_script_visit BIGINT REFERENCES visit,
    screenshot_visit BIGINT REFERENCES visit,
    pdf_visit BIGINT REFERENCES visit,
    UNIQUE (url_id, account)
);
CREATE INDEX latest_by_site ON latest (site, id);
-- A client that joins links to pages by their status reads two small indexes, and no table.
CREATE INDEX latest_by_url ON latest (url_id, status);

CREATE TABLE latest_asset (
    key BIGINT NOT NULL,
    account TEXT NOT NULL,
    good INTEGER NOT NULL,
    run_id BIGINT NOT NULL REFERENCES run,
    PRIMARY KEY (key, account)
) WITHOUT ROWID;

-- What the search index is made from, besides the change logs, and what was sent to other servers.

-- The index queue. An entry is done for each index that has read the log this far, so a kill
-- loses none, and an index that is lost or on another machine finds all of them waiting.
CREATE TABLE index_request (
    theme TEXT NOT NULL,
    is_uploaded INTEGER NOT NULL,
    sequence BIGINT NOT NULL,
    PRIMARY KEY (theme, is_uploaded)
);

CREATE TABLE uploaded_theme (
    name TEXT PRIMARY KEY,
    is_private INTEGER NOT NULL,
    -- The last sequence given. Writers queue at this row, so sequences are in commit order.
    last_change BIGINT NOT NULL DEFAULT 0
);

CREATE TABLE uploaded_field (
    theme TEXT NOT NULL,
    name TEXT NOT NULL,
    PRIMARY KEY (theme, name)
);

-- The newest version of each record that this server was sent. By sequence, it is a change log.
CREATE TABLE uploaded_record (
    theme TEXT NOT NULL,
    key TEXT NOT NULL,
    version BIGINT NOT NULL,
    fetched_at BIGINT NOT NULL,
    gone INTEGER NOT NULL,
    url TEXT NOT NULL,
    fields TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    stored_at BIGINT NOT NULL,
    is_first INTEGER NOT NULL,
    UNIQUE (theme, key),
    UNIQUE (theme, sequence)
);

-- One for each upload that is stored whole. A store that lacks a receipt has lost records.
CREATE TABLE receipt (
    name TEXT PRIMARY KEY
);

-- How far into a theme's change log each search server has confirmed.
CREATE TABLE delivery (
    server TEXT NOT NULL,
    theme TEXT NOT NULL,
    sequence BIGINT NOT NULL,
    receipt TEXT,
    PRIMARY KEY (server, theme)
);

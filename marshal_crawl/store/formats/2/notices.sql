-- Messages to a thread's owner. Their addresses are secrets, and stay in the crontab.

-- How far the owner has been told of each theme and site; under 'failure', whether of a failure.
CREATE TABLE told (
    thread TEXT NOT NULL,
    subject TEXT NOT NULL,
    position BIGINT NOT NULL,
    PRIMARY KEY (thread, subject)
);

-- Those that have yet to be sent.
CREATE TABLE notice (
    id INTEGER PRIMARY KEY,
    thread TEXT NOT NULL,
    -- Which of the thread's `notify` elements, from 0.
    target INTEGER NOT NULL,
    tone TEXT NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    attempts BIGINT NOT NULL DEFAULT 0,
    retry_at BIGINT NOT NULL DEFAULT 0,
    -- Why the last attempt failed, in our own words.
    cause TEXT,
    -- A short hash of each of the thread's URLs when `target` was set, to notice their edits.
    recipients TEXT,
    -- When it was given up, as refused for good.
    set_aside_at BIGINT
);

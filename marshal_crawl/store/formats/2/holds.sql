-- Why a run of a harvest is held, page by page.

CREATE TABLE held_page (
    run_id BIGINT NOT NULL,
    position BIGINT NOT NULL,
    url TEXT NOT NULL,
    cause TEXT NOT NULL,
    -- The visit in force, and the run's own, if it met the page.
    old_visit BIGINT NOT NULL,
    new_visit BIGINT,
    -- Whether accepting the run makes the page gone.
    goes INTEGER NOT NULL,
    PRIMARY KEY (run_id, position)
);

CREATE INDEX run_held ON run (site, id) WHERE state = 'held';

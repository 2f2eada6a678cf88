-- Passwords that a site has refused, so that no later run locks the account by trying again.
CREATE TABLE refusal (
    site TEXT NOT NULL,
    username TEXT NOT NULL,
    -- Too few bits of a slow hash to tell which password it was.
    hint TEXT NOT NULL,
    PRIMARY KEY (site, username, hint)
);

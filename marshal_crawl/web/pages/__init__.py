"""Show the pages for people. All lie in one folder of URLs, so that their links can be relative."""

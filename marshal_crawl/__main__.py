"""Run the `marshal-crawl` command, for `python -m marshal_crawl`."""

from marshal_crawl.cli.main import main

main()

from marshal_crawl.cli.main import main

main()

"""The parts that replace Scrapy's own: downloader, scheduler and feeds."""

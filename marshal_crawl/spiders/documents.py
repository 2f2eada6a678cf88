"""The spider that crawls by rules and keeps only documents."""

from marshal_crawl.model.tables import DOCUMENTS
from marshal_crawl.spiders.site import SiteSpider


class DocumentsSpider(SiteSpider):
    name = "documents"
    table = DOCUMENTS

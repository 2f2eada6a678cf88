"""Define a spider for each of the seven tables, and one for documents."""

from marshal_crawl.model import tables
from marshal_crawl.spiders.site import SiteSpider


class PageSpider(SiteSpider):
    name = "page"
    table = tables.PAGE


class AHrefSpider(SiteSpider):
    name = "page-ahref"
    table = tables.AHREF


class HeaderSpider(SiteSpider):
    name = "page-header"
    table = tables.HEADER


class ImageSpider(SiteSpider):
    name = "page-image"
    table = tables.IMAGE


class LinkSpider(SiteSpider):
    name = "page-link"
    table = tables.LINK


class MetaSpider(SiteSpider):
    name = "page-meta"
    table = tables.META


class ScriptSpider(SiteSpider):
    name = "page-script"
    table = tables.SCRIPT


class DocumentsSpider(SiteSpider):
    name = "documents"
    table = tables.DOCUMENTS

import pytest

from marshal_crawl.store.db.connect import open_store
from tests.rounds.shop import THEME, Shop
from tests.support.themes import Themes


@pytest.fixture
def shop(serve):
    return Shop(serve)


@pytest.fixture
def db(product):
    with open_store(product.store) as db:
        yield db


@pytest.fixture
def themes(product, shop):
    """The theme `item`, crawled once over all the shop's items."""
    themes = Themes(product.folder, product.store)
    themes.write("item", 'options = "retries=0"\n' + THEME)
    themes.add("item", *map(shop.site.url, shop.items))
    themes.crawl("item", resume_page_load=False)
    yield themes
    themes.db.close()

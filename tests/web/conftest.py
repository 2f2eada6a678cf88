"""A test that is marked `both_stores` runs again on PostgreSQL, behind nginx under a path."""

from contextlib import ExitStack, closing
from functools import cache, partial

import pytest
from playwright.sync_api import expect, sync_playwright

from marshal_crawl.browser.chromium import find_chromium
from tests.support.commands import Product
from tests.support.stores import PostgresStore
from tests.support.web import ACCOUNT, PASSWORD, deploy
from tests.web.scene import build

expect.set_options(timeout=60_000)


@pytest.fixture(scope="session")
def product_on(postgres, tmp_path_factory):
    """Makes a product with a store of the given kind, for a fixture that tests share."""

    def make(store_kind):
        store = PostgresStore(postgres.new_database()) if store_kind == "postgresql" else None
        return Product(tmp_path_factory.mktemp("scene"), store)

    return make


@pytest.fixture(scope="session")
def scene_on(product_on):
    with ExitStack() as stack:
        yield cache(lambda kind: stack.enter_context(closing(build(product_on(kind)))))


@pytest.fixture
def scene(scene_on, store_kind):
    """Tests share it, so none may change its store."""
    return scene_on(store_kind)


@pytest.fixture
def start_web(product):
    """Starts a web server on `product`, with WebServer's arguments. It ends with the test."""
    with ExitStack() as stack:
        yield partial(deploy, stack, product)


@pytest.fixture(scope="module")
def browser():
    """For one module at a time, since Playwright keeps this thread's event loop."""
    arguments = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=arguments)


@pytest.fixture
def tab(browser):
    """It knows the password, and gives it when asked. No page may break its own policy."""
    credentials = {"username": ACCOUNT, "password": PASSWORD}
    with browser.new_context(http_credentials=credentials) as context:
        tab, complaints = context.new_page(), []
        tab.set_default_timeout(60_000)
        tab.on("console", lambda message: complaints.append(message.text))
        yield tab
        assert not [each for each in complaints if "Content Security Policy" in each]

import pytest

from tests.support.commands import Product
from tests.support.web import ADMINISTRATOR, WebServer


@pytest.fixture
def elsewhere(tmp_path_factory):
    """The product on another machine: a folder and a store of its own."""
    product = Product(tmp_path_factory.mktemp("server"))
    yield product
    product.close()


@pytest.fixture(scope="module")
def server(new_product):
    """One for a whole file of tests."""
    product = new_product("server")
    server = WebServer(
        product, "--public-search", env=ADMINISTRATOR | {"MARSHAL_LIMIT_UPLOAD_BYTES": "1000000"}
    )
    yield server
    server.close()

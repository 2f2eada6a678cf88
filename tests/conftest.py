import signal

import pytest
from hypothesis import settings

from tests.support.commands import Product
from tests.support.postgres import PostgresServer
from tests.support.site import Site
from tests.support.stores import PostgresStore

# A suite started in the background inherits an ignored Ctrl-C, and would pass that on.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--postgresql", action="store_true", help="Run the product on PostgreSQL.")


def pytest_generate_tests(metafunc):
    marked = metafunc.definition.get_closest_marker
    if "store_kind" not in metafunc.fixturenames or marked("sqlite_only"):
        return
    if metafunc.config.getoption("postgresql"):
        metafunc.parametrize("store_kind", ["postgresql"])
    elif marked("both_stores"):
        metafunc.parametrize("store_kind", ["sqlite", "postgresql"])


@pytest.fixture
def store_kind():
    return "sqlite"


@pytest.fixture(scope="session")
def postgres():
    server = PostgresServer()
    yield server
    server.close()


@pytest.fixture
def postgres_store(postgres):
    """An empty database."""
    store = PostgresStore(postgres.new_database())
    yield store
    postgres.drop_database(store)


@pytest.fixture
def serve():
    """Starts a Site, which ends with the test."""
    sites = []

    def start(*arguments, **options):
        sites.append(Site(*arguments, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.close()


@pytest.fixture
def product(tmp_path, store_kind, request):
    store = request.getfixturevalue("postgres_store") if store_kind == "postgresql" else None
    product = Product(tmp_path, store)
    yield product
    product.close()


@pytest.fixture(scope="session")
def new_product(request, tmp_path_factory):
    """Makes a product with a folder and a store of its own, for a fixture that tests share."""

    def make(name):
        store = None
        if request.config.getoption("postgresql"):
            store = PostgresStore(request.getfixturevalue("postgres").new_database())
        return Product(tmp_path_factory.mktemp(name), store)

    return make

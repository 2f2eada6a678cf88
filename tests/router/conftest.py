import pytest

from tests.support.commands import Product
from tests.support.router import Router
from tests.support.stores import PostgresStore


@pytest.fixture(scope="module")
def router(request, tmp_path_factory):
    """Shared by a module's tests, each of which has a site of its own."""
    store = None
    if request.config.getoption("postgresql"):
        store = PostgresStore(request.getfixturevalue("postgres").new_database())
    router = Router(Product(tmp_path_factory.mktemp("router"), store))
    yield router
    router.close()


@pytest.fixture
def start_router(product):
    routers = []

    def start(*arguments, **env):
        routers.append(Router(product, *arguments, env=env))
        return routers[-1]

    yield start
    for router in routers:
        router.close()

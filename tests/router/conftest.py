import pytest

from tests.support.router import Router


@pytest.fixture(scope="module")
def router(new_product):
    """Shared by a module's tests, each of which has a site of its own."""
    router = Router(new_product("router"))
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

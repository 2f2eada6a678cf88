import pytest

from tests.web.scene import build


@pytest.fixture(scope="session")
def scene(new_product):
    built = build(new_product("scene"), with_captures=True)
    yield built
    built.close()

import pytest

from tests.pages.scene import build
from tests.support.commands import Product


@pytest.fixture(scope="session")
def scene(tmp_path_factory):
    built = build(Product(tmp_path_factory.mktemp("scene")), with_captures=True)
    yield built
    built.close()

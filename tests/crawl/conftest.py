import pytest

from tests.support.themes import ITEM, Themes


@pytest.fixture
def themes(tmp_path):
    """The theme `item`, with a store apart from the product's."""
    (tmp_path / "theme").mkdir()
    themes = Themes(tmp_path / "theme")
    themes.write("item", ITEM)
    yield themes
    themes.db.close()

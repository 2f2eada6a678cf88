import os

import pytest

from tests.support.themes import Board, Themes


@pytest.fixture
def themes(tmp_path, product, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    themes = Themes(tmp_path, product.store)
    yield themes
    themes.db.close()


@pytest.fixture
def board(serve, themes):
    """Fifteen items on three pages, with the themes `list` and `item`."""
    board = Board(15)
    board.site = serve({"*": board.answer})
    themes.write_board(board.site)
    return board

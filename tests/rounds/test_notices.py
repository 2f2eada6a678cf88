from random import Random
from string import ascii_lowercase
from uuid import UUID

import pytest

from marshal_crawl.crawl.notices import NoticeFinder

CHANCE = Random(1)
OLD = "Shop 2027\nItem {n}\n10 euros"


@pytest.mark.parametrize(
    ("old", "new", "is_notice"),
    [
        (OLD, "Blocked. Ray ID: {uuid}", True),
        (OLD, "Shop 2027\nBlocked, reference #{letters}", True),
        (OLD, "Request {n} was blocked", True),
        (OLD, "No access to /item/{n} at 16:05:{n}", True),
        ("商品{n}の説明", "アクセス拒否{uuid}です", True),
        ("{n}", "0", True),
        (OLD, "Shop 2027\nItem {n}\n12 euros", False),
        (OLD, "New shop\nProduct #{n}\nSold out", False),
        ("Price {n}", "Price {n}.50", False),
        (OLD, "{letters} is the new name", False),
        ("A copy of one page", "The same, edited", False),
    ],
)
def test_what_is_a_notice(old, new, is_notice):
    finder = NoticeFinder()
    for n in range(50):
        letters = "".join(CHANCE.choices(ascii_lowercase, k=8))
        uuid = UUID(int=CHANCE.getrandbits(128))
        finder.add(n, old.format(n=n), new.format(n=n, letters=letters, uuid=uuid))
    assert len(finder.notice_pages()) == pytest.approx(50 if is_notice else 0, abs=1)

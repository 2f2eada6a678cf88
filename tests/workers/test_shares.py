from hypothesis import given
from hypothesis import strategies as st

from marshal_crawl.model.options import read_options
from marshal_crawl.store.workers.hosts import fair_share
from marshal_crawl.workers.assignment import can_travel


@given(st.integers(1, 20), st.lists(st.integers(0, 20), max_size=8))
def test_shares_keep_and_reach_the_limit_and_starve_nobody(limit, wishes):
    wanted = {str(n): wish for n, wish in enumerate(wishes)}
    turns = [{who: fair_share(limit, wanted, who, turn) for who in wanted} for turn in range(8)]
    for shares in turns:
        assert sum(shares.values()) == min(limit, sum(wishes))
        assert all(shares[who] <= wanted[who] for who in wanted)
    assert all(any(shares[who] for shares in turns) for who in wanted if wanted[who])


def test_only_named_secrets_travel(monkeypatch):
    monkeypatch.setenv("S", "value")

    def travels(name, text):
        return can_travel(read_options([("username", "u"), ("password", "${S}")], [(name, text)]))

    named = [
        ("password", "${S}"),
        ("header", "Authorization: Bearer ${S}"),
        ("proxy", "http://u:${S}@proxy.test:1"),
        ("proxy", "http://proxy.test:1"),
        ("login", "/sign-in"),
    ]
    literal = [
        ("password", "x"),
        ("password", "x${S}"),
        ("header", "X-Key: x"),
        ("header", "Cookie: a=x; b=${S}"),
        ("proxy", "http://u:x@proxy.test:1"),
        ("proxy", "http://${S}:x@proxy.test:1"),
        ("login", "/sign-in?key=x"),
        ("cookies", "${S}"),
    ]
    assert [pair for pair in named + literal if travels(*pair)] == named

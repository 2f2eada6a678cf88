import ada_url
from hypothesis import given, settings
from hypothesis import strategies as st

from marshal_crawl.extract.links import Base

PIECES = [
    "a",
    "/",
    "\\",
    "..",
    ".",
    "?",
    "#",
    " ",
    "\n",
    "http:",
    "https:",
    "//",
    "http://",
    "é",
    ":",
    ";",
]
hrefs = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)


@settings(max_examples=1500)
@given(hrefs)
def test_the_cache_never_changes_where_a_link_leads(href):
    for url in ("http://h.test/d/one?q=/1", "http://h.test/d/two", "https://h.test/"):
        try:
            expected = ada_url.join_url(url, href)
        except ValueError:
            expected = None
        assert Base(url).absolute(href) == expected
        is_web = expected and expected.startswith(("http://", "https://"))
        assert Base(url).targets([href]) == ([expected.partition("#")[0]] if is_web else [])

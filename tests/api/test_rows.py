import asyncio

import psutil
import pytest

import marshal_crawl
from tests.support.site import Reply, html


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MARSHAL_STORE", raising=False)


def test_twice_in_a_process_and_inside_a_running_loop(serve):
    site = serve(
        {"/": html("Home", "/a", body="<img src=/i>"), "/i": Reply(b"\xff"), "/a": html("A")}
    )
    pages = marshal_crawl.rows("Page", site.url() + ";maxdepth=2", columns=["Title", "Depth"])
    assert list(pages) == [{"Title": "Home", "Depth": 1}, {"Title": "A", "Depth": 2}]

    async def notebook_cell():
        return list(marshal_crawl.rows("page-image", site.url(), header=["A: 1,2", "B: 3"]))

    assert asyncio.run(notebook_cell())[0]["Original"] == b"\xff"
    assert site.requests[-1].headers["A"] == "1,2"


def test_failed_raises_and_incomplete_warns(serve):
    site = serve({"/": html("", "/drop"), "/drop": None})
    with pytest.raises(marshal_crawl.BadInput, match="maxDepth"):
        marshal_crawl.rows("Page", site.url(), maxDepth=0)
    with pytest.raises(marshal_crawl.RunFailed, match="404"):
        list(marshal_crawl.rows("Page", site.url("/missing")))
    with pytest.warns(marshal_crawl.IncompleteWarning, match="/drop"):
        assert len(list(marshal_crawl.rows("Page", site.url(), retries=0))) == 2


def test_rows_stream_and_dropping_the_iterator_stops_the_crawl(serve):
    site = serve({"/": html("Home", "/stall"), "/stall": Reply(delay=600)})
    before = set(psutil.Process().children())
    pages = marshal_crawl.rows("Page", site.url(), username="u", password="s3cret")
    assert next(pages)["Title"] == "Home"
    [child] = set(psutil.Process().children()) - before
    assert "s3cret" not in " ".join(child.cmdline())
    del pages
    assert not child.is_running()

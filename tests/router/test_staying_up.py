"""Many clients, slow ones and lost ones."""

import itertools
import signal
import threading

import pytest

from tests.support.commands import wait_until
from tests.support.site import Reply, html


def endless(serve, body=""):
    numbers = itertools.count()
    site = serve({"*": lambda _: html("", f"/{next(numbers)}", f"/{next(numbers)}", body=body)})
    return site, {"table": "Page", "connection": site.url() + ";maxdepth=999999"}


def held(serve):
    """A site that answers once the event is set."""
    release = threading.Event()
    return serve({"*": lambda _: release.wait(60) and html("Late")}), release


def test_a_quick_request_passes_a_slow_one_which_sends_heartbeats(router, serve):
    site, release = held(serve)
    peer = router.connect()
    peer.send(id="slow", table="Page", connection=site.url(), heartbeat=0.05)
    assert peer.read() == {"id": "slow", "progress": {"rows": 0}}
    assert peer.ask(id="quick", op="tables").end["id"] == "quick"
    release.set()
    assert peer.answer().column("Title") == ["Late"]


def test_cancel_stops_the_work_and_keeps_what_was_stored(router, serve):
    site, query = endless(serve)
    peer = router.connect()
    peer.send(id=1, **query)
    first = peer.read()["row"]
    peer.send(id=2, op="cancel", target=1)
    answers = peer.answers(2)
    assert (answers[1].end["stopped"], answers[1].end["complete"]) == ("cancel", False)
    assert answers[1].end["rows"] == len(answers[1].rows) + 1
    assert answers[2].end["cancelled"]
    assert peer.ask(**query, source="store", limit=1).rows == [first]
    assert peer.ask(op="cancel", target=1).end["cancelled"] is False
    states = router.product.sql("SELECT state FROM run WHERE url = ?", site.url())
    assert states == [{"state": "interrupted"}]


def test_cancel_at_any_moment_of_a_querys_start(router, serve):
    site, _release = held(serve)
    peer = router.connect()
    for number in range(20):
        table = "Page" if number % 2 else "Page-Meta"
        peer.send(id=number, table=table, connection=site.url())
        site.closing.wait(number / 1000)
        peer.send(id="cancel", op="cancel", target=number)
        assert peer.answers(2)[number].end["stopped"] == "cancel"


def test_cancel_stops_the_assets_of_a_child_query(router, serve):
    release = threading.Event()
    images = "".join(f'<img src="/{number}.png">' for number in range(40))
    site = serve({"/": html(body=images), "*": lambda _: release.wait(60) and Reply(b"x")})
    query = {"table": "Page-Image", "connection": site.url(), "where": {"Url": site.url()}}
    peer = router.connect()
    peer.send(id=1, **query)
    wait_until(lambda: len(site.paths()) == 5)
    peer.send(id=2, op="cancel", target=1)
    peer.answers(2)
    release.set()
    assert peer.ask(**query).column("StatusCode") == [200] * 40
    # The four that were under way were dropped, so they were asked for again.
    assert len(site.paths()) == 45


@pytest.mark.parametrize("where", [{}, {"Title": "none has it"}], ids=["talking", "silent"])
def test_a_lost_client_stops_its_query(router, serve, where):
    site, query = endless(serve)
    peer = router.connect()
    peer.send(**query, where=where)
    wait_until(site.paths)
    peer.close()
    router.wait_until_idle()


def test_a_client_that_does_not_read_pauses_its_own_query_and_no_other(start_router, serve):
    router = start_router(MARSHAL_LIMIT_ROUTER_QUERIES="1")
    site, query = endless(serve, "x" * 100_000)
    stalled = router.connect()
    stalled.send(id=1, **query)
    wait_until(lambda: site.paths() and router.status()["running"] == 0)
    assert router.ask(table="Page", connection=serve({"/": html("Other")}).url()).end["complete"]
    paused_at = len(site.requests)
    router.ask(table="Page", connection=serve({"/": html("Other")}).url())
    assert len(site.requests) == paused_at
    for _ in range(paused_at + 20):
        assert "row" in stalled.read()
    wait_until(lambda: router.status()["running"] == 0)
    stalled.close()
    router.wait_until_idle()


def test_a_client_that_never_reads_is_dropped(start_router, serve):
    router = start_router(MARSHAL_LIMIT_STALLED_CLIENT_SECONDS="1")
    site, query = endless(serve, "x" * 100_000)
    router.connect().send(**query)
    wait_until(site.paths)
    router.wait_until_idle()
    assert router.status()["connections"] == 1


def test_ten_queries_on_one_site_share_its_limits(router, serve):
    site = serve({"*": Reply(html("", "/a", "/b"), delay=0.03)})
    peers = [router.connect() for _ in range(10)]
    for number, peer in enumerate(peers):
        table = "Page" if number % 2 else "Page-AHref"
        peer.send(table=table, connection=site.url() + ";max_connections_per_host=2;delay=10")
    assert all(peer.answer().end["complete"] for peer in peers)
    assert site.most_at_once <= 2
    assert site.count("/robots.txt") == 1
    assert site.requests[-1].time - site.requests[0].time >= 0.01 * (len(site.requests) - 2)


def test_queries_past_the_limit_wait_and_connections_past_it_are_refused(start_router, serve):
    router = start_router(MARSHAL_LIMIT_ROUTER_QUERIES="2", MARSHAL_LIMIT_ROUTER_CONNECTIONS="2")
    site, release = held(serve)
    peer, other = router.connect(), router.connect()
    for number in range(5):
        peer.send(id=number, table="Page-Header", connection=site.url(f"/{number}"))
    wait_until(lambda: len(site.paths()) == 2 and other.ask(op="status").rows[0]["waiting"] == 3)
    assert router.ask(op="tables").code == "too_many_connections"
    release.set()
    assert all(answer.rows for answer in peer.answers(5).values())
    assert site.most_at_once == 2
    other.close()
    wait_until(lambda: router.ask(op="tables").rows)


def test_more_requests_than_the_router_holds_at_once_are_all_answered(router):
    peer = router.connect()
    requests = b"".join(b'{"id": %d, "op": "tables"}\n' % number for number in range(30_000))
    threading.Thread(target=peer.socket.sendall, args=[requests], daemon=True).start()
    wait_until(lambda: router.status()["waiting"] > 15_000)
    assert router.status()["waiting"] < 20_000
    assert len(peer.answers(30_000)) == 30_000


def test_sigterm_answers_open_requests_and_ends_cleanly(start_router, serve):
    router = start_router()
    site, _release = held(serve)
    busy, stalled_query = endless(serve, "x" * 100_000)
    router.connect().send(**stalled_query)
    peer = router.connect()
    peer.send(id=1, table="Page", connection=site.url())
    wait_until(lambda: site.paths() and busy.paths() and router.status()["running"] == 1)
    router.process.send_signal(signal.SIGTERM)
    assert peer.answer().code == "shutting_down"
    assert peer.read() is None
    assert router.process.wait(60) == 0
    assert router.product.sql("SELECT DISTINCT state FROM run") == [{"state": "interrupted"}]

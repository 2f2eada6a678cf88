import asyncio
import random
from dataclasses import replace

import pytest

from marshal_crawl.errors import NotStored
from marshal_crawl.model import times
from marshal_crawl.model.body import Body
from marshal_crawl.model.job import read_job
from marshal_crawl.model.outcome import State
from marshal_crawl.model.tables import PAGE
from marshal_crawl.model.times import DAY_MS
from marshal_crawl.store import packing
from marshal_crawl.store.bodies import BodyWriter, read_body
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.pages import expiry, runs
from marshal_crawl.store.pages.visits import Label, Visits
from marshal_crawl.store.prune import PastRun, Retention
from tests.changes.sites import changes
from tests.support.site import Reply, html


def noise(seed, size=100_000):
    return random.Random(seed).randbytes(size).hex()


@pytest.mark.sqlite_only
def test_old_runs_are_small_and_exact_until_they_are_pruned(serve, product):
    def page(token):
        return html("A", body=f"<img src=/i alt={token}><p>{noise(0)}")

    site = serve({"/": html("Home", "/a", "/twin", "/news"), "/twin": page(0)})
    outputs, sizes = [], []
    for number, token in enumerate([0, 1, 2, 1]):
        site.routes |= {"/a": page(token), "/news": html("News", body=noise(number + 1))}
        site.routes["/i"] = Reply(f"{noise(9)}{token}", type="image/gif")
        outputs.append(product.harvest(site.url(), "--tables", "all").stdout)
        sizes.append(product.store.stat().st_size)
        # A body that another page shares, or that has come back, is plain for the views.
        shown = {row["Url"]: row["Content"] for row in product.sql("SELECT * FROM page")}
        assert (shown[site.url("/a")], shown[site.url("/twin")]) == (page(token), page(0))
        images = product.sql("SELECT Original FROM page_image")
        assert images == [{"Original": f"{noise(9)}{token}".encode()}] * 2
    assert changes(product, site) == {"/news": "changed"}
    # A round brings 600 KB, of which only the 100 KB of random news cannot be packed away.
    assert sizes[2] - sizes[1] < 150_000
    for run in (1, 3):
        assert product.run("export", "Page", "--run", run, "-o", "-").stdout == outputs[run - 1]

    views = ["page", "page_ahref", "page_image", "page_header"]
    before = [product.sql(f"SELECT * FROM {view}") for view in views]
    assert "give older-than, keep or both" in product.run("prune", status=2).stderr
    assert "Pruned 0 runs" in product.run("prune", "--older-than", "1d").stderr
    assert "Pruned 2 runs" in product.run("prune", "--keep", 2).stderr
    assert product.store.stat().st_size < sizes[-1] - 180_000
    assert product.run("export", "Page", "--run", 3, "-o", "-").stdout == outputs[2]
    assert "pruned" in product.run("export", "Page", "--run", 1, "-o", "-", status=1).stderr

    steps = '<step name="prune"><olderThan>0s</olderThan></step>'
    (product.folder / "crontab.xml").write_text(
        f'<crontab><thread name="t">{steps}</thread></crontab>'
    )
    assert "Pruned 1 run" in product.run("schedule", "--thread", "t", "--once").stderr
    assert [product.sql(f"SELECT * FROM {view}") for view in views] == before
    [change] = product.run("changes", "--site", site.url()).rows
    assert (change["change"], change["diff"]) == ("changed", None)


def test_chains_of_deltas_are_bounded_and_never_loop(tmp_path):
    chance, texts, previous = random.Random(1), {}, None
    with open_store(tmp_path / "store") as db:
        for number in range(200):
            # Now and then an earlier version comes back.
            data = f"{noise(0, 2000)}{number if number % 50 else chance.randrange(number + 1)}"
            writer = BodyWriter(db)
            body_id = writer.add(Body(data.encode()), share=True)
            writer.write()
            if previous not in (None, body_id):
                sql = "INSERT INTO superseded (body_id, successor_id) VALUES (?, ?)"
                db.execute(sql, (previous, body_id))
                asyncio.run(packing.pack_superseded(db))
            texts[previous := body_id] = data.encode()
        assert all(read_body(db, body_id) == data for body_id, data in texts.items())
        assert db.query("SELECT id FROM body WHERE chain = 0") == [(previous,)]
        bases = dict(db.query("SELECT id, base_id FROM body WHERE chain > 0"))
        for body_id in bases:
            for _ in range(packing.LONGEST_CHAIN):
                body_id = bases.get(body_id)
            assert body_id not in bases
        assert db.scalar("SELECT sum(length(data)) FROM body WHERE chain > 0") < 200 * 4000 / 20


def test_the_urls_that_old_runs_left_out_expire(tmp_path):
    job = read_job(PAGE, [("url", "http://example.test")])
    with open_store(tmp_path / "store") as db:
        for _ in range(expiry.RUNS_KEPT_WHOLE + 2):
            run = runs.create_run(db, job, is_query=False)
            Visits(db, run.id).add_labels([Label("http://other.test/", 0, 2, None, None)], [])
            expiry.expire_bookkeeping(db, run)
            runs.set_state(db, run.id, State.DONE)
        assert db.query("SELECT min(run_id), count(*) FROM visit") == [(3, expiry.RUNS_KEPT_WHOLE)]
        expiry.require_kept(db, 2, with_skipped=False)
        with pytest.raises(NotStored, match="expired"):
            expiry.require_kept(db, 2, with_skipped=True)


def test_which_runs_a_prune_drops():
    states = ["interrupted", "failed", "done", "done", "done"]
    past = [PastRun(9 - n, "a", "x", False, state, -n * DAY_MS) for n, state in enumerate(states)]
    past.append(PastRun(1, "b", "y", False, "done", -99 * DAY_MS))
    assert Retention(keep=1).doomed(past, 0) == [6, 5]
    assert Retention(older_than=times.age("4 days")).doomed(past, 0) == [5]
    both = Retention(times.age("1h"), keep=2)
    assert both.doomed(past, 0) == [5]
    assert replace(both, site="y").doomed(past, 0) == []
    for text in ("30", "1 month", "5ms", "-1d"):
        with pytest.raises(ValueError, match="unit"):
            times.age(text)


@pytest.mark.sqlite_only
def test_a_run_stops_on_a_nearly_full_disk_and_carries_on_later(serve, product):
    site = serve({"/": html("Home")})
    full = {"MARSHAL_LIMIT_FREE_DISK_BYTES": str(2**60)}
    assert "is nearly full" in product.run("harvest", site.url(), env=full, status=1).stderr
    assert "Run 1 done: 1 page" in product.run("harvest", site.url()).stderr


def test_a_change_is_found_when_a_resumed_run_fetches_a_good_page_again(serve, product):
    site = serve({"/": html("Home", body="old")})
    product.harvest(site.url())
    # As a kill after a failed screenshot leaves it.
    product.sql("UPDATE visit SET failed = 1")
    product.sql("UPDATE run SET state = 'running'")
    site.routes["/"] = html("Home", body="new")
    assert "Resuming" in product.harvest(site.url()).stderr
    found = product.run("changes", "--site", site.url()).rows
    assert [change["change"] for change in found] == ["new", "changed"]

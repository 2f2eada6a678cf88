import random
import signal
import sys

import pytest

from tests.support.commands import wait_until
from tests.support.site import Reply, html, in_turn

COLUMNS = "Url,Title,Depth,ParentUrl,TitlePath,StatusCode,MD5"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals and limits")


def tangle(count, padding=0):
    """Seeded pages that link at random, some of them slow, with a few shared images."""
    rng = random.Random(count)
    routes = {}
    for n in range(count):
        links = [f"/{m}" for m in (2 * n + 1, 2 * n + 2, *rng.sample(range(count), 3)) if m < count]
        body = f'<img src="/image{n % 7}">' + rng.randbytes(padding).hex()
        routes[f"/{n}"] = Reply(html(n, *links, body=body), delay=rng.choice([0] * 30 + [0.05]))
    return routes | {"*": Reply(b"GIF", type="image/gif")}


def breadth_first(site):
    """The expected paths and depths, worked out apart from the product."""
    depths = {"/0": 1}
    queue = ["/0"]
    for path in queue:
        for piece in site.routes[path].body.split('<a href="')[1:]:
            if (link := piece.partition('"')[0]) not in depths:
                depths[link] = depths[path] + 1
                queue.append(link)
    return list(depths.items())


def start_until(product, site, requests, *arguments):
    process = product.start(*arguments)
    wait_until(lambda: len(site.requests) >= requests or process.poll() is not None)
    return process


def test_kills_at_any_moment_lose_nothing(serve, product):
    site = serve(tangle(1500))
    command = ("harvest", site.url("/0"), "--tables", "all", "--columns", COLUMNS, "-o", "o.jsonl")
    product.run(*command, "--store", "whole.db")
    whole = (product.folder / "o.jsonl").read_text()
    rows = product.export("Page", "--store", "whole.db", "--columns", "Url,Depth")
    assert [(row["Url"][len(site.origin) :], row["Depth"]) for row in rows] == breadth_first(site)

    (product.folder / "o.jsonl").write_text("earlier")
    site.requests.clear()
    moments = (1, 5, 300, 700, 1100)
    for requests in moments:
        process = start_until(product, site, requests, *command)
        process.kill()
        process.wait()
    assert (product.folder / "o.jsonl").read_text() == "earlier"
    assert "interrupted" in product.run("status").stdout
    assert "Resuming run 1" in product.run(*command).stderr
    assert (product.folder / "o.jsonl").read_text() == whole
    assert len(site.paths()) <= 1507 + len(moments) * 120
    images = product.sql("SELECT count(*) AS n FROM page_image WHERE StatusCode = 200")
    assert images == [{"n": 1500}]
    assert list(product.folder.glob(".*")) == []


@posix_only
@pytest.mark.parametrize("interface", ["marshal_crawl", "scrapy"])
def test_ctrl_c_stops_at_once_and_the_same_command_carries_on(serve, product, interface):
    site = serve({"/": html("", "/a", "/stall"), "/a": "", "/stall": Reply(delay=600)})
    command = ("harvest", site.url(), "-o", "o.csv")
    if interface == "scrapy":
        command = ("crawl", "page", "-a", f"url={site.url()}", "-O", "o.csv")
    process = product.start(*command, module=interface)
    wait_until(lambda: site.count("/stall") and len(product.sql("SELECT Url FROM page")) == 2)
    process.send_signal(signal.SIGINT)
    _, errors = process.communicate(timeout=50)
    assert (process.returncode, "Traceback" in errors) == (130, False), errors
    assert not (product.folder / "o.csv").exists()
    site.routes["/stall"] = ""
    product.run(*command, module=interface)
    assert (product.folder / "o.csv").read_text().count(",200,") == 3
    assert sorted(site.paths()) == ["/", "/a", "/stall", "/stall"]


@posix_only
@pytest.mark.sqlite_only
def test_a_full_disk_fails_with_the_reason_and_resumes(serve, product):
    import resource

    site = serve(tangle(400, padding=10_000))
    command = ("harvest", site.url("/0"), "--columns", "Url", "-o", "-")
    size = (3_000_000, 3_000_000)
    full = product.run(
        *command, status=1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, size)
    )
    assert "The store marshal.db failed" in full.stderr
    resumed = product.run(*command)
    assert "Resuming run 1" in resumed.stderr
    assert list(resumed.by_path()) == [path for path, _ in breadth_first(site)]


def test_a_dead_host_stops_the_run_and_its_failed_pages_are_asked_again(serve, product):
    leaves = [f"/{n}" for n in range(30)]
    site = serve({"/": in_turn(html("", *leaves), None), "*": None})
    arguments = (site.url() + ";retries=0", "--columns", "Url,Error")
    limit = {"MARSHAL_LIMIT_HOST_FAILURES": "10"}
    assert "too often in a row" in product.harvest(*arguments, env=limit, status=3).stderr
    site.routes |= {"*": "", "/0": html("", "/below")}
    rows = product.harvest(*arguments, env=limit).by_path()
    assert list(rows) == ["/", *leaves, "/below"]
    assert not any(row["Error"] for row in rows.values())
    # The second request was to see whether the host still served anything.
    assert site.count("/") == 2


@pytest.mark.parametrize(
    ("option", "age_days", "resumes"),
    [
        ("", 2, False),
        (";resume=true", 2, True),
        (";fresh=true", 0, False),
        (";maxDepth=9", 0, False),
    ],
)
def test_when_an_interrupted_harvest_starts_anew(serve, product, option, age_days, resumes):
    site = serve({"/": html("", "/wait"), "/wait": Reply("", 503, {"Retry-After": "9999"})})
    assert "demands a wait" in product.harvest(site.url(), status=3).stderr
    product.sql("UPDATE run SET updated_at = updated_at - ?", age_days * 86_400_000)
    site.routes["/wait"] = ""
    result = product.harvest(site.url() + option)
    assert len(result.rows) == 2
    assert ("Resuming" in result.stderr) == resumes
    assert site.count("/") == (1 if resumes else 2)
    assert ("starts anew" in result.stderr) == (option == "")


def test_two_commands_share_a_store_and_an_identical_one_waits(serve, product):
    first, second = serve(tangle(300)), serve(tangle(301))
    gate = first.routes["/0"]
    first.routes["/0"] = lambda request: wait_until(lambda: second.requests) and gate
    running = [start_until(product, first, 2, "harvest", first.url("/0"))]
    running.append(product.start("harvest", first.url("/0")))
    assert "waiting for it" in running[1].stderr.readline()
    assert "running" in product.run("status").stdout
    running.append(product.start("harvest", second.url("/0")))
    assert [process.wait(100) for process in running] == [0, 0, 0]
    assert product.sql("SELECT count(*) AS n FROM page") == [{"n": 601}]

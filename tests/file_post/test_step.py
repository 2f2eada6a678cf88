from datetime import date
from pathlib import Path

from tests.schedule.board import start_scheduler, step, thread, write_crontab
from tests.support.commands import wait_until
from tests.support.site import Reply, redirect


def test_parameters_and_paths_beside_the_crontab(serve, product):
    proxy = serve({"*": Reply("<p>hi", 500, {"Set-Cookie": "a=1; Domain=.example.com; Path=/"})})
    proxy.routes["http://test.example.com/old"] = redirect("/new", 307)
    Path("destinations.toml").write_text('[shop]\nurl = "http://test.example.com"')
    common = {"destination": "shop", "file": "body", "proxy": proxy.url(), "anyStatus": "true"}
    first = {"path": "old", "resend": "true", "content-type": "text/xml", "xhtml": "true"}
    write_crontab(
        product,
        thread(
            "t",
            step("post", **common, **first, username="u", password="${P}", output="{date}/{run}"),
            step("post", **common, to="second"),
            step("post", **common, to="third", subdomainCookies="false"),
            step("post", **common, to="fourth", noSubdomainCookies="true"),
            period=60,
        ),
    )
    home, product.folder = product.folder, product.folder / "elsewhere"
    product.folder.mkdir()
    days = {date.today()}
    product.run("schedule", home / "crontab.xml", "--thread=t", "--once", env={"P": "p"})
    [output] = home.glob("*-*-*/1")
    assert date.fromisoformat(output.parent.name) in days | {date.today()}
    assert b"<p>hi</p>" in output.read_bytes()
    request = proxy.requests[1]
    assert (request.path, request.body) == ("http://test.example.com/new", b"question")
    assert request.headers["Content-Type"] == "text/xml"
    assert request.headers["Authorization"] == "Basic dTpw"
    assert [each.headers["Cookie"] for each in proxy.requests[2:]] == ["a=1", None, None]


def test_a_failure_ends_the_round(serve, product):
    site = serve({"*": Reply(delay=100)})
    post = step("post", destination=site.url(), file="body", output="out", timeout=0.3)
    write_crontab(product, thread("t", post, post, period=60))
    assert "0.3 s" in product.run("schedule", "--thread=t", "--once", status=1).stderr
    assert len(site.requests) == 1


def test_check_names_mistakes_and_hides_secrets(product):
    secrets = {"destination": "http://u:hunter2@a.test", "password": "hunter2"}
    post = step("post", **secrets, proxy="u:hunter2@b.test", output="-", contentType="xml")
    write_crontab(product, thread("t", post, period=60))
    result = product.run("check", status=2)
    text = result.stdout + result.stderr
    assert all(each in text for each in ("file is missing", "must be a file", "a media type"))
    assert "hunter2" not in text


def test_a_stopped_scheduler_ends_its_post_and_does_not_repeat_it(serve, product):
    site = serve({"*": Reply(delay=170)})
    post = step("post", destination=site.url(), file="body", output="out", timeout=1000)
    write_crontab(product, thread("t", post, period=60))
    process = start_scheduler(product, "--thread=t")
    wait_until(lambda: site.requests)
    process.terminate()
    process.communicate(timeout=100)
    product.run("schedule", "--thread=t", "--once", status=1)
    assert len(site.requests) == 1
    assert not Path("out").exists()


def test_name_comment_and_method(site, product):
    common = {"destination": site.url(), "file": "body", "output": "out"}
    described = "<name>Orders</name><comment>Due by noon</comment></step>"
    post = step("post", **common, method="post").replace("</step>", described)
    write_crontab(product, thread("t", post))
    shown = product.run("check").stdout
    assert "name = Orders" in shown and "comment = Due by noon" in shown
    product.run("schedule", "--once")
    assert [(each.method, each.body) for each in site.requests] == [("POST", b"question")]
    write_crontab(product, thread("t", step("post", **common, method="PUT")))
    assert "method must be POST, not 'PUT'" in product.run("check", status=2).stdout

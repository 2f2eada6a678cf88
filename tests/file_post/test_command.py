import gzip
import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import wait_until
from tests.support.site import Reply, redirect

FILES = ("--file", "body", "--output", "out")
VARIABLES = ("message_category", "message_code", "message_level")
VARIABLES += ("error_type", "error_message", "error_trace")


def test_every_flag_reaches_the_request(serve, product):
    proxy = serve({"*": Reply("<p>hi", 500, {"Set-Cookie": "a=1; Domain=.example.com; Path=/"})})
    proxy.routes["http://test.example.com/old"] = redirect("/new", 307)
    Path("d.toml").write_text('[shop]\nurl = "http://test.example.com"')
    flags = ["shop", *FILES, "--destinations=d.toml", "--proxy", proxy.url(), "--any-status"]
    result = product.run(
        "post",
        *flags,
        *("--path=old", "--resend", "--content-type=text/xml", "--xhtml", "--username=u", "--json"),
        env={"MARSHAL_POST_PASSWORD": "p"},
    )
    assert json.loads(result.stdout) == {"status": 500} | dict.fromkeys(VARIABLES)
    assert b"<p>hi</p>" in Path("out").read_bytes()
    request = proxy.requests[1]
    assert (request.path, request.body) == ("http://test.example.com/new", b"question")
    assert request.headers["Content-Type"] == "text/xml"
    assert request.headers["Authorization"] == "Basic dTpw"
    assert product.run("post", *flags).stdout == ""
    product.run("post", *flags, "--no-subdomain-cookies")
    assert [request.headers["Cookie"] for request in proxy.requests[2:]] == ["a=1", None]


def test_the_error_variables_hold_no_secret(serve, product):
    site = serve({"*": Reply(delay=100)})
    url = site.url("/a?token=hunter2").replace("//", "//u:hunter2@")
    result = product.run("post", url, *FILES, "--json", "--timeout=0.3", status=1)
    report = json.loads(result.stdout)
    assert report.pop("error_message") in result.stderr
    assert report.pop("error_trace").startswith(f"POST {site.url('/a')}\nReadTimeout: ")
    assert report == {
        "status": None,
        "message_category": "network",
        "message_code": "read_timeout",
        "message_level": "ERROR",
        "error_type": "ReadTimeout",
    }
    assert "hunter2" not in result.stdout + result.stderr
    assert not Path("out").exists()


def test_bad_input_is_reported_as_json_too(product):
    result = product.run("post", *FILES, "--json", status=2)
    assert json.loads(result.stdout)["message_code"] == "destination_missing"


def test_pipes(serve, product):
    site = serve({"/": lambda request: Reply(request.body.upper())})
    process = product.start("post", site.url(), "--file=-", "--output=-", stdin=subprocess.PIPE)
    assert process.communicate("piped") == ("PIPED", "")


@pytest.mark.parametrize(
    ("limit", "flags", "answer"),
    [
        ("POST_ANSWER_BYTES", [], b"HTTP/1.1 200 OK\r\n\r\n" + bytes(2000)),
        (
            "XHTML_BYTES",
            ["--xhtml"],
            Reply(gzip.compress(bytes(2000)), 200, {"Content-Encoding": "gzip"}),
        ),
    ],
    ids=["plain", "xhtml"],
)
def test_limits(serve, product, limit, flags, answer):
    url, variable = serve({"/": answer}).url(), f"MARSHAL_LIMIT_{limit}"
    result = product.run("post", url, *FILES, *flags, env={variable: "1000"}, status=1)
    assert variable in result.stderr
    assert not Path("out").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="Needs signals")
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stop_midway_keeps_the_earlier_output(site, product, tmp_path, name):
    def half(request):
        request.socket.sendall(b"HTTP/1.1 200 OK\r\n\r\n" + bytes(1_000_000))
        site.closing.wait(170)

    site.routes["/half"] = half
    Path("out").write_text("earlier")
    process = product.start("post", site.url("/half"), *FILES, "--timeout=1000")
    wait_until(lambda: any(part.stat().st_size for part in tmp_path.glob("*.part")))
    process.send_signal(getattr(signal, name))
    assert "Traceback" not in process.communicate(timeout=100)[1]
    assert process.returncode != 0
    assert Path("out").read_text() == "earlier"
    product.run("post", site.url(), *FILES)
    assert not list(tmp_path.glob("*.part"))

from base64 import b64decode
from pathlib import Path

import pytest

from tests.support.site import Reply


def write(text):
    Path("destinations.toml").write_bytes(text.encode())


def credentials(request):
    return b64decode(request.headers["Authorization"].split()[1]).decode()


@pytest.mark.parametrize(
    ("head", "name"),
    [
        ("[shop]", "shop"),
        ("\ufeff[shop]", "Shop"),
        ("[destinations.shop]", "shop"),
        ("[shop.test]", "shop.test"),
        ('["受注"]', "受注"),
    ],
)
def test_a_name_gives_its_url(site, post, head, name):
    write(f'{head}\r\nURL = " {site.url("/api")}"\r\n')
    post(name, path="orders")
    assert site.paths() == ["/api/orders"]


def test_whose_password_is_sent(site, post, monkeypatch):
    write(
        f'[a]\nurl = "{site.url()}"\nusername = "u"\npassword = "${{SECRET}}"\n'
        f'[b]\nurl = "{site.url()}"\nusername = "v"\n'
    )
    monkeypatch.setenv("SECRET", "own")
    monkeypatch.setenv("MARSHAL_POST_PASSWORD", "general")
    post("a")
    post("a", username="w")
    post("b")
    assert list(map(credentials, site.requests)) == ["u:own", "w:general", "v:general"]


def test_proxy_and_timeout_and_the_options_above_them(serve, post, failing):
    proxy = serve({"*": Reply("slow", delay=100), "http://a.test/soon": Reply("soon", delay=1.5)})
    write(f'[a]\nurl = "http://a.test"\nproxy = "{proxy.url()}"\ntimeout = 0.3')
    assert "0.3 s" in str(failing("a", "read_timeout"))
    assert post("a", path="soon", timeout=60) == b"soon"
    failing("a", "unknown_host", proxy="none")


def test_an_unknown_name(failing):
    assert "Add [shop]" in str(failing("shop", "destination_not_found"))
    write('[shop]\nurl = "a.test"\n[shop.test]\nurl = "b.test"')
    assert "Did you mean shop?" in str(failing("shpo", "destination_not_found"))
    failing("shop.tset", "destination_not_found")


def test_a_host_name_alone_means_https(failing):
    assert failing("nowhere.test", "unknown_host").trace == ["POST https://nowhere.test/"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('url = "a.test"', "below a line"),
        ("[a]", "needs a line such as url"),
        ('[a]\nurl = "ftp://u:hunter2@a.test"', "Only http and https"),
        ('[a]\nurl = "a.test"\npasword = "hunter2"', "Did you mean password?"),
        ('[a]\nurl = "a.test"\npassword = hunter2', "line 3"),
        ('[a]\nurl = "a.test"\npassword = 1234', "in quotes"),
        ('[a]\nurl = "a.test"\ntimeout = true', "timeout must be a number"),
        ('[a]\nurl = "a.test"\npassword = "${UNSET}"', "UNSET is not set"),
        ('[a]\nurl = "a.test"\nUrl = "b.test"', "twice"),
    ],
)
def test_a_mistake_is_named_and_no_secret_is_shown(failing, text, cause):
    write(text)
    message = str(failing("a", "bad_destination"))
    assert cause in message
    assert "destinations.toml" in message
    assert "hunter2" not in message

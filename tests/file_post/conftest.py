import os

import pytest

import marshal_crawl
from tests.support.site import Reply


@pytest.fixture(autouse=True)
def surroundings(tmp_path, monkeypatch, product):
    """A working folder with a file to send, and names that lead to loopback or nowhere."""
    for name in list(os.environ):
        if name.startswith("MARSHAL_") or name.lower().endswith("_proxy"):
            monkeypatch.delenv(name)
    names = ("example.com", "test.example.com", "login.example.com", "other.test")
    variables = {
        "MARSHAL_HOSTS": "".join(f"{name}=127.0.0.1," for name in names) + "*=",
        "MARSHAL_POST_COOKIES": str(tmp_path / "cookies"),
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    product.environment |= variables
    monkeypatch.chdir(tmp_path)
    (tmp_path / "body").write_bytes(b"question")


@pytest.fixture
def site(serve):
    return serve({"*": Reply("answer")})


@pytest.fixture
def post(tmp_path):
    """Sends `body` and gives the saved answer."""

    def send(destination, **options):
        marshal_crawl.post(destination, "body", "out", **options)
        return (tmp_path / "out").read_bytes()

    return send


@pytest.fixture
def failing(tmp_path):
    """Gives the error, once it has checked that an earlier output is untouched."""

    def send(destination, code, file="body", **options):
        (tmp_path / "out").write_bytes(b"earlier")
        with pytest.raises(marshal_crawl.PostError) as caught:
            marshal_crawl.post(destination, file, "out", **options)
        assert caught.value.code == code, caught.value
        assert (tmp_path / "out").read_bytes() == b"earlier"
        assert not list(tmp_path.glob("*.part"))
        return caught.value

    return send

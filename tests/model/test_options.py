import pytest
from hypothesis import given
from hypothesis import strategies as st

from marshal_crawl.errors import BadInput
from marshal_crawl.model.connection import split_connection
from marshal_crawl.model.job import read_job
from marshal_crawl.model.tables import PAGE


def job(connection):
    return read_job(PAGE, [("connection", connection)])


@pytest.mark.parametrize(
    "connection",
    [
        "https://example.org/;maxDepth=2",
        "\ufeff  EXAMPLE.org ; MAX_DEPTH = 2 ;\r\n",
        '"example.org:443/#top";max-depth="2";;',
        "url=example.org;max_crawl_depth=1;timeout=5;columns=Url",
    ],
)
def test_spellings_of_the_same_harvest(connection):
    assert job(connection).identity == job("example.org;maxdepth=2").identity
    assert job(connection).identity != job("example.org;maxdepth=3").identity


@pytest.mark.parametrize(
    ("connection", "message"),
    [
        ("a.test;maxdept=2", "Did you mean maxDepth"),
        ("a.test;maxdepth=0", "whole number from 1"),
        ("a.test;maxdepth=2;max_crawl_depth=1", "not both"),
        ("a.test;maxdepth=2;maxdepth=3", "twice"),
        ("a.test;timeout=nan", "a number"),
        ("a.test;fresh=perhaps", "true or false"),
        ("a.test;tables=Page-Mta", "Did you mean Page-Meta"),
        ("a.test;header=A: 1\r\nB: 2", "one line"),
        ("a.test;password=p", "needs a username"),
        ("a.test;username=u;password=${NOT_SET_ANYWHERE}", "NOT_SET_ANYWHERE is not set"),
        ("a.test/x;y", "double quotes"),
        ("javascript:alert(1)", "Only http and https"),
        ("a test", "not valid"),
        ("a.test/" + "x" * 9000, "too long"),
    ],
)
def test_bad_input_names_its_cause(connection, message):
    with pytest.raises(BadInput, match=message):
        job(connection)


@given(st.text())
def test_any_value_survives_quoting(value):
    quoted = value.replace('"', '""')
    assert split_connection(f'u;a="{quoted}";b=1') == [("url", "u"), ("a", value), ("b", "1")]


@pytest.mark.parametrize(
    ("url", "included"),
    [
        ("http://www.a.test/", True),
        ("https://a.test:8443/", False),
        ("https://sub.a.test/", False),
        ("https://b.test:81/", True),
        ("https://x.y.c.test/", True),
        ("https://evilc.test/", False),
        ("https://xn--bcher-kva.test/", True),
    ],
)
def test_the_site(url, included):
    assert job("a.test;domains=B.test, *.c.test,bücher.test").site.includes(url) == included

"""The rules, on the seven tables."""

import threading

import pytest

from marshal_crawl.errors import BadInput
from marshal_crawl.model.options import read_options
from marshal_crawl.model.rules import Rules
from tests.support.commands import wait_until
from tests.support.site import Reply, html, redirect

NEWS = {
    "/": html("Home", "/news/", "/shop/", body="hub-words"),
    "/news/": html("News", "/news/1", "/news/2", "/news/3?print", body="hub-words"),
    "/news/1": html("One", body="<b class=lead>rain</b>"),
    "/news/2": html("Two", body="sun"),
    "/news/3?print": html("Three", body="snow"),
    "/shop/": html("Shop", "/shop/1", body="rain"),
    "/shop/1": html("Umbrella"),
}


def rules(**given):
    return Rules(read_options(given.items()))


def test_follow_and_skip(serve, product):
    site = serve(NEWS)
    result = product.harvest(
        f"{site.url()};follow_link_with_matching_url=/news/;follow_link_with_matching_url=shop/$;"
        "skip_link_with_matching_url=print"
    )
    assert set(result.by_path()) == set(site.paths()) == set(NEWS) - {"/shop/1", "/news/3?print"}
    assert "rules 2" in result.stderr


def test_a_page_that_is_not_stored_gives_only_its_links(serve, product):
    site = serve(NEWS)
    result = product.harvest(rf"{site.url()};store_with_matching_url=/news/\d;tables=all")
    assert list(result.by_path()) == ["/news/1", "/news/2", "/news/3?print"]
    assert result.rows[0]["TitlePath"] == "Home/News/One"
    assert "store_rules 4" in result.stderr
    assert not product.sql("SELECT 1 FROM body WHERE instr(data, CAST('hub-words' AS BLOB))")
    assert product.sql("SELECT 1 FROM body WHERE instr(data, CAST('snow' AS BLOB))")
    assert not product.sql("SELECT 1 FROM page_ahref")
    assert len(product.sql("SELECT 1 FROM page")) == 3


def test_both_store_kinds_must_match_and_any_of_one_kind(serve, product):
    result = product.harvest(
        f"{serve(NEWS).url()};store_with_matching_url=news;"
        "store_with_matching_content=class=lead>rain;store_with_matching_content=(?i)SNOW"
    )
    assert list(result.by_path()) == ["/news/1", "/news/3?print"]


def test_a_child_table_has_the_rows_of_stored_pages(serve, product):
    arguments = ("-a", f"url={serve(NEWS).url()};maxDepth=2", "-a", "store_with_matching_url=shop")
    rows = product.scrapy("page-ahref", *arguments, "-o", "-:jsonl").rows
    assert [row["Href"] for row in rows] == ["/shop/1"]


def test_content_is_searched_as_text_and_a_redirect_by_both_urls(serve, product):
    japanese = Reply("<p>天気".encode("shift_jis"), type="text/html; charset=shift_jis")
    site = serve({"/": html("", "/go", "/b"), "/go": redirect("/n/1"), "/n/1": japanese})
    rules = "store_with_matching_content=天気;store_with_matching_url=/n/"
    assert list(product.harvest(f"{site.url()};{rules}").by_path()) == ["/go"]


def test_a_follow_rule_that_matches_off_the_site_points_to_domains(serve, product):
    other = serve({"/news/9": html()}, host="127.0.0.2")
    site = serve({"/": html("", other.url("/ads"), other.url("/news/9"))})
    result = product.harvest(f"{site.url()};follow_link_with_matching_url=/news/")
    assert f"domains=127.0.0.2:{other.port}" in result.stderr
    assert not other.requests
    assert "domains" not in product.harvest(f"{site.url()};follow_link_with_matching_url=zz").stderr


def test_pages_that_are_not_stored_still_fail_a_run(serve, product):
    site = serve({"/": html("", "/hub"), "/hub": None})
    options = "store_with_matching_url=zz;retries=0"
    assert "/hub" in product.harvest(f"{site.url()};{options}", status=3).stderr
    assert "404" in product.harvest(f"{site.url('/none')};{options}", status=1).stderr


def test_a_trap_is_seen_without_its_bodies(serve, product):
    site = serve({"/": html("", "/t/", "/real"), "/real": html(), "*": html("", "a/", "b/")})
    result = product.harvest(f"{site.url()};store_with_matching_url=real")
    assert list(result.by_path()) == ["/real"]
    assert "trap 2" in result.stderr


def test_max_pages_counts_stored_pages_and_keeps_the_connections_busy(serve, product):
    together = threading.Barrier(3, timeout=30)

    def late_page(request):
        together.wait()
        return html()

    links = [f"/{number}" for number in range(60)] + [f"/keep{number}" for number in range(60)]
    site = serve({"/": html("", *links), "*": html()} | dict.fromkeys(links[40:43], late_page))
    result = product.harvest(f"{site.url()};store_with_matching_url=keep;max_pages=1")
    assert list(result.by_path()) == ["/keep0"]
    assert not together.broken
    assert "store_rules 61, max_pages 59" in result.stderr


def test_a_resumed_run_keeps_leaving_out_what_it_left_out(serve, product):
    site = serve(NEWS | {"/shop/1": Reply(delay=100)})
    connection = f"{site.url()};store_with_matching_url=/1$"
    process = product.start("harvest", connection)
    wait_until(lambda: site.count("/shop/1") and product.sql("SELECT 1 FROM page"))
    process.kill()
    process.communicate()
    site.routes |= NEWS
    assert list(product.harvest(connection).by_path()) == ["/news/1", "/shop/1"]
    assert site.count("/") == site.count("/news/1") == 1


def test_urls_match_as_sent_and_as_shown():
    url = "https://example.org/caf%C3%A9/"
    assert rules(follow_link_with_matching_url="/café/").follows(url)
    assert rules(follow_link_with_matching_url="%C3%A9").follows(url)
    assert not rules(follow_link_with_matching_url="cafe").follows(url)


@pytest.mark.parametrize("pattern", ["(a+)+$", "(a|aa)*c", ".*a.*a.*a.*c.*"])
def test_nested_repeats_do_not_stall(pattern):
    assert not rules(store_with_matching_content=pattern).store_content.found_in(
        b"a" * 10**6 + b"!"
    )


@pytest.mark.parametrize(
    "pattern", [r"^(?!.*print).*\d", r"/(\d)\1$", r"\d++$", r"\u0031$", r"[0-9&&[^2]]$"]
)
def test_the_rest_of_javas_syntax_works_except_for_a_remote_caller(pattern):
    follows = rules(follow_link_with_matching_url=pattern).follows
    assert follows("http://a.example/11")
    assert not follows("http://a.example/12/print")
    with pytest.raises(BadInput, match="RE2"):
        read_options([("follow_link_with_matching_url", pattern)], remote=True)


def test_a_rule_that_backtracks_too_long_ends_the_run(serve, product):
    site = serve({"/": "a" * 5000 + "!"})
    connection = f"{site.url()};store_with_matching_content=(?=a)(a|aa)+$"
    result = product.harvest(connection, status=2, env={"MARSHAL_LIMIT_RULE_SECONDS": "1"})
    assert "takes too long" in result.stderr


@pytest.mark.parametrize(
    ("pattern", "message"),
    [("*news*", r"any text is \.\*"), ("(", "missing"), ("", "needs"), (r"\pL{50}", "too large")],
)
def test_bad_rules_are_refused(pattern, message):
    with pytest.raises(BadInput, match=message):
        rules(store_with_matching_url=pattern)


def test_crawling_rules_points_to_the_options(product):
    result = product.run("documents", "site.test;crawling_rules=x", status=2)
    assert "an option of its own: follow_link_with_matching_url," in result.stderr

"""The option `login`, and links that must not be followed with credentials."""

import pytest

from marshal_crawl.extract.forms import sign_in_forms
from marshal_crawl.extract.text import Text
from marshal_crawl.model.login_urls import login_url
from marshal_crawl.model.unsafe import is_unsafe
from tests.documents.members import FORM, PASSWORD, Members, numbered
from tests.support.site import Reply, html, redirect


def titles(result):
    return {path: row["Title"] for path, row in result.by_path().items()}


def test_it_signs_in_once_and_keeps_no_secret(serve, product):
    members = Members(serve, numbered(5) | {"/4": html("/4", "/login?next=/4")})
    result = product.harvest(members.connection, "--tables", "all")
    assert titles(result) == {path: path for path in members.pages}
    assert {row["Account"] for row in result.rows} == {"ann"}
    assert len(members.posts) == 1 and "sign_in 1" in result.stderr
    assert not any(request.headers["Authorization"] for request in members.site.requests)
    kept = b"".join(
        file.read_bytes() for file in product.folder.glob("marshal.db*") if file.is_file()
    )
    for secret in ("word-77", "-xyz"):
        assert secret.encode() not in kept and secret not in result.stderr + result.stdout


@pytest.mark.parametrize(
    ("signed_out", "options"),
    [
        *((kind, "") for kind in ("redirect", "form", "401", "by a detour")),
        ("as WordPress", ""),
        ("to another form", ""),
        ("teaser", "login_check=#me"),
    ],
)
def test_a_session_that_ends_midway_signs_in_again(serve, product, signed_out, options):
    members = Members(serve, numbered(30), signed_out, uses=9)
    result = product.harvest(f"{members.connection};{options}")
    assert titles(result) == {path: path for path in members.pages}
    assert 4 <= len(members.posts) <= 10


def test_pages_closed_to_this_user_are_errors_and_cost_few_sign_ins(serve, product):
    closed = {f"/{n}": Reply(FORM) if n % 2 else redirect("/login") for n in range(8)}
    members = Members(serve, numbered(10) | closed)
    rows = product.harvest(members.connection, status=3).by_path()
    assert all("asks to sign in" in rows[p]["Error"] and not rows[p]["Content"] for p in closed)
    assert rows["/9"]["Title"] == "/9" and len(members.posts) <= 4


def test_a_page_without_the_check_is_kept_while_the_session_lives(serve, product):
    members = Members(serve, numbered(3) | {"/1": Reply(html("Print view"))})
    assert titles(product.harvest(f"{members.connection};login_check=#me"))["/1"] == "Print view"
    assert len(members.posts) == 1


@pytest.mark.parametrize(
    "refusal",
    [Reply(FORM), Reply("No", 401), redirect("/login?bad=1"), Reply("Wrong password")],
    ids=["form", "401", "redirect", "text"],
)
def test_a_refused_password_is_tried_once(serve, product, refusal):
    members = Members(serve, numbered(3))
    members.password, members.refusal = "another", refusal
    assert "refused the password of ann" in product.harvest(members.connection, status=1).stderr
    assert "retry-login" in product.harvest(members.connection, status=1).stderr
    assert len(members.posts) == 1 and not product.sql("SELECT 1 FROM page")


def test_it_is_tried_again_when_it_changes_or_the_user_asks(serve, product):
    members = Members(serve, numbered(1))
    members.password = "another"
    product.harvest(members.connection, status=1)
    assert [len(row["hint"]) for row in product.sql("SELECT hint FROM refusal")] == [4]
    product.harvest(members.connection.replace(PASSWORD, "another"))
    members.password = PASSWORD
    product.run("retry-login", "--site", members.site.url())
    product.harvest(members.connection)
    assert len(members.posts) == 3


def test_a_password_changed_midway_stops_the_run_which_then_resumes(serve, product):
    members = Members(serve, numbered(12), uses=6)

    def change_password(request):
        members.password = "another"
        return html("/0")

    members.pages["/0"] = change_password
    product.harvest(f"{members.connection};max_connections_per_host=1", status=1)
    assert len(members.posts) == 2
    result = product.harvest(members.connection.replace(PASSWORD, "another"))
    assert titles(result) == {path: path for path in members.pages}
    assert "Resuming" in result.stderr


def test_a_server_error_is_no_refusal(serve, product):
    members = Members(serve, numbered(1))
    members.password, members.refusal = "another", Reply(status=500)
    assert "500" in product.harvest(members.connection, status=1).stderr
    members.password = PASSWORD
    product.harvest(members.connection)
    assert len(members.posts) == 2


@pytest.mark.parametrize("kind", ["action", "307", "sso", "get", "none"])
def test_the_password_goes_nowhere_else(serve, product, kind):
    other = serve({"*": FORM}, host="127.0.0.2")
    page = {
        "action": FORM.replace("/session", other.url()),
        "307": FORM,
        "sso": redirect(other.url()),
        "get": FORM.replace("method=post", ""),
        "none": html(),
    }
    site = serve({"/login": page[kind], "/session": redirect(other.url(), 307)})
    result = product.harvest(f"{site.url()};login=/login;username=a;password=s3cret", status=1)
    assert "cookies" in result.stderr
    assert not other.requests and "s3cret" not in "".join(site.paths())


def test_links_that_sign_out_or_delete_are_skipped_and_counted(serve, product):
    anchors = """<a href=/bye>Sign out</a> <a href=/item/3 data-method=delete>x</a>
        <a href=/x?id=3><img alt=Delete src=/icons/delete.png></a> <img src=/logout.php>"""
    links = ("/logout", "/list?action=unsubscribe", "/posts/1/delete", "/away", "/sql-delete")
    members = Members(serve, {"/": html("", *links, body=anchors), "/away": redirect("/logout")})
    options = "safe_link_with_matching_url=sql-;tables=Page-Image"
    result = product.harvest(f"{members.connection};{options}")
    asked = set(members.site.paths()) - {"/", "/login", "/session"}
    assert asked == {"/away", "/sql-delete", "/icons/delete.png"}
    assert "unsafe 6" in result.stderr
    assert "may sign out" in result.by_path()["/away"]["Error"]


def test_articles_about_deleting_are_ordinary_pages(serve, product):
    articles = {
        "/sql-delete.html": "DELETE",
        "/library/os.html": "os.remove()",
        "/blog/unsubscribe-rates": "Unsubscribe rates",
    }
    actions = {"/bye.html": "Sign out Ann", "/docs/rm": "Delete", "/rm-3.html": "Remove lamp"}
    anchors = "".join(f"<a href={path}>{text}</a>" for path, text in (articles | actions).items())
    members = Members(serve, {"/": html(body=anchors)})
    product.harvest(members.connection)
    assert set(members.site.paths()) - {"/", "/login", "/session"} == set(articles)


def test_login_without_a_slash_is_no_other_host(serve, product):
    members = Members(serve, {"/": html()})
    result = product.harvest(members.connection.replace("=/login", "=login.pl"), status=2)
    assert "Write /login.pl for a path on the site" in result.stderr
    assert login_url("https://www.a.test/", "sso.a.test/in") == "https://sso.a.test/in"


@pytest.mark.parametrize("options", ["", ";username=ann;password=x"])
def test_a_start_page_behind_a_form_points_to_login(serve, product, options):
    result = product.harvest(Members(serve, {}).site.url() + options)
    assert "The start page leads to a sign-in page. Give login=/login with" in result.stderr


def test_without_credentials_they_are_ordinary_links(serve, product):
    site = serve({"/": html("", "/logout"), "*": html()})
    assert "/logout" in product.harvest(site.url()).by_path()


@pytest.mark.parametrize(
    "path",
    [
        "/users/sign_out",
        "/Account/LogOff",
        "/wp-login.php?action=logout&n=1",
        "/?logout",
        "/deleteItem.do?id=2",
        "/index.php?title=Special:UserLogout",
        "/a/delete_post/3",
        "/ucp.php?mode=logout",
        "/logout.html",
        "/user-logout.html",
        "/blog/logout",
        "/help/delete-my-account",
        "/docs/plan/delete",
        "/docs/plan/delete-widget",
        "/docs/7/delete-widget",
        "/docs/7/delete.html",
        "/docs/delete-widget.php",
        "/docs/delete-widget-7.html",
        "/docs/delete-widget.html?id=7",
        "/items/7/delete-widget.html",
        "/items/lamp/delete.html",
        "/delete/lamp.html",
    ],
)
def test_unsafe_urls(path):
    assert is_unsafe(f"https://example.org{path}")


@pytest.mark.parametrize(
    "path",
    [
        "/blog/how-to-delete-a-git-branch",
        "/deleted",
        "/catalogout",
        "/model",
        "/blog/outdoors",
        "/a?next=/logout",
        "/icons/logout.svg",
        "/del-mar",
        "/sql-delete.html",
        "/docs/15/sql-delete.html",
        "/docs/sql-delete/index.html",
        "/manual/8.0/en/delete.html",
        "/3.11/library/os.remove.html",
        "/blog/unsubscribe-rates",
        "/2024/05/remove-wine-stains/",
        "/wiki/Delete_key",
    ],
)
def test_safe_urls(path):
    assert not is_unsafe(f"https://logout.example.org{path}")


def test_a_form_is_filled_as_by_a_browser():
    page = """<base href=/app/><table><form method=POST action=in><tr><td>
        <input name=company><input type=email name=id><input name=trap><input type=PASSWORD name=pw>
        <input type=checkbox name=keep checked><input type=checkbox name=no><input name=d disabled>
        <select name=lang><option>en<option value=ja selected>日本語</select>
        <input type=submit name=ok value=入る><input type=submit name=cancel></form></table>"""
    url = "https://example.org/login"
    [form] = sign_in_forms(Text(page.encode("shift_jis"), "shift_jis", url), url)
    assert form.action == "https://example.org/app/in"
    assert (
        form.filled("a@b", "鍵")
        == b"company=&trap=&keep=on&lang=ja&ok=%93%FC%82%E9&id=a%40b&pw=%8C%AE"
    )


def test_the_button_after_the_password_is_pressed():
    page = b"""<form method=post><input name=q><input type=submit name=find value=Find>
        <input name=user><input type=password name=pw><input type=submit name=enter value=Go>"""
    url = "https://example.org/Login.aspx"
    [form] = sign_in_forms(Text(page, "utf-8", url), url)
    assert form.filled("ann", "x") == b"q=&enter=Go&user=ann&pw=x"


@pytest.mark.parametrize(
    ("offers", "advice"),
    [
        (["Negotiate", "NTLM"], "asks for Negotiate or NTLM authentication"),
        (['Digest realm="a, Basic b", qop = auth, stale=false'], "asks for Digest authentication"),
        (['NTLM, Basic realm="a"'], "Check the"),
    ],
)
def test_a_401_names_the_schemes_that_no_password_helps_with(serve, product, offers, advice):
    site = serve({"/": Reply("Who?", 401, [("WWW-Authenticate", each) for each in offers])})
    assert advice in product.harvest(f"{site.url()};username=ann;password=x", status=1).stderr
    (product.folder / "body").write_text("x")
    posted = product.run("post", site.url(), "--file", "body", "--output", "out", status=1)
    assert advice in posted.stderr

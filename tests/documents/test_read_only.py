"""With credentials, nothing that acts is asked for, whatever its words."""

import pytest

from marshal_crawl.extract.forms import sign_in_forms
from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import Text
from marshal_crawl.extract.unsafe_links import mark_unsafe
from marshal_crawl.model.unsafe import UNSAFE_MARK, is_unsafe
from tests.documents.members import Members
from tests.support.site import html, redirect

SITE, TOKEN, SHA = "https://a.test", "4f9a1c07be", "9fceb02d0ae598e95dc970b74767f19372d61af8"


@pytest.mark.parametrize(
    "path",
    [
        "/comment.php?c=3&action=spamcomment&_wpnonce=1234567890",
        "/course/view.php?hide=4&sesskey=aBcDeFgHiJ",
        "/node/7/hervorheben?token=abc-def_ghi",
        f"/?akcja=ukryj&nr=3&klucz={TOKEN}",
        "/tickets/7/fermer?jeton=Zk3pQ9xT2mLw",
        f"/index.php?action=vote;item=lamp;sesc={SHA}",
        "/a?id=3&h=q7Rw%2B1xYz%2F9Kp0A%3D",
    ],
)
def test_a_token_acts(path):
    assert is_unsafe(SITE + path)


@pytest.mark.parametrize(
    "path",
    [
        f"/repo/commit/{SHA}?style=split",
        f"/repo/7/log?after={SHA}&n=20",
        f"/projects/7/item?id={TOKEN}",
        f"/view?doc={TOKEN}&page=2&lang=en",
        "/orgs/7?team=123e4567-e89b-12d3-a456-426614174000",
        f"/list/7?pageToken={TOKEN}",
        "/list/7?c=eyJpZCI6MTAwfQ",
        f"/load-styles.php?c=1&ver={SHA}",
        f"/files/7/report.xlsx?token={TOKEN}",
        f"/files/7?expires=1800000000&signature={SHA}",
        "/edit.php?author=3&post_type=wp_navigation&m=202501&who=McDonald2024",
        "/items?token=${KEY}",
    ],
)
def test_an_identifier_does_not(path):
    assert not is_unsafe(SITE + path)


def marked(*links, on="/", body=""):
    page = Html(Text(html("", *links, body=body).encode(), "utf-8", SITE + on), SITE + on)
    found = mark_unsafe(page, SITE + on, page.links())
    return [link.removesuffix(UNSAFE_MARK)[len(SITE) :] for link in found if "#" in link]


def test_a_page_tells_tokens_from_identifiers():
    lone = f"/vider?jeton={TOKEN}"
    assert marked(lone, f"/view?doc={SHA}", f"/view?doc={SHA[:12]}") == [lone]
    assert marked(f"/view?doc={SHA}", f"/tab?of={TOKEN}", on=f"/view?doc={TOKEN}") == []
    assert marked(body=f"<a rel=next href=/?k={TOKEN}>More</a>") == []
    in_path = f"/lamp/publier/{TOKEN}"
    assert marked(in_path, f"/commit/{SHA}", body=f"<meta name=csrf content={TOKEN}>") == [in_path]


SCRIPT = """<form id=f method=post action=/act/form target=frame></form><iframe name=frame></iframe>
<script>
const post = (url, body, headers) => fetch(url, {method: 'POST', body, headers}).catch(() => {});
f.submit();
fetch('/act/get?nr=1&k=0a1b2c3d4e').catch(() => {});
fetch('/act/method', {method: 'DELETE'}).catch(() => {});
post('/act/empty');
post('/act/field', 'x=TOKEN');
post('/act/header', '{}', {'X-CSRF-Token': 'abcdefgh'});
post('/act/graphql', '{"query": "mutation { like }"}');
post('/read/graphql', '{"query": "{ posts }"}', {'X-CSRF-Token': 'abcdefgh'});
post('/read/data', '{"page": 1}');
post('/vouched');
</script>""".replace("TOKEN", TOKEN)


def acting_site(serve):
    links = (f"/act/link?j={TOKEN}", "/moved", "/read/page")
    body = f"""<input type=hidden name=j value={TOKEN}><img src="/act/image/{TOKEN}">
        <a href=/act/scripted data-method=post>x</a>"""
    pages = {"/": html("Home", *links, body=body), "/moved": redirect(f"/act/hop?j={TOKEN}")}
    return Members(serve, pages | {"/read/page": html("Page", body=SCRIPT)})


def test_no_link_asset_redirect_or_script_acts(serve, product):
    members = acting_site(serve)
    options = "tables=Page-Image;javascript=true;safe_link_with_matching_url=vouched"
    rows = product.harvest(f"{members.connection};{options}", status=3).by_path()
    asked = set(members.site.paths()) - {"/", "/login", "/session", "/favicon.ico"}
    assert asked == {"/moved", "/read/page", "/read/graphql", "/read/data", "/vouched"}
    assert "safe_link_with_matching_url allows it" in rows["/read/page"]["Error"]


def test_no_clue_or_file_of_a_theme_acts(serve, product):
    members = acting_site(serve)
    options = f'options = "{members.connection.partition(";")[2]}"'
    (product.folder / "themes").mkdir()
    (product.folder / "themes/all.toml").write_text(
        f"""start = ["{members.site.url()}"]\n{options}
        [fields]\ntitle = "title"
        image = {{ css = "img::attr(src)", type = "file", required = false }}
        [[clues]]\ntheme = "all"\ncss = "a::attr(href)"\n"""
    )
    assert "unsafe 2" in product.scrapy("theme", "-a", "theme=all", status=None).stderr
    assert set(members.site.paths()) == {"/", "/login", "/session", "/moved", "/read/page"}


@pytest.mark.parametrize(
    "other",
    [
        "<button name=no>Forgot password?</button>",
        "<input type=submit name=no value='Passwort vergessen?'>",
        "<button name=no formnovalidate>Retour</button>",
        "<button name=no formaction=/nouveau>Nouveau</button>",
        "<button name=no class='btn btn-link'>Mot de passe perdu</button>",
        "<button name=no value=reset>再設定</button>",
        "<button name=no>Sign in with a passkey</button>",
    ],
)
@pytest.mark.parametrize("label", ["Log in", "Weiter"])
def test_the_button_that_signs_in_is_pressed(other, label):
    page = f"""<form method=post action=/in><input name=u><input type=password name=p>
        {other}<button name=yes value=1>{label}</button></form>"""
    [form] = sign_in_forms(Text(page.encode(), "utf-8", SITE), f"{SITE}/")
    assert (form.action, form.others) == (f"{SITE}/in", (("yes", "1"),))


def test_a_right_password_with_an_untidy_cookie_signs_in(serve, product):
    form = "<form method=post><input name=u><input type=password name=p></form>"
    cookie = {"Set-Cookie": 'sid=1; Domain=; Path="/"; Max-Age=soon'}
    site = serve(
        {
            "/a/in": lambda seen: redirect("/", **cookie) if seen.method == "POST" else form,
            "/": lambda seen: html("Inside") if seen.headers["Cookie"] else redirect("/a/in"),
        }
    )
    [row] = product.harvest(f"{site.url()};login=/a/in;username=a;password=b").rows
    assert row["Title"] == "Inside"

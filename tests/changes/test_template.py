import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from difflib import unified_diff as difflib_diff
from itertools import count

import pytest

from marshal_crawl.changes import edits
from marshal_crawl.changes.volatile import read_line, unexplained
from marshal_crawl.harvest import publish
from marshal_crawl.model.job import stored_job
from marshal_crawl.store.db.connect import open_store
from marshal_crawl.store.pages import runs
from tests.support.site import Reply, html


class Gazette:
    """A blog with a sidebar, and a footer that differs on every fetch."""

    def __init__(self, serve):
        self.posts = {n: (f"Report {chr(96 + n)}", f"It costs €{n}00.") for n in range(1, 15)}
        self.posts[14] = ("Bridge repair", "The bridge is closed.")
        self.footer = "Printed in Harbourtown"
        self._fetches = count(1)
        self.site = serve({"*": self._answer})

    def _answer(self, request):
        def link(n):
            return f"<a href=/post/{n}>{self.posts[n][0]}</a>"

        def excerpts(numbers):
            return "".join(f"<h2>{link(n)}</h2><p>Summary: {self.posts[n][1]}" for n in numbers)

        newest = sorted(self.posts, reverse=True)
        kind, _, name = request.path[1:].partition("/")
        if kind == "post" and int(name) in self.posts:
            title, text = self.posts[int(name)]
            main = f"<h1>{title}</h1><p>{text}"
        elif kind == "tag":
            title, main = f"Tag {name}", excerpts(n for n in newest if n % 3 == int(name))
        elif kind:
            return Reply(status=404)
        else:
            title, main = "Home", excerpts(newest[:2])
        fetch = next(self._fetches)
        order = "&".join(random.Random(fetch).sample(["a=1", "b=2", "c=3"], 3))
        recent = "".join(f"<li>{link(n)}" for n in newest[:3])
        tags = "".join(f"<li><a href=/tag/{n}>Tag {n}</a>" for n in range(3))
        return html(
            title,
            body=f"""<main>{main}</main><aside><ul>{recent}</ul><ul>{tags}</ul></aside><footer>
            <p>{self.footer}<p>Page: <b>{fetch}ms</b><p>Built {fetch} minutes ago
            <p>Request {fetch * 7}<p>Seen last: <a href=//a.test/{fetch}>{"o" * fetch}</a>
            <p><a href="//a.test/?{order}">Partner</a></footer>""",
        )


def report(product, site, *arguments):
    rows = product.run("changes", "--site", site.url(), *arguments).rows
    return rows, [(row["change"], (row["Url"] or "").removeprefix(site.origin)) for row in rows]


def found(product, site, words):
    hits = product.run("search", words, "--limit", 100).rows
    return sorted(hit["url"].removeprefix(site.origin) for hit in hits)


def test_edits_come_first_then_their_lists_and_the_sidebar_once(serve, product):
    gazette = Gazette(serve)
    site = gazette.site
    product.harvest(site.url())
    assert found(product, site, "bridge") == ["/", "/post/14", "/tag/2"]
    assert found(product, site, "harbourtown") == ["/"]
    other = serve({"/": html("Other", body="<p>The road is closed.")})
    product.harvest(other.url())
    assert found(product, site, "closed harbourtown") == ["/", "/post/14", "/tag/2"]
    assert found(product, site, "closed harbourtown -summary") == ["/post/14"]
    assert found(product, site, "road harbourtown") == []
    product.harvest(site.url())
    assert report(product, site)[0] == []

    gazette.posts[4] = ("Report d", "It costs €900.")
    gazette.posts[15] = ("New ferry", "It sails in May.")
    del gazette.posts[5]
    gazette.footer = "Printed in Hilltown"
    product.harvest(site.url())
    rows, lines = report(product, site)
    assert lines[:3] == [("changed", "/post/4"), ("gone", "/post/5"), ("new", "/post/15")]
    assert sorted(lines[3:-1]) == [("changed", p) for p in ("/", "/tag/0", "/tag/1", "/tag/2")]
    assert rows[0]["diff"].splitlines()[1:] == [
        " Report d",
        "-It costs €400.",
        "+It costs €900.",
    ]
    assert (rows[0]["words"], rows[0]["links_added"]) == (["It costs €[-400-]{+900+}."], [])
    template = rows[-1]
    assert (template["change"], template["Url"], template["pages"]) == ("template", None, 17)
    assert template["words"] == [
        "{+New ferry+}",
        "[-Report l-]",
        "Printed in [-Harbourtown-]{+Hilltown+}",
    ]
    assert template["links_added"] == [site.url("/post/15")]
    assert report(product, site, "--after", rows[-2]["cursor"])[0] == [template]
    assert found(product, site, "ferry") == ["/", "/post/15", "/tag/0"]

    gazette.footer = "Printed in Laketown"
    product.harvest(site.url())
    assert report(product, site, "--after", template["cursor"])[1] == [("template", "")]
    assert found(product, site, "hilltown OR harbourtown") == []
    assert found(product, site, "laketown") == ["/"]


def shop(price=lambda n: 10, stock=lambda n: "In stock", fee=4, menu="Tools"):
    def page(n):
        # Only the first eight have this menu.
        nav = f"<nav><a href=/0>{menu}</a></nav>" * (n < 8)
        main = f"<h1>Item {n}</h1><p>Price: €{price(n)}<p>{stock(n)}"
        token = f"<input type=hidden value={fee}{n}>"
        return html(f"Item {n}", body=f"{token}{nav}{main}<footer>Delivery: €{fee}</footer>")

    return {"/": html("Shop", *map(str, range(20)))} | {f"/{n}": page(n) for n in range(20)}


def test_what_happens_to_many_products_is_no_template(serve, product):
    site = serve(shop())
    product.harvest(site.url())
    site.routes |= shop(lambda n: 12, lambda n: "Sold out" if n % 2 else "In stock", 5, "Hardware")
    site.routes["/19"] = Reply(status=503)
    product.harvest(f"{site.url()};retries=0", status=3)
    rows, lines = report(product, site)
    assert sorted(lines) == sorted([*(("changed", f"/{n}") for n in range(19)), ("template", "")])
    assert rows[lines.index(("changed", "/1"))]["words"] == [
        "Price: €[-10-]{+12+}",
        "[-In stock-]{+Sold out+}",
    ]
    assert rows[-1]["words"] == ["[-Tools-]{+Hardware+}", "Delivery: €[-4-]{+5+}"]
    assert len(found(product, site, "price 12")) == 19

    # The page that missed the round does not bring the footer up again.
    site.routes["/19"] = shop(fee=5)["/19"]
    product.harvest(site.url())
    assert report(product, site)[0] == []


def test_a_sentence_in_each_text_is_the_pages_own_and_the_sites_name_is_not(serve, product):
    def pages(name, sentence="", third="Guide 3"):
        titles = {n: f"Guide {n}" for n in range(12)} | {3: third}
        return {"/": html(name, *map(str, titles))} | {
            f"/{n}": html(f"{title} | {name}", body=f"<h1>Part {n}</h1><p>Read on.<p>{sentence}")
            for n, title in titles.items()
        }

    site = serve(pages("Old Mill"))
    product.harvest(site.url())
    site.routes |= pages("New Forge", third="Handbook 3")
    product.harvest(site.url())
    rows, lines = report(product, site)
    assert lines == [("changed", "/3"), ("template", "")]
    assert "[-Old Mill-]{+New Forge+}" in rows[1]["words"][0]

    site.routes |= pages("New Forge", "It was withdrawn.", "Handbook 3")
    product.harvest(site.url())
    paths = sorted(f"/{n}" for n in range(12))
    assert sorted(report(product, site)[1]) == [("changed", path) for path in paths]
    assert found(product, site, "withdrawn") == paths


def test_the_page_that_others_quote_is_first_though_it_gained_a_link(serve, product):
    def pages(street, *history):
        text = f"Seen on {street} Street."
        return {
            "/": html("Tickets", "/export", "/ticket", "/help", body=f"<p>Lamp: {text}"),
            "/export": Reply(f"lamp,{text}", type="text/plain"),
            "/ticket": html("Lamp", *history, body=f"<a href=/export>CSV</a><h1>Lamp<p>{text}"),
            "/help": html("Help"),
        }

    site = serve(pages("Mill"))
    product.harvest(site.url())
    site.routes |= pages("Forge", "/help")
    product.harvest(site.url())
    assert [path for _, path in report(product, site)[1]] == ["/ticket", "/export", "/"]


def test_a_ticket_comes_before_its_new_comment_and_the_entries_that_lead_to_it(serve, product):
    def pages(state, *comments):
        row = f"<tr><td>12<td><a href=/ticket>Lamp is out</a><td>{state}"
        events = "".join("<p><a href=/ticket#c1>Ticket 12 updated</a>" for _ in comments)
        texts = "".join(f"<p><a href=/comment>msg1</a> by admin<p>{text}" for text in comments)
        return {
            "/": html("Tickets", "/timeline", body=f"<table>{row}</table>"),
            "/timeline": html("Timeline", "/ticket", body=events),
            "/ticket": html("Lamp", body=f"<a href=/>Status</a><p>Status: {state}{texts}"),
            "/comment": html("Comment"),
        }

    site = serve(pages("unread"))
    product.harvest(site.url())
    site.routes |= pages("chatting", "We have ordered a bulb.")
    product.harvest(site.url())
    assert [path for _, path in report(product, site)[1]] == [
        "/ticket",
        "/comment",
        "/",
        "/timeline",
    ]


def test_a_thread_with_a_reply_comes_before_its_forum(serve, product):
    def pages(*replies):
        posts = "".join(f"<p>By <a href=/ann>Ann</a><p>{text}" for text in replies)
        row = f"<tr><td><a href=/thread>Lamps</a><td>{len(replies)} replies"
        return {
            "/": html("Forum", "/ann", body=f"<table>{row}</table>"),
            "/ann": html("Ann", body=f"<p>Posts: {7 + len(replies)}"),
            "/thread": html("Lamps", body=f"<p>Mine is out{posts}"),
        }

    site = serve(pages())
    product.harvest(site.url())
    site.routes |= pages("Try another bulb")
    product.harvest(site.url())
    assert [path for _, path in report(product, site)[1]] == ["/thread", "/ann", "/"]


def test_feeds_neighbours_and_sign_ins_do_not_come_before_the_edit(serve, product):
    def pages(fee, *posts):
        def feed(_):
            items = "".join(f"<item><title>{post}</title></item>" for post in posts)
            now = f"<updated>{datetime.now(UTC):%H:%M:%S.%f}</updated>"
            return Reply(f"<feed>{now}{items}{'<item/>' * 300}</feed>", type="application/atom+xml")

        entries = "".join(f"<p><a href=/{post}>Post {post}</a>" for post in posts)
        routes = {"/": html("Blog", "/feed", body=entries), "/feed": feed}
        for post, older in zip(posts, posts[1:] + posts[:1], strict=True):
            text = f"<p>We charge {fee if post == 'd' else 'nothing'} for it"
            links = f"<p><a href=/{older}>Post {older}</a><p><a href=/{post}/reply>Reply</a>"
            routes[f"/{post}"] = html(f"Post {post}", body=text + links)
            sign_in = {"Location": f"/login?to=/{post}/reply"}
            routes[f"/{post}/reply"] = Reply(status=302, headers=sign_in)
        return routes | {"*": lambda _: html("Sign in", body="".join(random.choices("xyz", k=30)))}

    site = serve(pages("little", *"abcd"))
    product.harvest(site.url())
    product.harvest(site.url())
    assert report(product, site)[1] == []
    site.routes |= pages("much", *"aced")
    product.harvest(site.url())
    changes = report(product, site)[1]
    assert changes[:3] == [("changed", "/d"), ("gone", "/b"), ("new", "/e")]
    assert sorted(path for _, path in changes[3:]) == ["/", "/a", "/c", "/feed"]
    site.routes["/e"] = Reply(status=302, headers={"Location": "/login?to=/e"})
    product.harvest(site.url())
    assert report(product, site)[1] == [("changed", "/e")]
    site.routes["*"] = lambda request: html("Sign in", body=f"<input value={request.path}>Hello")
    documents = product.run("documents", site.url())
    assert [row["Title"] for row in documents.rows].count("Sign in") == 1


def test_a_coarse_timing_in_the_footer_is_no_change_on_the_few_pages_that_show_it(serve, product):
    def pages(slow):
        timed = "<main><p>Lap in {}s</main><footer>Done after 0.00{}s</footer>".format
        bodies = (timed(50 + (n in slow[:1]), 1 + (n in slow)) for n in range(20))
        routes = {f"/{n}": html(f"Lap {n}", body=body) for n, body in enumerate(bodies)}
        return routes | {"/": html("Laps", *routes)}

    site = serve(pages([]))
    product.harvest(site.url())
    site.routes |= pages(range(6))
    product.harvest(site.url())
    assert report(product, site)[1] == [("changed", "/0")]


def test_neither_a_shared_edit_nor_a_noisy_label_hides_a_pages_own(serve, product):
    def page(n, sold_out=(), warned=()):
        stock = "Sold out" if n in sold_out else "In stock"
        note = "Recalled now" if n in warned else "Safe for children"
        body = f"<main><h1>Toy {n}</h1><div>{stock}</div></main><div>Note: {note}</div><div>Note: "
        return lambda _: html(f"Toy {n}", body=body + "".join(random.choices("ghijklmn", k=9)))

    site = serve({"/": html("Toys", *map(str, range(12)))} | {f"/{n}": page(n) for n in range(12)})
    product.harvest(site.url())
    site.routes |= {f"/{n}": page(n, range(9), [11]) for n in range(12)}
    product.harvest(site.url())
    assert report(product, site)[1] == [("changed", f"/{n}") for n in (*range(9), 11)]


def test_columns_of_views_and_ages_are_no_change_and_their_neighbours_are(serve, product):
    def page(views, age, replies=2, takes="3 days"):
        table = f"<tr><th>Task<th>Takes<th>Age<tr><td>Paint<td>{takes}<td><span>{age}</span>"
        grid = "".join(
            f"<div><div>{a}</div><div>{b}</div><div>{c}</div></div>"
            for a, b, c in (("Topic", "Replies", "Views"), ("<p>Lamp<p>Ann", replies, views))
        )
        return html("Board", body=f"<table>{table}</table>{grid}")

    site = serve({"/": page(7, "13 days")})
    product.harvest(site.url())
    site.routes["/"] = page(19, "2 weeks")
    product.harvest(site.url())
    assert report(product, site)[0] == []
    site.routes["/"] = page(25, "3 weeks", 3, "4 days")
    product.harvest(site.url())
    [row], _ = report(product, site)
    assert row["words"] == ["Paint\t[-3-]{+4+} days\t…", "[-2-]{+3+}"]


def test_an_edit_comes_before_tools_and_excerpts_and_redirects_add_no_line(serve, product):
    turns = count()

    def pages(metres, latest, link):
        text = f"<p>The footbridge over the old mill stream spans {metres} metres.</p>"
        now = datetime.now(UTC) + timedelta(seconds=metres // 3)
        since = f"<a href=//a.test/?from={now:%Y%m%d%H%M%S}>Newer</a>"
        return {
            "/": html(
                "Wiki", "/tool", "/author", "/random", "/latest", "/old", "/bridge", body=since
            ),
            "/tool": html("Tool", body=f"<meta name=robots content=noindex><p>Edits: {metres * 2}"),
            "/author": html("Ann", "/bridge?post=1", body=f"{text[:-5]} and {'so' * metres}"),
            "/bridge": html("Bridge", body=f"{text}<a href={link}>See also</a>"),
            "/old": Reply(status=301, headers={"Location": "/bridge"}),
            "/latest": Reply(status=302, headers={"Location": latest}),
            "/random": lambda _: Reply(status=302, headers={"Location": f"/{'abc'[next(turns)]}"}),
        } | {f"/{name}": html(name, body=f"<p>Page {name}") for name in "abc"}

    site = serve(pages(22, "/a", "/author"))
    product.harvest(site.url())
    site.routes |= pages(45, "/b", "/tool")
    product.harvest(site.url())
    paths = [path for _, path in report(product, site)[1]]
    assert paths == ["/latest", "/bridge", "/tool", "/author"]


def test_the_next_posts_title_is_no_hit(serve, product):
    ferry = html("Ferry", body="<p>It sails.<p>Next: <a href=/b rel='next'><b>Bridge</b></a>")
    site = serve({"/": ferry, "/b": html("Bridge", body="<a href=/ rel=prev>Ferry</a>")})
    product.harvest(site.url())
    assert (found(product, site, "bridge"), found(product, site, "ferry")) == (["/b"], ["/"])


def test_accepted_refusals_are_no_change_in_the_template(serve, product):
    site = serve(shop())
    product.harvest(site.url())
    site.routes |= {f"/{n}": Reply(html("Forbidden", body="No"), 403) for n in range(20)}
    product.harvest(site.url(), status=1)
    product.run("accept", "--site", site.url())
    assert sorted(report(product, site)[1]) == sorted(("changed", f"/{n}") for n in range(20))


def test_a_kill_while_publishing_leaves_the_template_reported_once(serve, product, monkeypatch):
    site = serve(shop())
    product.harvest(site.url())
    site.routes |= shop(lambda n: 10 + (n < 6), fee=5)
    site.routes |= {f"/{n}": Reply(status=403) for n in range(13, 20)}
    product.harvest(site.url(), status=1)
    monkeypatch.setattr(publish, "_AT_ONCE", 2)
    monkeypatch.setattr(publish, "_BATCHES_BEFORE_TEMPLATE", 1)
    site.routes.clear()
    with open_store(str(product.store)) as db:
        run = runs.get_run(db, 2)
        job = stored_job(run.url, run.description)
        survey = publish._survey_of(db, job, run)
        assert not any([*survey.read(), *survey.settle()])
        db.retry_transaction(next(publish._writes_to_publish(db, job, run, [], survey)))
        publish.accept_run(db, 2)
    rows, lines = report(product, site)
    assert len(set(lines)) == len(lines)
    assert [row["words"] for row in rows if row["Url"] is None] == [["Delivery: €[-4-]{+5+}"]]
    assert {path for _, path in lines} == {"", *(f"/{n}" for n in [*range(6), *range(13, 20)])}


def test_ignored_parts_are_neither_changes_nor_found(serve, product):
    def home(n, quote, text):
        return html("Home", body=f"<p>{text}<p>Quote: {quote}<div id=ad><a href=//a.test/{n}>Ad{n}")

    site = serve({"/": home(1, "carpe diem", "Open daily")})
    product.harvest(site.url())
    assert found(product, site, "carpe") == ["/"]
    ignoring = f"{site.url()};ignore=#ad;ignore=//video;ignore_text=^Quote:.*"
    site.routes["/"] = home(2, "carpe noctem", "Open daily")
    product.harvest(ignoring)
    assert report(product, site)[0] == found(product, site, "carpe OR ad1 OR ad2") == []
    site.routes["/"] = home(3, "festina lente", "Open weekly")
    product.harvest(ignoring)
    [row], _ = report(product, site)
    assert (row["words"], row["links_added"]) == (["Open [-daily-]{+weekly+}"], [])
    assert "not valid CSS" in product.harvest(f"{site.url()};ignore=p[", status=2).stderr


MONDAY = int(datetime(2027, 1, 4, 16, 49, 20, tzinfo=UTC).timestamp() * 1000)
TUESDAY = MONDAY + (24 * 60 + 7) * 60_000


@pytest.mark.parametrize(
    ("old", "new", "is_edit"),
    [
        ("Page: 44ms Template: 3ms", "Page: 112ms Template: 1ms", False),
        ("Generated in 0.031 seconds.", "Generated in 0.2 seconds.", False),
        ("opened 4 minutes ago by ann", "opened an hour ago by ann", False),
        ("Edited just now", "Edited yesterday", False),
        ("5 days ago", "1 week, 2 days ago", False),
        ("vor 3 Minuten", "vor einer Stunde", False),
        ("Lamps (Read 5 times)", "Lamps (Read 9 times)", False),
        ("Won 5 times", "Won 6 times", True),
        ("1,204 views", "1,377 views", False),
        ("It is 5:49 PM", "It is 5:56 PM", False),
        ("Mon, 4 Jan 2027 16:49:19", "Tue, 5 Jan 2027 16:56:20", False),
        ("2027-01-04T16:49:20Z", "2027-01-05T16:56:20Z", False),
        ("The fee is 25, set 4 minutes ago", "The fee is 26, set 9 minutes ago", True),
        ("Baking\t20 minutes", "Baking\t25 minutes", True),
        ("Opens at 9:00", "Opens at 9:30", True),
        ("Due on 4 Jan 2027", "Due on 6 Jan 2027", True),
        ("The timeout is 30 seconds", "The timeout is 60 seconds", True),
        ("Record: 1:02:03", "Record: 1:01:59", True),
        ("Takes 3 days", "Takes 5 days", True),
        ("Page 2", "Page 3", True),
        ("Sea views: €120", "Sea views: €130", True),
        (*(f"The old bridge was built {n} years ago by the town." for n in (40, 90)), True),
    ],
)
def test_time_alone_is_no_edit(old, new, is_edit):
    before, after = read_line(old), read_line(new)
    assert before.shape == after.shape
    assert bool(unexplained(before, after, (MONDAY, TUESDAY))) == is_edit


@pytest.mark.parametrize("most", [3000, 2])
def test_edits_turn_the_old_text_into_the_new(most, monkeypatch):
    monkeypatch.setattr(edits, "_MOST_ITEMS", most)
    chance = random.Random(1)
    words = ["a", "b", "c 1", "c 2", "d 3", "e", "f"]
    for _ in range(500):
        old, new = (chance.choices(words, k=chance.randrange(12)) for _ in range(2))
        made, found = list(old), list(edits.line_edits(old, new))
        for edit in reversed(found):
            assert list(edit.old) == old[edit.old_start : edit.old_start + len(edit.old)]
            assert edit.old != edit.new
            made[edit.old_start : edit.old_start + len(edit.old)] = edit.new
        assert made == new
        marked = edits.marked_lines(edits.unified_diff(old, new, found))
        signed = Counter((sign, "".join(text for text, _ in parts)) for sign, parts in marked)
        assert all(new.count(w) - old.count(w) == signed["+", w] - signed["-", w] for w in words)


def test_the_diff_is_a_unified_one_and_its_words_are_marked():
    old = ["a", "b", "Costs 1,250.50 a day", "c", "d", "e", "f", "東京都の橋"]
    new = ["b", "Costs 1,350.50 a day", "c", "d", "e", "x", "f", "東京都の駅"]
    diff = edits.unified_diff(old, new, list(edits.line_edits(old, new)))
    assert diff.splitlines() == list(difflib_diff(old, new, n=1, lineterm=""))[2:]
    assert ("+", [("Costs ", False), ("1,350.50", True), (" a day", False)]) in edits.marked_lines(
        diff
    )
    assert edits.changed_words(diff)[-1] == "東京都の[-橋-]{+駅+}"

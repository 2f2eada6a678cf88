"""`theme repair` brings back a list's records after seeded redesigns."""

import json
import random
from string import ascii_lowercase

import pytest

from marshal_crawl.themes.repair import apply_repair, propose_repair
from tests.support.site import Reply, html

THEME = """# Our jobs
start = ["{url}"]
each = "li.job"  # one card
key = ["link"]
next_page = "a.next::attr(href)"

[fields]
title = {{ css = "h2", required = true }}
link = {{ css = "h2 a", type = "url" }}
firm = ".firm"
town = ".town"
pay = {{ css = ".pay", type = "number", decimal = "." }}
day = {{ css = ".day", type = "date" }}
tags = {{ css = ".tag", many = true }}

[[clues]]
theme = "job"
css = "li.job h2 a::attr(href)"
"""
DETAIL = '[fields]\ntitle = { css = "h1.name", required = true }\ntown = "p.town"\npay = "b"\n'
WORDS = ["Baker", "Clerk", "Diver", "Editor", "Farmer", "Guard", "Host", "Joiner"]


def job(n):
    return {
        "title": f"{WORDS[n % 8]} {n % 12}",
        "link": f"/job/{n}",
        "firm": f"{WORDS[n % 5]} & Sons",
        "town": None if n % 4 == 1 else ["Leeds", "York", "Hull"][n % 3],
        "pay": 1200 + 37 * n,
        "day": f"2025-03-{n + 1:02}",
        "tags": ["night", "remote", "part time"][: n % 4],
    }


class Jobs:
    """Twenty-four jobs on three pages. `design` is None for the first look, or a seed."""

    design = None
    first = 0

    def answer(self, request):
        if request.path.startswith("/job/"):
            return self.detail(job(int(request.path[5:])))
        page = int(request.path.partition("=")[2] or 1)
        jobs = [job(n) for n in range(self.first, 24)][(page - 1) * 8 : page * 8]
        following = f"/?p={page + 1}" if page * 8 < 24 - self.first else None
        return original(jobs, following) if self.design is None else self.design(jobs, following)

    def detail(self, each):
        if self.design is None:
            town = f"<p class=town>{each['town']}</p>" * bool(each["town"])
            return f"<h1 class=name>{each['title']}</h1>{town}<b>{each['pay']}</b>"
        town = f"<dt>Place<dd>{each['town']}" * bool(each["town"])
        return f"<b>Jobs</b><h2>{each['title']}</h2><dl>{town}<dt>Pay<dd>{each['pay']}</dl>"


def original(jobs, following):
    cards = "".join(
        f"<li class=job><h2><a href={j['link']}>{j['title']}</a></h2><p class=firm>{j['firm']}</p>"
        + f"<p class=town>{j['town']}</p>" * bool(j["town"])
        + f"<p class=pay>£{j['pay']:,}</p><p class=day>{j['day']}</p>"
        + "".join(f"<i class=tag>{tag}</i>" for tag in j["tags"])
        for j in jobs
    )
    return f"<ul>{cards}</ul>" + f"<a class=next href={following}>Next</a>" * bool(following)


def seeded(seed):
    """Return a design with other classes, tags, nesting and order, and with things that mislead."""
    chance = random.Random(seed)

    def element(tags, named=1.0, wrapped=0.4):
        tag, name = chance.choice(tags.split()), "".join(chance.choices(ascii_lowercase, k=6))
        text = f"<{tag}{f' class={name}' * (chance.random() < named)}>{{}}</{tag}>"
        return element("div", 0.5, 0.2).format(text) if chance.random() < wrapped else text

    parts = {name: element("p div span em", 0.6) for name in ("firm", "pay", "day")}
    parts |= {"title": element("h3 h4 div strong", 0.6), "town": element("p div span")}
    tag, card = element("span b", wrapped=0), element("article div section", 0.7)
    order = chance.sample([*parts, "tags"], 6)
    whole, is_grid, is_reversed = element("div main"), chance.random() < 0.3, chance.random() < 0.3
    date = chance.choice(["{}-{}-{}", "{2}.{1}.{0}", "{2} March {0}"])

    def shown(j, name):
        if name == "tags":
            return "<div>" + " ".join(map(tag.format, j["tags"])) + "</div>"
        text = {
            "title": f"<a href={j['link']}>{j['title']}</a>",
            "pay": f"£{j['pay']:,}.00",
            "day": date.format(*j["day"].split("-")),
        }.get(name, j[name])
        return parts[name].format(text) if text else ""

    def design(jobs, following):
        cards = [card.format(" ".join(shown(j, name) for name in order)) for j in jobs]
        cards = cards[::-1] if is_reversed else cards
        if is_grid:
            cards = [f"<div class=row>{''.join(cards[n : n + 3])}</div>" for n in (0, 3, 6)]
        popular = "".join(f"<li><a href={j['link']}>{j['title']}</a>" for j in jobs[:3])
        pager = "".join(f"<a href=/?p={n}>{n}</a>" for n in (1, 2, 3))
        pager += f"<a href={following}>Next page</a>" * bool(following)
        return (
            f"<nav><ul><li><a href=/>Home</a></ul></nav><aside><h2>Popular</h2><ul>{popular}</ul>"
            f"</aside>{whole.format(''.join(cards))}<div class=pages>{pager}</div>"
        )

    return design


def as_table(jobs, following):
    rows = "".join(
        f"<tr><td>{j['day']}<td>{j['town'] or ''}<td><a href={j['link']}>{j['title']}</a>"
        f"<td>at {j['firm']}<td>{j['pay']}<td>{''.join(f'<u>{t}</u>' for t in j['tags'])}"
        for j in jobs
    )
    head = "<tr><th>Day<th>Town<th>Job<th>Firm<th>Pay<th>Tags"
    return f"<table>{head}{rows}</table>" + f"<a rel=next href={following}>»</a>" * bool(following)


def as_json(jobs, following):
    return Reply(json.dumps({"hits": jobs, "more": following}), type="application/json")


@pytest.fixture
def jobs(serve, themes):
    jobs = Jobs()
    jobs.site = serve({"*": jobs.answer})
    themes.write("jobs", THEME.format(url=jobs.site.url()))
    themes.write("job", DETAIL)
    themes.crawl("jobs")
    return jobs


def repaired(themes, name):
    repair = propose_repair(themes.db, themes.folder, name)
    assert (repair.lost, repair.replayed.is_applied) == ([], False)
    assert apply_repair(themes.db, themes.folder, name, repair).is_applied
    return repair


@pytest.mark.parametrize("design", [*range(8), "table", "json"])
def test_a_redesigned_list_gives_the_same_records(jobs, themes, design):
    before = themes.records("jobs")
    jobs.design = {"table": as_table, "json": as_json}.get(design) or seeded(design)
    assert not themes.again("jobs").has_output
    repair = repaired(themes, "jobs")
    assert (list(repair.replayed.changes), themes.records("jobs")) == ([], before)
    outcome = themes.again("jobs")
    assert (outcome.state, outcome.pages) == ("done", 3)
    assert (outcome.new, outcome.changed, outcome.gone, outcome.clues) == (0, 0, 0, 0)
    assert themes.records("jobs") == before


def test_a_redesign_of_detail_pages(jobs, themes):
    themes.crawl("job")
    before = themes.records("job")
    jobs.design = as_table
    themes.again("job")
    assert [edit.part for edit in repaired(themes, "job").edits] == ["title", "town", "pay"]
    assert themes.records("job") == before


def test_true_changes_stay_changes(jobs, themes):
    def design(shown, following):
        shown[2]["pay"] += 1
        return seeded(1)([job(30), *shown[1:]] if following == "/?p=2" else shown, following)

    jobs.design = design
    themes.again("jobs")
    changes = repaired(themes, "jobs").replayed.changes
    assert sorted(change["change"] for change in changes) == ["changed", "new"]


def test_the_command_shows_then_writes_and_never_guesses(jobs, themes, product):
    path = themes.folder / "jobs.toml"
    text, before = path.read_text(), themes.records("jobs")
    jobs.design = lambda shown, more: as_table([j | {"firm": "?"} for j in shown], more)
    assert "theme repair jobs" in themes.again("jobs").message
    assert '"li.job"' in product.run("theme", "repair", "jobs", status=1).stderr
    assert path.read_text() == text
    assert "firm" in product.run("theme", "repair", "jobs", "--write", status=1).stderr
    assert themes.records("jobs") == before
    jobs.design = as_table
    themes.again("jobs")
    result = product.run("theme", "repair", "jobs", "--write")
    assert (result.rows, themes.records("jobs")) == ([], before)
    assert path.read_text().startswith("# Our jobs") and "# one card" in path.read_text()


def with_latest(html):
    """Add the box that a blog has on every page: the first records, by title alone."""
    links = "".join(f"<li><a href=/job/{n}>{job(n)['title']}</a>" for n in range(5))
    return f"<main>{html}</main><aside><ul class=latest>{links}</ul></aside>"


@pytest.mark.parametrize(
    ("old", "new", "parts"),
    [
        ("class=firm", "class=employer", ["firm"]),
        ("class=job", "class=card", ["each", "clues for job"]),
    ],
)
def test_a_box_of_teasers_is_not_taken_for_records(jobs, themes, old, new, parts):
    jobs.design = lambda *page: with_latest(original(*page))
    themes.again("jobs")
    jobs.design = lambda *page: with_latest(original(*page).replace(old, new))
    themes.again("jobs")
    repair = repaired(themes, "jobs")
    assert ([edit.part for edit in repair.edits], list(repair.replayed.changes)) == (parts, [])
    assert "," not in repair.edits[0].new


def test_a_field_that_works_does_not_move_to_the_old_price(jobs, themes):
    def design(*page):
        html = original(*page).replace("class=firm", "class=employer")
        return html.replace("<p class=pay>£1,237", "<p>£1,237<p class=pay>£999")

    jobs.design = design
    themes.again("jobs")
    repair = repaired(themes, "jobs")
    assert [edit.part for edit in repair.edits] == ["firm"]
    assert [c["fields"] for c in repair.replayed.changes] == [{"pay": {"old": 1237, "new": 999}}]


def test_changes_in_doubt_are_named_and_need_force(jobs, themes, product):
    def design(shown, following):
        shown[0]["town"] = None
        return as_table([*shown, job(30) | {"firm": "", "day": ""}], following)

    path = themes.folder / "jobs.toml"
    text, before = path.read_text(), themes.records("jobs")
    jobs.design = design
    themes.again("jobs")
    said = product.run("theme", "repair", "jobs", "--write", status=1).stderr
    assert "would lose town" in said and "would be new, with no" in said
    assert (path.read_text(), themes.records("jobs")) == (text, before)
    assert len(product.run("theme", "repair", "jobs", "--write", "--force").rows) == 2


def test_a_theme_that_works_is_left_alone(jobs, themes):
    assert propose_repair(themes.db, themes.folder, "jobs").edits == []


@pytest.mark.both_stores
def test_a_large_replay_gives_a_record_on_two_pages_one_change(serve, themes, product):
    def page(n):
        # Each page begins with the last record of the one before.
        numbers = range(n * 1000, n * 1000 + 1001)
        items = "".join(f"<li><b>{k}</b><i>{'old ' * 90}</i><u>{k} on {n}</u>" for k in numbers)
        return html("List", body=items + f"<a href=/{n + 1}>Next</a>" * (n < 2))

    site = serve({f"/{n}": page(n) for n in range(3)})
    text = f'start = ["{site.url("/0")}"]\neach = "li"\nkey = ["id"]\nnext_page = "a::attr(href)"\n'
    text += '[fields]\nid = "b"\nkept = "i"\n'
    themes.write("it", text + 'note = "b"')
    themes.crawl("it")
    themes.write("it", text + 'note = "u"')
    changes = product.run("theme", "replay", "it").rows
    assert [int(change["record"]["id"]) for change in changes] == list(range(3001))
    assert changes[2000]["record"]["note"] == "2000 on 2"
    assert len(themes.records("it")) == 3001

"""Each parameter of the crawl step that acts in the browser, by its effect."""

import pytest

from marshal_crawl.browser.chromium import Chromium
from marshal_crawl.store.themes.clues import renew_clues
from tests.support.site import Reply, in_turn
from tests.support.themes import ITEM

ITEMS = 'each = "li"\n{}\n[fields]\nname = "b"\n'
MORE = """<ul><li><b>first</b></ul><button onclick="more()">More</button><script>
let page = 1;
async function more() {
    const answer = await fetch("/more/" + ++page);
    if (answer.ok) document.querySelector("ul").innerHTML += await answer.text();
    if (answer.ok && page == 4) document.querySelector("button").disabled = true;
}</script>"""


@pytest.fixture
def in_browser(themes, serve):
    """Runs steps, each a dict of parameters, with one Chromium. `look` reports on each."""

    def run(routes, theme, steps, look):
        site = serve(routes)
        themes.write("it", f'start = "{site.url()}"\n{theme}')

        async def main(network):
            seen = []
            for step in steps:
                renew_clues(themes.db, "it")
                site.requests.clear()
                outcome = await themes.prepare("it", network, **step).run()
                seen.append(look(site, outcome))
            return seen

        return themes.run(main)

    return run


def test_the_three_switches(themes, in_browser):
    page = """<img src=/a.png><video src=/a.mp4 autoplay></video><h1>plain</h1>
        <script>document.querySelector("h1").textContent = "scripted"</script>"""
    steps = [
        {},
        {"allow_javascript": False},
        {"allow_javascript": True},
        {"allow_javascript": True, "allow_image": False},
        {"allow_javascript": True, "allow_plugin": False},
    ]

    def look(site, _):
        return (*themes.values("it", "title"), site.count("/a.png") > 0, site.count("/a.mp4") > 0)

    assert in_browser({"/": page}, ITEM, steps, look) == [
        ("plain", False, False),
        ("plain", False, False),
        ("scripted", True, True),
        ("scripted", False, True),
        ("scripted", True, False),
    ]


def test_late_content_needs_the_browser_and_a_long_enough_lazy_cycle(in_browser):
    def after(milliseconds):
        return (
            f'<script>setTimeout(() => document.body.innerHTML = "<h1>x", {milliseconds})</script>'
        )

    routes = {"/": in_turn(after(0), after(30_000), after(700))}
    steps = [{"allow_javascript": False}, {"lazy_cycle": 0.1}, {"lazy_cycle": 60}]
    assert in_browser(routes, ITEM, steps, lambda _, outcome: outcome.pages) == [0, 0, 1]


def test_wait_onload(themes, in_browser):
    page = """<body onload='document.querySelector("h1").textContent = "loaded"'>
        <h1>early</h1><img src=/slow.png>"""
    routes = {"/": page, "/slow.png": in_turn(Reply(delay=0.5), Reply(delay=100))}
    steps = [{"allow_javascript": True, "wait_onload": wait} for wait in (True, False)]
    titles = in_browser(routes, ITEM, steps, lambda *_: themes.values("it", "title"))
    assert titles == [["loaded"], ["early"]]


def test_scrolling(themes, in_browser):
    page = """<style>li { height: 1000px }</style><ul><li><b>0</b></ul><script>let n = 0;
        onscroll = () => { document.querySelector("ul").innerHTML += `<li><b>${++n}</b>`;
            fetch("/scrolled") }</script>"""
    steps = [
        {"allow_javascript": True},
        {"scroll_more_pages": 3, "scroll_window_ratio": 2.5},
    ]

    def look(site, _):
        times = [request.time for request in site.requests if request.path == "/scrolled"]
        return len(themes.records("it")), times

    (unscrolled, _), (scrolled, times) = in_browser({"/": page}, ITEMS.format(""), steps, look)
    assert (unscrolled, scrolled) == (1, 4)
    assert times[-1] - times[0] > 0.4


def test_paging_by_click(themes, in_browser):
    def item(request):
        return f"<li><b>{request.path}</b>"

    routes = {"/": MORE, "*": item, "/more/3": in_turn(Reply(status=500), item)}
    steps = [
        {"depth": 2},
        {"dup_ratio": 80, "lazy_cycle": 0.3, "resume_page_load": False},
        {"dup_ratio": 80},
        {"dup_ratio": 80},
    ]
    theme = ITEMS.format("""next_click = 'button:contains("More")' """)
    seen = in_browser(routes, theme, steps, lambda _, outcome: (outcome.state, outcome.pages))
    assert seen == [("done", 2), ("incomplete", 2), ("done", 4), ("done", 1)]
    assert themes.values("it", "name") == ["first", "/more/2", "/more/3", "/more/4"]


def test_pages_named_by_their_fragment(themes, in_browser):
    page = """<h1>home</h1><a href="#/a"></a><a href="#/b"></a><a href="#top"></a><script>
        document.querySelector("h1").textContent = location.hash</script>"""
    in_browser({"/": page}, f'{ITEM}[[clues]]\ntheme = "it"\ncss = "a"', [{}], lambda *_: None)
    assert sorted(themes.values("it", "title")) == ["#/a", "#/b", "home"]


def test_a_theme_over_many_sites_keeps_few_of_them_open(themes, serve):
    themes.write("it", f'options = "max_concurrent_connections=1"\n{ITEM}')
    open_contexts = []

    async def main(network):
        browser = (await network.companion(Chromium).running()).browser

        def page(_request):
            open_contexts.append(len(browser.contexts))
            return "<h1>x</h1>"

        themes.add("it", *(serve({"/": page}).url() for _ in range(8)))
        return await themes.prepare("it", network, allow_javascript=True).run()

    assert themes.run(main).pages == 8
    assert max(open_contexts) == 5

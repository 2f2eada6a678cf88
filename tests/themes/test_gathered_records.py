"""Records that no single look at the DOM shows: in recycling lists, and in shadow trees."""

import json

ROWS = """<style>body {margin: 0} li {height: 50px} ul {margin: 0}</style>%s<script>
const row = (n) => `<li class=row><a href="/item/${n}">Item ${n}</a>
  <i>${location.pathname}</i> <b>${n * 3} EUR</b></li>`;
const ten = (first) => Array.from({length: 10}, (_, n) => row(first + n)).join("");
const firstAt = (top) => Math.min(Math.floor(top / 50), 50);
%s</script>"""
PANE = """<div id=pane style="height: 500px; overflow: auto">
<div id=room style="height: 3000px; box-sizing: border-box; position: relative"><ul id=list></ul>"""
REDRAWN = "room.style.paddingTop = `${firstAt(pane.scrollTop) * 50}px`;"
LISTS = {
    "/redrawn": ROWS
    % (
        PANE,
        f"""(pane.onscroll = () => {{ {REDRAWN}
        room.innerHTML = `<ul>${{ten(firstAt(pane.scrollTop))}}</ul>` }})()""",
    ),
    "/late": ROWS
    % (
        PANE,
        f"""const draw = () => {{ {REDRAWN} list.innerHTML = ten(firstAt(pane.scrollTop)) }};
        let timer; pane.onscroll = () => {{ clearTimeout(timer); timer = setTimeout(draw, 80) }};
        draw()""",
    ),
    "/pooled": ROWS
    % (
        PANE,
        """list.innerHTML = ten(0);
        (pane.onscroll = () => { for (let n = firstAt(pane.scrollTop), i = 0; i < 10; i++, n++) {
          const li = list.children[n % 10];
          li.style = `position: absolute; top: ${n * 50}px`;
          li.firstChild.href = `/item/${n}`;
          li.firstChild.firstChild.data = `Item ${n}`;
          li.lastChild.firstChild.data = `${n * 3} EUR`;
        }})()""",
    ),
    "/fixed": ROWS
    % (
        '<ul id=list style="position: fixed"></ul><div style="height: 3300px"></div>',
        "(onscroll = () => list.innerHTML = ten(firstAt(scrollY)))()",
    ),
    "/trimmed": ROWS
    % (
        "<style>li {height: 100px}</style><ul id=list></ul><p id=foot>Loading",
        """let n = 0; new IntersectionObserver(([seen]) => {
          if (!seen.isIntersecting || n == 60) return;
          list.insertAdjacentHTML("beforeend", ten(n)); n += 10;
          while (list.children.length > 20) list.firstChild.remove();
        }).observe(foot)""",
    ),
    # This one recycles nothing, though every row changes.
    "/ticking": ROWS
    % (
        "<div>Banner</div><h1>All</h1><ul id=list></ul><p>End",
        """list.innerHTML = [0, 10, 20, 30, 40, 50].map(ten).join("");
        onscroll = () => { document.querySelector("div")?.remove();
          for (const price of list.querySelectorAll("b")) price.textContent = scrollY }""",
    ),
}
NAMES = [f"Item {n}" for n in range(60)]


def test_a_theme_gets_every_row_of_a_recycling_list_and_so_does_its_replay(serve, themes, product):
    site = serve(LISTS)
    start = f"start = {json.dumps([site.url(path) for path in LISTS])}\n"
    themes.write("it", start + 'each = "li"\n[fields]\nname = "a"\nlist = "i"\n')
    themes.crawl("it", scroll_more_pages=20, scroll_window_ratio=50, lazy_cycle=0.5)
    for path in LISTS:
        assert [each["name"] for each in themes.records("it") if each["list"] == path] == NAMES
    site.requests.clear()
    themes.write("it", start + 'each = "li"\n[fields]\nname = "a"\nlist = "i"\nprice = "b"\n')
    product.run("theme", "replay", "it", "--force")
    prices = [each["price"] for each in themes.records("it") if each["list"] == "/pooled"]
    assert prices == [f"{n * 3} EUR" for n in range(60)]
    assert len(themes.records("it")) == 60 * len(LISTS) and not site.requests


def test_scrape_and_a_harvest_get_every_row_of_a_recycling_list(serve, product):
    site = serve({"/": LISTS["/redrawn"]})
    rows = product.run("scrape", site.url(), "-o", "-").rows
    assert [value for row in rows for value in row.values() if value in NAMES] == NAMES
    product.harvest(site.url(";javascript=true;maxdepth=1;tables=Page-AHref"))
    assert [row["Href"] for row in product.export("Page-AHref")] == [
        f"/item/{n}" for n in range(60)
    ]


CARDS = """<x-card><span slot=name>Kettle</span><i>K1</i></x-card>
<x-card><span slot=name>Pan &amp; lid</span><i>P2</i></x-card><x-card></x-card><script>
customElements.define("x-price", class extends HTMLElement { connectedCallback() {
  this.attachShadow({mode: "open"}).innerHTML = "<b><slot></slot> EUR</b>" }});
document.querySelectorAll("x-card").forEach((card, n) => card.attachShadow({mode: "open"})
  .innerHTML = `<h2><slot name=name>Unnamed</slot></h2><x-price>${n + 5}</x-price>`)</script>"""


def test_one_record_has_what_is_outside_a_shadow_tree_and_inside(serve, themes):
    site = serve({"/": CARDS})
    fields = '[fields]\nname = "h2"\nprice = "x-price b"\ncode = "i"\n'
    themes.write("it", f'start = "{site.url()}"\neach = "x-card"\n{fields}')
    themes.crawl("it", allow_javascript=True)
    assert [(each["name"], each["price"], each["code"]) for each in themes.records("it")] == [
        ("Kettle", "5 EUR", "K1"),
        ("Pan & lid", "6 EUR", "P2"),
        ("Unnamed", "7 EUR", None),
    ]

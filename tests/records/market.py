"""A board of offers that a test edits, with a theme for its list and one for its pages."""

from hashlib import sha256
from html import escape

from tests.support.site import Reply

LIST = """
start = ["{url}"]
each = "li"
empty = "p.none"
key = ["link"]
next_page = "a.next::attr(href)"
[fields]
title = {{ css = "a", required = true }}
link = {{ css = "a::attr(href)", type = "url" }}
price = {{ css = "b", type = "number" }}
views = {{ css = "i", watch = false }}
[[clues]]
theme = "offer"
css = "li a::attr(href)"
"""
OFFER = """[fields]
title = { css = "h1", required = true }
price = { css = "b", type = "number" }
"""
PER_PAGE = 4


def without_prices(html):
    return html.replace("b>", "u>")


class Market:
    def __init__(self, serve, product):
        self.product = product
        self.offers = {n: [f"Offer {n}", 100 + n] for n in range(1, 11)}
        self.views = 0
        # Rewrites each page, as a redesign does.
        self.design = str
        self.bodies_sent = 0
        self.site = serve({"*": self.answer})
        (product.folder / "themes").mkdir()
        self.write("list", LIST.format(url=self.site.url("/list")))
        self.write("offer", OFFER)

    def write(self, theme, text):
        (self.product.folder / "themes" / f"{theme}.toml").write_text(text, encoding="utf-8")

    def edit(self, theme, old, new):
        text = (self.product.folder / "themes" / f"{theme}.toml").read_text(encoding="utf-8")
        assert old in text
        self.write(theme, text.replace(old, new))

    def answer(self, request):
        if (html := self._html(request.path)) is None:
            return Reply("Gone", 404)
        html = self.design(html)
        etag = f'"{sha256(html.encode()).hexdigest()}"'
        if request.headers["If-None-Match"] == etag:
            return Reply(status=304)
        self.bodies_sent += 1
        return Reply(html, headers={"ETag": etag}, type="text/html; charset=utf-8")

    def _html(self, path):
        if path.startswith("/offer/"):
            offer = self.offers.get(int(path.removeprefix("/offer/")))
            return offer and f"<h1>{escape(offer[0])}</h1><b>{offer[1]}</b>"
        page = int(path.partition("=")[2] or 1)
        offers = sorted(self.offers.items(), reverse=True)
        items = "".join(
            f'<li><a href="/offer/{n}">{escape(title)}</a><b>{price}</b><i>{self.views}</i>'
            for n, (title, price) in offers[(page - 1) * PER_PAGE : page * PER_PAGE]
        )
        has_more = page * PER_PAGE < len(offers)
        more = f'<a class="next" href="/list?page={page + 1}">' if has_more else ""
        return f"<ul>{items}</ul>{more}" if items else '<p class="none">'

    def arguments(self, theme, *parameters):
        given = (f"theme={theme}", "resumePageLoad=false", *parameters)
        return ["theme", *(word for each in given for word in ("-a", each))]

    def crawl(self, theme, *parameters, status=0):
        return self.product.scrapy(*self.arguments(theme, "renew=true", *parameters), status=status)

    def start_crawl(self, theme, *parameters):
        arguments = self.arguments(theme, "renew=true", *parameters)
        return self.product.start("crawl", *arguments, module="scrapy")

    def schedule(self, parameters="", steps=""):
        steps = steps or "".join(
            f'<step name="crawl"><theme>{theme}</theme><renew>true</renew></step>'
            for theme in ("list", "offer")
        )
        (self.product.folder / "crontab.xml").write_text(
            f'<crontab><thread name="market"><parameter>{parameters}</parameter>'
            f"{steps}</thread></crontab>"
        )

    def round(self, status=0):
        return self.product.run("schedule", "--once", status=status)

    def changes(self, theme, *flags):
        return self.product.run("changes", "--theme", theme, *flags).rows

    def summary(self, theme, *flags):
        return sorted((c["change"], c["record"]["title"]) for c in self.changes(theme, *flags))

    def records(self, theme):
        return self.product.run("export", "--theme", theme, "-o", "-").rows

    def prices(self, theme):
        return {row["title"]: row["price"] for row in self.records(theme)}

    def true_prices(self):
        return dict(self.offers.values())

    def count(self, rows):
        return self.product.sql(f"SELECT count(*) AS n FROM {rows}")[0]["n"]

"""A store with something of everything, made by the product's own commands."""

import re
from contextlib import ExitStack
from functools import cached_property
from html import unescape
from urllib.parse import urlencode

from marshal_crawl.demo.pages import pages
from tests.support.site import Reply, Site, html
from tests.support.web import deploy

HOSTILE = "<script>document.title='ran'</script><img src=x onerror=alert(1)>"
ESCAPED = HOSTILE.replace("<", "&lt;")
SVG = '<svg xmlns="http://www.w3.org/2000/svg"><script>alert(1)</script></svg>'
# Every page that needs credentials has this word, and so have their URLs and their theme's name.
SECRET = "marzipan"
PROJECT = """start = ["{url}projects"]
each = "li.project"
key = ["link"]
next_page = "a.next::attr(href)"
[fields]
title = {{ css = "h2", required = true }}
budget = {{ css = "b", type = "number", decimal = "." }}
link = {{ css = "a::attr(href)", type = "url" }}
"""
PRIVATE = """start = ["{url}marzipan", "{url}marzipan-lost"]
options = "username=ann;password=pw"
[fields]
title = {{ css = "h1", required = true }}
"""
DETAIL = """start = ["{url}projects/1", "{url}projects/2", "{url}projects/3"]
[fields]
title = "h1"
budget = ".budget"
"""
CRONTAB = """<crontab>
<thread name="projects"><parameter><period>3600</period></parameter>
  <step name="renewClue"><theme>project</theme></step>
  <step name="crawl"><theme>project</theme></step>
  <step name="indexHarvest"><theme>project</theme></step>
  <step name="harvest"><connection>{url};tables=all;retries=0</connection></step>
  <step name="renewClue"><theme>detail</theme></step>
  <step name="crawl"><theme>detail</theme></step>
</thread>
<thread name="members"><parameter><period>3600</period></parameter>
  <step name="renewClue"><theme>marzipan</theme></step>
  <step name="crawl"><theme>marzipan</theme></step>
  <step name="indexHarvest"><theme>marzipan</theme></step>
  <step name="harvest">
    <connection>{url}marzipan;username=ann;password=pw;tables=all</connection>
  </step>
  <step name="harvest"><connection>{url}marzipan-lost;username=ann;password=pw</connection></step>
</thread>
</crontab>"""


class Scene:
    def __init__(self, product, site):
        self.product, self.site = product, site
        self._servers = ExitStack()
        # It has no password, so that guests may read.
        self.server = deploy(self._servers, product, env={})

    @cached_property
    def with_password(self):
        return deploy(self._servers, self.product)

    def get(self, path, headers=None, status=200, **parameters):
        query = f"?{urlencode(parameters, doseq=True)}" if parameters else ""
        server = self.with_password if "Authorization" in (headers or {}) else self.server
        response = server.get(f"/{path}{query}", {"Accept": "text/html", **(headers or {})})
        assert response.status == status, (path, response.body)
        return response

    def run_ids(self, path):
        sql = "SELECT id FROM run WHERE url = ? ORDER BY id"
        return [row["id"] for row in self.product.sql(sql, self.site.url(path))]

    def close(self):
        self.site.close()
        try:
            self._servers.close()
        finally:
            self.product.close()


def own_links(body):
    found = map(unescape, re.findall(r'(?:href|src)="([^"]*)"', body.decode()))
    return [each.partition("#")[0] for each in found if not each.startswith(("http", "#"))]


def build(product):
    routes = pages() | {
        "/robots.txt": Reply("User-agent: *\nDisallow: /private/", type="text/plain"),
        "/logo.svg": Reply(SVG, type="image/svg+xml"),
        "/hostile": html(ESCAPED, "javascript:alert(1)", "/missing", "/dead", body=HOSTILE),
        "/dead": None,
        "/many": html("Many", *(f"/about#{n}" for n in range(120))),
        "/marzipan": html("marzipan", "/marzipan-lost", body='<h1>1</h1><img src="/marzipan.png">'),
        "/marzipan.png": Reply("marzipan", type="image/png"),
    }
    routes["/"] += '<a href="/hostile">x</a><a href="/many">x</a><a href="/old">x</a>'
    routes["/old"] = html("Old")
    site = Site(routes)
    (product.folder / "themes").mkdir()
    files = {
        "themes/project.toml": PROJECT,
        "themes/marzipan.toml": PRIVATE,
        "themes/detail.toml": DETAIL,
        "crontab.xml": CRONTAB,
    }
    for name, text in files.items():
        (product.folder / name).write_text(text.format(url=site.url()), encoding="utf-8")
    product.run("schedule", "--once", status=None)
    routes["/projects"] = routes["/projects"].replace("15,000.00", "16,500.00")
    routes["/hostile"] += f"<p>{ESCAPED}</p>"
    del routes["/old"]
    # Two redesigns, so that a round of `detail` and one of the private theme are held.
    for path in ("/projects/1", "/projects/2", "/projects/3"):
        routes[path] = routes[path].replace('"budget"', '"price"')
    routes["/marzipan"] = html("marzipan")
    product.run("schedule", "--once", status=None)
    return Scene(product, site)

import hashlib

from tests.support.site import Reply, html

APP = """<title>Loading</title><body><script>
fetch("/data", {method: "POST", body: "ask"}).then((answer) => answer.json()).then((data) => {
  document.title = data.title;
  document.body.innerHTML = `<a href="${data.link}">Höher</a><img src=/i.png loading=lazy>`;
});</script>"""


def test_tables_come_from_the_rendered_page_and_http_columns_from_the_server(serve, product):
    data = Reply('{"title": "Built", "link": "/next"}', type="application/json", delay=0.6)
    site = serve({"/": APP, "/data": data, "/next": html("Next")})
    first, second = product.harvest(site.url(";javascript=true;tables=all")).rows
    assert (first["Title"], second["TitlePath"]) == ("Built", "Built/Next")
    assert (first["Content"], first["MD5"]) == (APP, hashlib.md5(APP.encode()).hexdigest())
    (anchor,) = product.export("Page-AHref")
    assert anchor["Raw"] == '<a href="/next">Höher</a>'
    assert product.export("Page-Image")[0]["Raw"] == '<img src="/i.png" loading="lazy">'
    assert site.count("/") == 1


def test_scrapy_renders_a_child_table(serve, product):
    site = serve({"/": "<body><script>document.write('<a href=/x>Written</a>')</script>"})
    arguments = ["-a", f"url={site.url()}", "-a", "javascript=true", "-o", "-:jsonl"]
    assert [row["Href"] for row in product.scrapy("page-ahref", *arguments).rows] == ["/x"]


def test_without_chromium_a_plain_harvest_works_and_a_capture_says_what_to_run(serve, product):
    site = serve({"/": APP})
    bare = {"PATH": "", "PYTHONPROFILEIMPORTTIME": "1"}
    plain = product.harvest(site.url(), env=bare)
    assert plain.rows[0]["Title"] == "Loading"
    assert "marshal_crawl.model" in plain.stderr
    assert not any(name in plain.stderr for name in ("playwright", "pikepdf", "PIL"))
    capture = product.harvest(site.url(), "--columns", "Image", env={"PATH": ""}, status=1)
    assert "apt-get install chromium" in capture.stderr

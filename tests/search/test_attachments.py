from tests.schedule.board import step, thread, write, write_crontab
from tests.support.site import Reply
from tests.support.web import ACCOUNT, PASSWORD, WebServer


def test_a_server_knows_an_attachment_by_its_url(product, elsewhere, serve):
    site = serve({"/": '<h1>Bridge</h1><a href="/a.txt">', "/a.txt": Reply("girders")})
    theme = f'start = "{site.url()}"\n[fields]\ntitle = "h1"\nplan = {{ css = "a", type = "file" }}'
    write(product.folder / "themes/it.toml", theme)
    server = WebServer(elsewhere)
    to = {"theme": "it", "sliceSearchLoc": server.url, "account": ACCOUNT, "password": PASSWORD}
    sending = (step(name, **to) for name in ("uploadResult", "indexHarvest"))
    write_crontab(product, thread("t", step("crawl", theme="it"), *sending))
    product.run("schedule", "--once")
    [hit] = server.search("bridge")["hits"]
    assert hit["fields"] == {"title": "Bridge", "plan": site.url("/a.txt")}
    assert server.search("girders")["total"] == 0

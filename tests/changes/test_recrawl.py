from tests.changes.sites import changes, validated
from tests.support.site import Reply, html


def test_a_change_below_a_start_page_that_answers_304_is_found(serve, product):
    pages = {"/": html("Home", "/a", "/moved"), "/a": html("A", "/b"), "/b": html("B", body="one")}
    site = serve(validated(pages | {"/target": html("Target")}))
    site.routes["/moved"] = Reply(status=301, headers={"Location": "/target"})
    first = product.harvest(site.url())
    assert set(changes(product, site).values()) == {"new"}

    site.routes |= validated({"/b": html("B", "/a", body="<p>two")})
    site.requests.clear()
    second = product.harvest(site.url()).by_path()
    assert [each.path for each in site.requests if getattr(each, "was_sent", False)] == ["/b"]
    times = {"LoadTime": 0, "FetchedAt": 0}
    for path in ("/", "/a", "/moved"):
        assert second[path] | times == first.by_path()[path] | times
    [change] = product.run("changes", "--site", site.url()).rows
    assert (change["change"], change["Url"]) == ("changed", site.url("/b"))
    assert change["diff"].split("\n")[1:] == ["-one", "+/a", "+two"]
    assert change["links_added"] == [site.url("/a")]
    assert product.run("export", "Page", "--run", 1, "-o", "-").stdout == first.stdout

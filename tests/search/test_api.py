"""The search server's API, and what it refuses."""

from zipfile import ZIP_BZIP2

import pytest

from tests.search.files import item, result_file, results, zipped
from tests.support.web import basic


def send(server, theme, *items, query="", **head):
    response = server.post(f"/upload/{theme}{query}", results(theme, *items, **head))
    assert response.status == 200, response
    assert server.post(f"/index/{theme}").status == 202
    return response.json()


def texts(server, words, theme, headers=None):
    return sorted(
        hit["fields"]["text"] for hit in server.search(words, headers, theme=theme)["hits"]
    )


def test_the_higher_version_wins_and_sending_again_changes_nothing(server):
    first = item("a", text="red fox"), item("b", text="red hen"), item("c", text="red ant")
    assert send(server, "v", *first)["stored"] == 3
    assert send(server, "v", *first)["unchanged"] == 3
    assert texts(server, "red", "v") == ["red ant", "red fox", "red hen"]
    send(server, "v", item("a", 2, text="grey fox"), item("b", 2, gone=True, text="red hen"))
    send(server, "v", item("c", text="red ants"), date="2026-02-01T00:00:00+00:00")
    assert send(server, "v", *first)["outdated"] == 2
    assert texts(server, "red OR fox", "v") == ["grey fox", "red ants"]


def test_at_one_version_and_time_the_later_upload_wins(server):
    send(server, "tie", item("a", text="old owl"))
    assert send(server, "tie", item("a", text="new owl"))["stored"] == 1
    assert texts(server, "owl", "tie") == ["new owl"]
    assert server.get("/search?query=owl").status == 400


def test_a_hit(server):
    fields = "<item>A <b>bold</b> &lt;i&gt;move</item><tags><value>x</value></tags><none/>"
    send(server, "h", f'<item key="k" version="1">{fields}</item>', url="http://u:p@site.test/1")
    [hit] = server.search("bold")["hits"]
    assert hit == {
        "theme": "h",
        "url": "http://site.test/1",
        "fields": {"item": "A  bold  <i>move", "tags": ["x"], "none": None},
        "snippet": "A  bold  <i>move | x",
        "highlights": [[3, 7]],
    }


def test_a_theme_that_turns_private_is_hidden_at_once(server):
    send(server, "p", item("a", text="salary"))
    assert texts(server, "salary", "p") == ["salary"]
    assert server.post("/upload/p?private=1", zipped({})).status == 200
    send(server, "p", item("b", text="salary two"))
    assert server.search("salary")["total"] == server.search("text:salary", theme="p")["total"] == 0
    assert texts(server, "salary", "p", basic()) == ["salary", "salary two"]


GOOD = result_file("z", item("a", text="smuggled"))
ENTITY = '<!DOCTYPE extraction [<!ENTITY e "smuggled">]>' + GOOD.replace("smuggled", "&e;")


@pytest.mark.parametrize(
    ("name", "text", "status", "reason"),
    [
        ("../a.xml", GOOD, 400, "outside itself"),
        ("a/..\\..\\a.txt", GOOD, 400, "outside itself"),
        ("/a.xml", GOOD, 400, "outside itself"),
        ("C:a.xml", GOOD, 400, "outside itself"),
        ("b.txt", " " * 1_000_000, 413, "MARSHAL_LIMIT_UPLOAD_BYTES"),
        ("b.xml", GOOD[:-5], 400, "b.xml: It is not well-formed"),
        ("b.xml", "", 400, "b.xml: It is not well-formed"),
        ("b.xml", "<html/>", 400, "root element"),
        ("b.xml", ENTITY, 400, "DOCTYPE"),
        ("b.xml", result_file("other"), 400, "not 'z'"),
        ("b.xml", result_file("z", url="javascript:go()"), 400, "http or https"),
        ("b.xml", result_file("z", item("", text="x")), 400, "needs a key"),
        ("b.xml", result_file("z", item("b", "9" * 30)), 400, "version"),
        ("b.xml", result_file("z", "<record/>"), 400, "no others"),
        ("b.xml", result_file("z", "<Item/>", item("b")), 400, "no others"),
        ("b.xml", GOOD.replace("records>", "rows>"), 400, "belongs in extraction/records"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_nothing_of_a_bad_zip_is_stored(server, name, text, status, reason):
    response = server.post("/upload/z", zipped({"a.xml": GOOD, name: text}))
    assert (response.status, reason in response.json()["error"]) == (status, True), response
    assert server.post("/index/z").json() == {"theme": "z", "known": False}


def test_other_bad_requests(server):
    sound = zipped({"a.xml": GOOD})
    for body in (b"", b"PK", sound[:-9], sound[:50] + b"xxxx" + sound[54:], sound[30:]):
        assert server.post("/upload/z", body).status == 400
    assert server.post("/upload/z", zipped({"a.xml": GOOD}, ZIP_BZIP2)).status == 400
    assert server.post("/upload/z", None, {"Content-Length": "1000001"}).status == 413
    assert server.post("/upload/z?after=unheardof", sound).status == 409
    assert server.post("/upload/%2Fpages", zipped({})).status == 400
    for query in ("page=0", "page=x", "limit=1001", "q=" + "%C3%A9" * 2049):
        assert server.get(f"/search?{query}").status == 400
    assert server.search("é" * 2048)["total"] == server.search("smuggled")["total"] == 0


def test_files_as_people_save_and_zip_them(server):
    def saved(key, encoding):
        text = result_file("保存.x", item(key, text="Grüße")).replace("><", ">\r\n <")
        return f'<?xml version="1.0" encoding="{encoding.removesuffix("-sig")}"?>{text}'.encode(
            encoding
        )

    files = {"out/": "", "out/a.XML": saved("a", "utf-16"), "out/b.xml": saved("b", "utf-8-sig")}
    files |= {"__MACOSX/out/._b.xml": "\0", "out/files/feed.xml": "<rss/>", "out/.DS_Store": "\0"}
    assert server.post("/upload/%E4%BF%9D%E5%AD%98.x", zipped(files)).json()["stored"] == 2

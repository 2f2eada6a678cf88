from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from marshal_crawl.file_post.xhtml import to_xhtml
from tests.support.site import Reply

H, SVG = "{http://www.w3.org/1999/xhtml}", "{http://www.w3.org/2000/svg}"
JAPANESE = "注文を受け付けました。"


def tree(html, media_type="text/html"):
    """Both expat and libxml2 must accept it."""
    xhtml = b"".join(to_xhtml(html.encode(), "utf-8", media_type))
    etree.fromstring(xhtml)
    return ElementTree.fromstring(xhtml)


def text(element):
    return "".join(element.itertext())


def test_only_when_asked(serve, post):
    site = serve({"/": Reply("<P CLASS=a>x&nbsp;&amp y<br><input checked>")})
    assert post(site.url()).startswith(b"<P CLASS=a>")
    assert post(site.url(), xhtml=True).decode() == (
        '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE html>\n'
        '<html xmlns="http://www.w3.org/1999/xhtml"><head></head><body>'
        '<p class="a">x\xa0&amp; y<br /><input checked="" /></p></body></html>\n'
    )


@pytest.mark.parametrize(
    ("codec", "header", "meta"),
    [
        ("euc_jp", "; charset=EUC-JP", '<meta charset="Shift_JIS">'),
        ("cp932", "", '<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS">'),
        ("gbk", "", '<meta http-equiv="Content-Type" content="text/html; charset=GBK">'),
        ("gbk", "; charset=nonsense", "<meta charset=gbk>"),
        *((codec, "", "") for codec in ("iso2022_jp", "cp932", "euc_jp", "utf-8", "utf-16")),
    ],
)
def test_encoding_by_header_then_meta_then_detection(serve, post, codec, header, meta):
    site = serve({"/": Reply(f"{meta}<p>{JAPANESE}".encode(codec), type=f"text/html{header}")})
    root = ElementTree.fromstring(post(site.url(), xhtml=True))
    assert text(root) == JAPANESE
    for element in root.iter(f"{H}meta"):
        assert (element.get("charset") or element.get("content")).endswith("UTF-8")


def test_the_tree_is_a_browsers():
    root = tree("<table><td>a<td><b>b<i>c</b>d</table></html><p>after")
    assert [text(cell) for cell in root.findall(f".//{H}tbody/{H}tr/{H}td")] == ["a", "bcd"]
    assert text(root.find(f".//{H}p")) == "after"


def test_scripts_values_and_templates_keep_their_content():
    root = tree(
        "<script>a<b&&c]]>d</script><p title='\"<\n\t'>"
        "<template><b>one</b><template><i>two</i></template>three</template>four"
    )
    assert root.find(f".//{H}script").text == "a<b&&c]]>d"
    assert root.find(f".//{H}p").get("title") == '"<\n\t'
    assert text(root.find(f".//{H}p")) == "onetwothreefour"


def test_namespaces():
    root = tree("<svg viewbox=1><use xlink:href=#a /><foreignObject><p>x</p></foreignObject></svg>")
    svg = root.find(f".//{SVG}svg")
    assert svg.get("viewBox") == "1"
    assert svg[0].attrib == {"{http://www.w3.org/1999/xlink}href": "#a"}
    assert svg[1][0].tag == f"{H}p"


def test_names_that_xml_forbids():
    element = tree("<o:p @click=a :click=b 1x=c xmlns=d xml:lang=ja>t").find(f".//{H}o_p")
    assert list(element.attrib.values()) == ["a", "b", "c", "ja"]


def test_an_answer_that_is_xhtml_already():
    root = tree('<head><script src="a/b.js"/></head><p>x<br/></p>', "application/xhtml+xml")
    assert [child.tag for child in root.find(f"{H}body/{H}p")] == [f"{H}br"]


def test_any_depth():
    xhtml = b"".join(to_xhtml(b"<div>" * 5000 + b"deep", None))
    assert xhtml.count(b"</div>") == 5000
    assert b"deep" in xhtml


PARTS = [
    "<",
    ">",
    "</",
    "/>",
    "<!--",
    "-->",
    "--",
    "-",
    "<?",
    "<![CDATA[",
    "]]>",
    "&",
    "&#0;",
    "&#1;",
    "&#xD800;",
    "&#xFFFF;",
    "=",
    '"',
    "'",
    ":",
    "<p",
    "<a",
    "<br",
    "<svg",
    "<math",
    "<template>",
    "<table>",
    "<select>",
    "<script>",
    "<title>",
    "<frameset>",
    "<plaintext>",
    "<meta",
    "<xml:a",
    "<xmlns:a",
    "xmlns",
    "xmlns:a",
    "xml:id",
    "xlink:href",
    "a:b",
    "1",
    "·",
    "ー",
    "😀",
    "\x00",
    "\x01",
    "\ufffe",
]


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*PARTS, " ", " ", "\r", "\f"]) | st.text(max_size=3), max_size=30))
def test_anything_becomes_well_formed(parts):
    assert tree("".join(parts)).tag == f"{H}html"


def test_endless_nesting_is_refused(site, failing):
    site.routes["/deep"] = "<div>" * 100_000
    assert "NESTED_ELEMENTS" in str(failing(site.url("/deep"), "too_large", xhtml=True))

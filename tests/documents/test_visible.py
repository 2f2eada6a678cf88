import pytest
from hypothesis import given
from hypothesis import strategies as st

from marshal_crawl.extract.visible import visible_text


@pytest.mark.parametrize(
    ("html", "text"),
    [
        ("<title>T</title><h1>One</h1><p>Two\n  words</p>three", "One\nTwo words\nthree"),
        ("<p>un<b>broken</b>, <i> spaced </i> out", "unbroken, spaced out"),
        ("a<br>b<hr>c<div><div><p>d</div></div>e", "a\nb\nc\nd\ne"),
        ("a<script>x</script><style>y</style><noscript><p>z</p></noscript><!--w-->b", "ab"),
        ("<template><p>x</p></template><iframe>y</iframe><video><p>z</p></video>a", "a"),
        ("<table><tr><th> a <th> b <tr><td>1<td><td>3</table>", "a\tb\n1\t\t3"),
        ("x<pre>\n  if a:\n\n    <b>b</b><br>c\n</pre> y  z", "x\n  if a:\n\n    b\nc\ny z"),
        ("<p hidden>a<b hidden>b</b><p style='color:red; DISPLAY : none'>c<p style>d", "d"),
        ("<body style='display:none'><p hidden=until-found>a", "a"),
        ("<p>&lt;a&gt; &amp; caf&eacute;&nbsp;1<p>&nbsp;<p>日本　語", "<a> & café\xa01\n日本　語"),
        ("<svg><title>icon</title><text>a</text><text>b</text></svg>", "a b"),
        ("<ul><li>a<div>b<li>c</ul></body></html>after", "a\nb\nc\nafter"),
        ("a\0n&#0;t", "an\ufffdt"),
        ("<frameset><frame src=a></frameset>", ""),
        ("", ""),
        pytest.param("<div>" * 3000 + "in" + "</div>" * 3000 + "out", "in\nout", id="deep"),
    ],
)
def test_text(html, text):
    assert visible_text(html) == visible_text(html.encode()) == text


TAGS = ["p", "pre", "b", "table", "td", "br", "video", "div hidden", "svg", "select", "option"]
PIECES = [f"<{slash}{tag}>" for tag in TAGS for slash in ("", "/")] + ["word", " ", "\n"]


@given(st.lists(st.sampled_from(PIECES)))
def test_any_markup_gives_only_its_own_words(pieces):
    assert not visible_text("".join(pieces)).replace("word", "").strip()

"""Write any HTML as well-formed XHTML in UTF-8, with the tree that a browser would build."""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice

from frostwork import encoding
from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.extract.tree import is_too_deep
from marshal_crawl.file_post.errors import PostErrorCode, failed
from marshal_crawl.model.limits import limit_exceeded

_HTML = "http://www.w3.org/1999/xhtml"
_FOREIGN = {"svg": "http://www.w3.org/2000/svg", "math": "http://www.w3.org/1998/Math/MathML"}
_HOLDS_HTML = {"foreignObject", "desc", "title", "mi", "mo", "mn", "ms", "mtext"}
_VOID = {"area", "base", "br", "col", "embed", "hr", "img", "input", "link", "meta", "param"}
_VOID |= {"source", "track", "wbr", "basefont", "bgsound", "frame", "keygen"}
_PROLOGUE = '<?xml version="1.0" encoding="UTF-8"?>\n<!DOCTYPE html>\n'
_JIS_ESCAPE = re.compile(rb"\x1b(\$[@B]|\([IJ])")
_SELF_CLOSED = re.compile(r"""<([a-z][a-z0-9]*+)((?:\s(?:"[^"<]*"|'[^'<]*'|[^<>"'/])*+)?)/>""")
# The letters that every edition of XML allows in names: Latin-1, kana and common ideographs.
_LETTERS = "A-Za-z_\xc0-\xd6\xd8-\xf6\xf8-\xff\u3041-\u3094\u30a1-\u30fa\u4e00-\u9fa5"
_NOT_IN_NAMES = re.compile(f"^[^{_LETTERS}]|[^{_LETTERS}0-9.\u30fc-]")
_KEPT_PREFIXES = re.compile(r"xml:lang|xlink:[a-z]+")
_ILLEGAL = dict.fromkeys((*range(9), 11, *range(14, 32), 65534, 65535), "�") | {12: " "}
_TEXT = _ILLEGAL | str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;", "\r": "&#13;"})
_VALUE = _TEXT | str.maketrans({'"': "&quot;", "\n": "&#10;", "\t": "&#9;"})


def to_xhtml(data: bytes, charset: str | None, media_type: str = "") -> Iterator[bytes]:
    text = encoding.decode(data, _encoding_of(data, charset)).removeprefix("\ufeff")
    if media_type.endswith("xml"):
        # As HTML, a <script/> would swallow the rest of the page.
        text = _SELF_CLOSED.sub(
            lambda m: m[0] if m[1] in _VOID else f"<{m[1]}{m[2]}></{m[1]}>", text
        )
    # The parser's time grows with the square of the depth.
    if is_too_deep(text.encode()):
        message = limit_exceeded("nested_elements", "The answer's elements are nested too deeply")
        raise failed(PostErrorCode.TOO_LARGE, f"{message}.")
    pieces = _pieces(LexborHTMLParser(text).root)
    yield _PROLOGUE.encode()
    while batch := list(islice(pieces, 4096)):
        yield "".join(batch).encode()
    yield b"\n"


def _encoding_of(data: bytes, charset: str | None) -> str:
    is_declared = (charset and encoding.resolve_label(charset)) or encoding.declared_encoding(data)
    # JIS is seven-bit, so it would pass for UTF-8.
    if not is_declared and data.isascii() and _JIS_ESCAPE.search(data):
        return "ISO-2022-JP"
    # The URL is only a hint, which settles short texts in favour of Shift_JIS and EUC-JP.
    return encoding.detect_encoding(data, charset, url="http://example.jp/")


def _pieces(root: LexborNode | None) -> Iterator[str]:
    """Walk the tree without recursion, since pages may nest to any depth."""
    # Each open element: where to go on after it, its name, and the namespaces around it.
    opened: list[tuple[LexborNode | None, str, str, str]] = []
    node, declared, expected = root, "", _HTML
    while node is not None or opened:
        if node is None:
            node, name, declared, expected = opened.pop()
            yield f"</{name}>"
            continue
        if node.is_element_node:
            tag = node.tag or ""
            name, attributes = _name(tag), node.attributes
            space = _FOREIGN.get(tag, _HTML) if expected == _HTML else expected
            start = f"<{name}" if space == declared else f'<{name} xmlns="{space}"'
            start += _attributes(tag, attributes) if attributes else ""
            if space != _HTML or tag not in _VOID:
                yield start + ">"
                opened.append((node.next, name, declared, expected))
                holds_html = tag in _HOLDS_HTML or "html" in (attributes.get("encoding") or "")
                is_template = tag == "template" and space == _HTML
                node = _template_content(node) if is_template else node.first_child
                declared, expected = space, _HTML if holds_html else space
                continue
            yield start + " />"
        elif node.is_text_node:
            yield (node.text_content or "").translate(_TEXT)
        elif node.is_comment_node:
            comment = (node.html or "")[len("<!--") : -len("-->")].translate(_ILLEGAL)
            yield f"<!--{re.sub(r'-(?=-|$)', '- ', comment)}-->"
        node = node.next


def _template_content(template: LexborNode) -> LexborNode | None:
    fragments = template.template_fragments()
    return fragments[0].first_child if fragments else None


def _attributes(tag: str, given: dict[str, str | None]) -> str:
    kept: dict[str, str] = {}
    for name, value in given.items():
        if name.partition(":")[0] == "xmlns":
            continue
        if not _KEPT_PREFIXES.fullmatch(name):
            name = _name(name)
        elif name.startswith("xlink:"):
            kept["xmlns:xlink"] = "http://www.w3.org/1999/xlink"
        while name in kept:
            name += f"_{len(kept)}"
        kept[name] = value or ""
    if tag == "meta" and "charset" in kept:
        kept["charset"] = "UTF-8"
    if tag == "meta" and kept.get("http-equiv", "").strip().lower() == "content-type":
        kept["content"] = "text/html; charset=UTF-8"
    return "".join(f' {name}="{value.translate(_VALUE)}"' for name, value in kept.items())


@lru_cache(maxsize=1024)
def _name(name: str) -> str:
    return _NOT_IN_NAMES.sub(lambda bad: f"_{bad[0]}" if bad[0] in "0123456789" else "_", name)

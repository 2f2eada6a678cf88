"""The text that a reader sees: a line for each block, and no scripts or styles."""

import re
from itertools import islice

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

# No parsed text holds a NUL, so none can be taken for one of these marks.
_LINE, _CELL, _KEEP, _FOLD = "\0n", "\0t", "\0(", "\0)"
_BLOCKS = """address article aside blockquote caption center dd details dialog dir div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup legend li main menu nav
    ol optgroup option p search section summary table tr ul"""
_UNSEEN = """audio canvas datalist desc iframe metadata noembed noframes noscript rp script style
    template title video"""
# What goes before and after each kind of element. None removes it.
_MARKS: dict[str | None, tuple[str, str] | None] = {
    **dict.fromkeys(_BLOCKS.split(), (_LINE, _LINE)),
    **dict.fromkeys(("br", "hr"), (_LINE, "")),
    **dict.fromkeys(("td", "th"), ("", _CELL)),
    **dict.fromkeys(("button", "text"), (" ", " ")),
    **dict.fromkeys(("pre", "listing", "plaintext", "textarea", "xmp"), (_KEEP, _FOLD)),
    **dict.fromkeys(_UNSEEN.split()),
}
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_KEEP_OR_FOLD = re.compile(r"\0([()])")


def visible_text(html: str | bytes) -> str:
    """Of a page. Bytes are UTF-8. Style sheets are not read."""
    options = LexborDocumentOptions.WO_EVENTS
    body = LexborHTMLParser(html, options=options, scripting=True).body
    return "" if body is None else _take_text(body)


def visible_text_of(element: LexborNode) -> str:
    """Of an element that was asked for, and so even if it is hidden itself."""
    return _take_text(element.clone())


def _take_text(top: LexborNode) -> str:
    """Spoils the tree."""
    for node in reversed(top.css("[hidden], [style]")):
        # Pages hide their whole body until a script has run.
        if node.mem_id != top.mem_id and _is_hidden(node):
            node.decompose(recursive=False)
    for node in [node for node in islice(top.traverse(), 1, None) if node.tag in _MARKS]:
        marks = _MARKS[node.tag]
        if marks is None:
            node.decompose(recursive=False)
            continue
        if marks[0]:
            node.insert_before(marks[0])
        if marks[1]:
            node.insert_after(marks[1])
    before, after = _MARKS.get(top.tag) or ("", "")
    return _lay_out(before + top.text() + after)


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    if "hidden" in attributes:
        return attributes["hidden"] != "until-found"
    return _HIDING_STYLE.search(attributes["style"] or "") is not None


def _lay_out(marked: str) -> str:
    first, *rest = _KEEP_OR_FOLD.split(marked)
    lines = _folded(first)
    depth = 0
    for mark, text in zip(rest[::2], rest[1::2], strict=True):
        depth += 1 if mark == "(" else -1
        lines += _kept(text) if depth else _folded(text)
    return "\n".join(filter(None, lines))


def _folded(text: str) -> list[str]:
    # As bytes, since only ASCII white space folds.
    text = b" ".join(text.encode().split()).decode()
    text = text.replace(f" {_CELL}", _CELL).replace(f"{_CELL} ", _CELL).replace(_CELL, "\t")
    return [line.strip() for line in text.split(_LINE)]


def _kept(text: str) -> list[str]:
    return [text.replace(_LINE, "\n").replace(_CELL, "\t").lstrip("\n").rstrip()]

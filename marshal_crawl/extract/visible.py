"""Read the text that a reader sees: a line for each block, and no scripts or styles."""

import re
from itertools import islice

from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser, LexborNode

# No parsed text holds a NUL, so none can be taken for one of these marks.
_LINE, _CELL, _KEEP, _FOLD = b"\0n", b"\0t", b"\0(", b"\0)"
_BLOCKS = """address article aside blockquote caption center dd details dialog dir div dl dt
    fieldset figcaption figure footer form h1 h2 h3 h4 h5 h6 header hgroup legend li main menu nav
    ol optgroup option p search section summary table tr ul"""
_UNSEEN = """audio canvas datalist desc iframe metadata noembed noframes noscript rp script style
    template title video"""
# What goes before and after each kind of element. None removes it.
_MARKS: dict[str | None, tuple[bytes, bytes] | None] = {
    **dict.fromkeys(_BLOCKS.split(), (_LINE, _LINE)),
    **dict.fromkeys(("br", "hr"), (_LINE, b"")),
    **dict.fromkeys(("td", "th"), (b"", _CELL)),
    **dict.fromkeys(("button", "text"), (b" ", b" ")),
    **dict.fromkeys(("pre", "listing", "plaintext", "textarea", "xmp"), (_KEEP, _FOLD)),
    **dict.fromkeys(_UNSEEN.split()),
}
_HIDING_STYLE = re.compile(r"(?:^|;)\s*(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)
_TAG_BETWEEN_DIGITS = re.compile(r"(?<=\d)\s*+\0[\s\0]*+(?=\d)")
_KEEP_OR_FOLD = re.compile(rb"\0([()])")
_TO_SPACE = bytes.maketrans(b"\t\n\r\f", b"    ")
# Two plain spaces first, which `re` finds much faster than a class.
_SPACES = re.compile(b"   *")
# Past this length ASCII is folded faster as bytes, at all that `str.split` takes for a space.
_LONG = 500
_ANY_TO_SPACE = bytes.maketrans(b"\t\n\v\f\r\x1c\x1d\x1e\x1f", b" " * 9)


def visible_text(html: str | bytes) -> str:
    """Return a page's text. Bytes are UTF-8. Style sheets are not read."""
    options = LexborDocumentOptions.WO_EVENTS
    body = LexborHTMLParser(html, options=options, scripting=True).body
    return "" if body is None else _take_text(body)


def visible_text_of(element: LexborNode) -> str:
    """Return the text of an element that was asked for, even if it is hidden itself."""
    return _take_text(element.clone())


def folded_text(element: LexborNode, *, part_digits: bool = False) -> str:
    """Return an element's text on one line, without its hidden parts. It may be hidden itself.

    `part_digits` keeps the digits of `19<sup>99</sup>` from reading as one number.
    """
    parts: list[str] = []
    # Where to go on after each open element, and what ends that element.
    open_elements: list[tuple[LexborNode | None, str]] = []
    current = element.first_child
    while current is not None or open_elements:
        if current is None:
            current, ending = open_elements.pop()
            parts.append(ending)
        elif (text := current.text_content) is not None:
            parts.append(text)
            current = current.next
        elif (marks := _MARKS.get(current.tag, ())) is None or _is_hidden(current):
            current = current.next
        else:
            edge = " " if marks else ""
            parts.append(edge)
            open_elements.append((current.next, edge))
            current = current.first_child
    if part_digits and len(parts) > 1:
        parts = _TAG_BETWEEN_DIGITS.sub(" | ", "\0".join(parts)).split("\0")
    return on_one_line("".join(parts))


def on_one_line(text: str) -> str:
    """Return a text with its white space folded. Most need none, and are spared the splitting."""
    if len(text) > _LONG and text.isascii():
        return _SPACES.sub(b" ", text.encode().translate(_ANY_TO_SPACE)).strip().decode()
    return text.strip() if "  " not in text and text.isprintable() else " ".join(text.split())


def remove_unseen(top: LexborNode) -> None:
    """Remove from below an element all that gives no visible text, such as scripts."""
    _remove_hidden(top)
    for node in reversed(top.css(",".join(_UNSEEN.split()))):
        if node.mem_id != top.mem_id:
            node.decompose(recursive=False)


def _remove_hidden(top: LexborNode) -> None:
    for node in reversed(top.css("[hidden], [style]")):
        # Pages hide their whole body until a script has run.
        if node.mem_id != top.mem_id and _is_hidden(node):
            node.decompose(recursive=False)


def _take_text(top: LexborNode) -> str:
    """Return an element's text, and spoil its tree."""
    _remove_hidden(top)
    nodes = islice(top.traverse(), 1, None)
    for node, marks in [(node, _MARKS[tag]) for node in nodes if (tag := node.tag) in _MARKS]:
        if marks is None:
            node.decompose(recursive=False)
            continue
        if marks[0]:
            node.insert_before(marks[0])
        if marks[1]:
            node.insert_after(marks[1])
    before, after = _MARKS.get(top.tag) or (b"", b"")
    return _lay_out(before + top.text().encode() + after)


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    if "hidden" in attributes:
        return attributes["hidden"] != "until-found"
    return "style" in attributes and _HIDING_STYLE.search(attributes["style"] or "") is not None


def _lay_out(marked: bytes) -> str:
    first, *rest = _KEEP_OR_FOLD.split(marked)
    parts = [_folded(first)]
    depth = 0
    for mark, text in zip(rest[::2], rest[1::2], strict=True):
        depth += 1 if mark == b"(" else -1
        parts.append(_kept(text) if depth else _folded(text))
    return "\n".join(filter(None, parts))


def _folded(text: bytes) -> str:
    text = _SPACES.sub(b" ", text.translate(_TO_SPACE))
    if _CELL in text:
        text = b"\t".join([cell.strip() for cell in text.split(_CELL)])
    return "\n".join(filter(None, map(str.strip, text.decode().split(_LINE.decode()))))


def _kept(text: bytes) -> str:
    return text.replace(_LINE, b"\n").replace(_CELL, b"\t").lstrip(b"\n").rstrip().decode()

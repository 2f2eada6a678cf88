"""An element's text as a reader sees it."""

from selectolax.lexbor import LexborNode

_UNSEEN = frozenset({"script", "style", "template", "noscript"})
_BLOCKS = frozenset(
    """address article aside blockquote br button caption dd details dialog div dl dt fieldset
    figcaption figure footer form h1 h2 h3 h4 h5 h6 header hr legend li main nav ol option p pre
    section summary table td th title tr ul""".split()  # noqa: SIM905
)
# The parser leaves no NUL in a text.
_BREAK = "\0"


def folded_text(node: LexborNode) -> str:
    """On one line. Words in different blocks stay apart."""
    return " ".join(_marked_text(node).replace(_BREAK, " ").split())


def text_lines(node: LexborNode) -> list[str]:
    """A line for each block that has text."""
    lines = (" ".join(block.split()) for block in _marked_text(node).split(_BREAK))
    return [line for line in lines if line]


def _marked_text(node: LexborNode) -> str:
    parts: list[str] = []
    # Where to go on after each open element, and what ends that element.
    open_elements: list[tuple[LexborNode | None, str]] = []
    current = node.first_child
    while current is not None or open_elements:
        if current is None:
            current, ending = open_elements.pop()
            parts.append(ending)
        elif (text := current.text_content) is not None:
            parts.append(text)
            current = current.next
        elif (tag := current.tag) in _UNSEEN:
            current = current.next
        else:
            edge = _BREAK if tag in _BLOCKS else ""
            parts.append(edge)
            open_elements.append((current.next, edge))
            current = current.first_child
    return "".join(parts)

"""Reads XML as it is pasted or typed by hand, and repairs what has only one reading."""

import re
from dataclasses import dataclass, field
from xml.parsers import expat

from frostwork import encoding

from marshal_crawl.errors import BadInput
from marshal_crawl.model.limits import limit_exceeded, limits

# crontab, thread, step, value.
_DEEPEST = 4
_NAME = r"[^\W\d][\w.:-]*+"
_QUOTES = "\"'\u201c\u201d\u2018\u2019\u2033"
_ATTRIBUTE = rf"({_NAME})\s*+=\s*+(\"[^\"<]*+\"|'[^'<]*+'|[^\s<>]{{1,200}}?(?=\s|/?>))"
_QUOTED_VALUE = re.compile(
    rf"(=\s*+(?:\"[^\"<]*+\"|'[^'<]*+'))|=\s*+[{_QUOTES[2:]}]([^{_QUOTES}<>]*+)[{_QUOTES}]"
)
_PIECE = re.compile(
    r"(?P<data><!\[CDATA\[.*?(?:\]\]>|\Z))"
    r"|(?P<ignored><!--.*?-->|<\s*+\?[^<>]*+>|<!(?i:DOCTYPE)[^<>\[]*+>)"
    r"|(?P<refused><!--|<!(?i:DOCTYPE|ENTITY))"
    rf"|<\s*+(?P<end>/)?\s*+(?P<name>{_NAME})"
    r"(?P<rest>(?:=\s*+(?:\"[^\"<]*+\"|'[^'<]*+')|[^<>])*+)>"
    r"|(?P<space>[\u200b\ufeff])",
    re.DOTALL,
)
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#\d+|#x[\da-fA-F]+);)")
_UNDECODED = "\ufffd"
_ESCAPE_ADVICE = "In a value, write < as &lt;."


@dataclass
class Element:
    """An element, with names in lower case. Its text may be a password, so no repr shows it."""

    name: str
    line: int
    attributes: dict[str, str] = field(default_factory=dict, repr=False)
    children: list["Element"] = field(default_factory=list)
    pieces: list[str] = field(default_factory=list, repr=False)

    @property
    def text(self) -> str:
        return "".join(self.pieces).strip()


def parse_markup(data: bytes) -> Element:
    if len(data) > limits().crontab_bytes:
        raise BadInput(f"line 1: {limit_exceeded('crontab_bytes', 'The file is too large')}.")
    # Ctrl-Z ends the text files of some old Windows tools.
    text = _repair(re.sub(r"\r\n?", "\n", _decoded(data)).rstrip("\x1a"))
    if _UNDECODED in text:
        raise BadInput(
            f"line {_line_of(text, text.index(_UNDECODED))}: This is not in the encoding that the "
            'first line names. Save the file as UTF-8, or name its own: encoding="GB2312".'
        )
    return _Builder().build(text)


def _decoded(data: bytes) -> str:
    """Return the text. Editors save as UTF-8 and leave the first line naming another encoding."""
    declared = encoding.decode(data, encoding.detect_encoding(data))
    as_utf8 = data.decode(errors="replace")
    if _UNDECODED in as_utf8 or declared == as_utf8:
        return declared
    # A few words of GB2312 are valid UTF-8 by chance, as letters of two bytes.
    if len(declared) == len(as_utf8) and _UNDECODED not in declared:
        raise BadInput(
            "line 1: The file reads both as UTF-8 and in the encoding that this line names, with "
            'different letters. Save it as UTF-8, and write encoding="UTF-8".'
        )
    return as_utf8


def _line_of(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1


def _repair(text: str) -> str:
    """Return well-formed XML in which every line keeps its number."""
    pieces, position = [], 0
    for match in _PIECE.finditer(text):
        pieces += [_repair_text(text[position : match.start()]), _repair_piece(match)]
        position = match.end()
    return "".join([*pieces, _repair_text(text[position:])])


def _repair_text(text: str) -> str:
    # Pasted indentation is often no-break or ideographic spaces.
    return re.sub(r"[^\n]", " ", text) if text.isspace() else _BARE_AMPERSAND.sub("&amp;", text)


def _repair_piece(match: re.Match[str]) -> str:
    if match["data"]:
        return match[0]
    if match["refused"]:
        advice = (
            "This comment never ends. Close it with -->."
            if match[0] == "<!--"
            else "Entities are not read. Remove the DOCTYPE; ${NAME} reads the environment."
        )
        raise BadInput(f"line {_line_of(match.string, match.start())}: {advice}")
    if not match["name"]:
        return "\n" * match[0].count("\n")
    rest = _QUOTED_VALUE.sub(lambda value: value[1] or f'="{value[2]}"', match["rest"])
    rest = re.sub(r"\s+", " ", rest).strip()
    if len(rest) < 2000:
        rest = re.sub(_ATTRIBUTE, _repair_attribute, rest + ">")[:-1]
    line_ends = "\n" * match[0].count("\n")
    return f"<{match['end'] or ''}{match['name'].lower()} {line_ends}{rest}>"


def _repair_attribute(match: re.Match[str]) -> str:
    value = match[2] if match[2][0] in "\"'" else f'"{match[2]}"'
    return f"{match[1].lower()}={_BARE_AMPERSAND.sub('&amp;', value)}"


class _Builder:
    """Builds the tree. Its errors name no element inside a value, which may be a password."""

    def __init__(self) -> None:
        self._open = [Element("", 0)]
        self._parser = expat.ParserCreate()
        self._parser.StartElementHandler = self._start
        self._parser.EndElementHandler = lambda name: self._open.pop()
        self._parser.CharacterDataHandler = lambda text: self._open[-1].pieces.append(text)

    def build(self, text: str) -> Element:
        try:
            self._parser.Parse(text, True)
        except expat.ExpatError as error:
            raise BadInput(f"line {error.lineno}: {self._explain(error.code)}") from None
        return self._open[0].children[0]

    def _start(self, name: str, attributes: dict[str, str]) -> None:
        element = Element(name, self._parser.CurrentLineNumber, attributes)
        parent = self._open[-1]
        if len(self._open) > _DEEPEST:
            raise BadInput(f"line {element.line}: {_unclosed(parent)} {_ESCAPE_ADVICE}")
        if name in ("thread", "step") and parent.name in (name, "step", "parameter"):
            raise BadInput(f"line {element.line}: {_unclosed(parent)}")
        parent.children.append(element)
        self._open.append(element)

    def _explain(self, code: int) -> str:
        cause = expat.errors.messages[code]
        if len(self._open) == 1:
            return "The file must be one <crontab> ... </crontab>, with nothing around it."
        if cause in (expat.errors.XML_ERROR_TAG_MISMATCH, expat.errors.XML_ERROR_NO_ELEMENTS):
            return _unclosed(self._open[-1])
        return f'This is not XML: {cause}. Write tags like <step name="crawl">. {_ESCAPE_ADVICE}'


def _unclosed(element: Element) -> str:
    name = element.name[:60]
    return f"<{name}> of line {element.line} is still open here. Close it with </{name}>."

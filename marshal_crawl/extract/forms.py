"""Find a sign-in form, and fill it in as a browser would."""

import re
from dataclasses import dataclass
from urllib.parse import urlencode

from frostwork.encoding import codec_name
from selectolax.lexbor import LexborHTMLParser, LexborNode

from marshal_crawl.extract.html import Html
from marshal_crawl.extract.text import Text

_HAS_PASSWORD = re.compile(rb"""=\s*["']?password""", re.IGNORECASE)
_USER_WORDS = re.compile("user|login|mail|account", re.IGNORECASE)
_REGISTERING = re.compile("regist|sign.?up|join|create|reset", re.IGNORECASE)
_SIGNING_IN = re.compile(r"(?:log|sign).?(?:in|on)", re.IGNORECASE)
_OTHER_ERRAND = re.compile(
    "forg[eo]t|lost|reset|recover|remind|regist|sign.?up|create|cancel|help|search|show"
    "|sso|oauth|saml|passkey|magic| with | via |guest",
    re.IGNORECASE,
)
_QUESTION = re.compile("[?\uff1f\u061f]")
_TEXT_TYPES = ("text", "email", "tel", "number")


@dataclass(frozen=True)
class SignInForm:
    action: str
    names_its_action: bool
    is_posted: bool
    # None where a site has a password and no users.
    user_field: str | None
    password_field: str
    others: tuple[tuple[str, str], ...]
    encoding: str
    says_sign_in: bool

    def filled(self, username: str, password: str) -> bytes:
        user = [(self.user_field, username)] if self.user_field else []
        pairs = [*self.others, *user, (self.password_field, password)]
        codec = "utf-8" if self.encoding.startswith("UTF") else codec_name(self.encoding)
        return urlencode(pairs, encoding=codec, errors="xmlcharrefreplace").encode()


def sign_in_forms(text: Text, url: str) -> list[SignInForm]:
    """Return the page's sign-in forms, the likeliest first."""
    if not _HAS_PASSWORD.search(text.utf8):
        return []
    html = Html(text, url)
    found = []
    for form, controls in _forms(LexborHTMLParser(text.utf8)):
        passwords = [each for each in controls if _type(each) == "password" and _name(each)]
        # A form with two changes a password or makes an account.
        if len(passwords) != 1:
            continue
        given = form.attributes
        button = _button(controls, passwords[0])
        pressed = button.attributes if button else {}
        href = pressed.get("formaction") or given.get("action") or ""
        user = _user_control(controls[: controls.index(passwords[0])])
        labels = " ".join(given.get(name) or "" for name in ("action", "id", "name", "class"))
        is_new = passwords[0].attributes.get("autocomplete") == "new-password"
        unlikeliness = (bool(_REGISTERING.search(labels)), is_new, user is None)
        others = [each for each in controls if each is not user and each is not passwords[0]]
        sign_in_form = SignInForm(
            ((html.base.absolute(href) or "") if href else url).partition("#")[0],
            href[:1] not in ("", "?", "#"),
            (pressed.get("formmethod") or given.get("method") or "").lower() == "post",
            _name(user) if user else None,
            _name(passwords[0]),
            _values(others, button),
            "UTF-8" if "utf-8" in (given.get("accept-charset") or "").lower() else text.encoding,
            bool(_SIGNING_IN.search(f"{labels} {button.html if button else ''}")),
        )
        found.append((unlikeliness, sign_in_form))
    return [form for _, form in sorted(found, key=lambda pair: pair[0])]


def _forms(parser: LexborHTMLParser) -> list[tuple[LexborNode, list[LexborNode]]]:
    forms: list[tuple[LexborNode, list[LexborNode]]] = []
    inside: set[int] = set()
    for node in parser.css("form, input, select, textarea, button"):
        if node.tag == "form":
            forms.append((node, []))
            inside = {each.mem_id for each in node.css("input, select, textarea, button")}
        # A form that opens between a table's rows is left empty, and owns what follows it.
        elif forms and (node.mem_id in inside or not inside) and "disabled" not in node.attributes:
            forms[-1][1].append(node)
    return forms


def _user_control(before_password: list[LexborNode]) -> LexborNode | None:
    texts = [each for each in before_password if _type(each) in _TEXT_TYPES and _name(each)]

    def likeliness(control: LexborNode) -> tuple[bool, bool]:
        is_declared = "username" in (control.attributes.get("autocomplete") or "")
        return is_declared, bool(_USER_WORDS.search(f"{_name(control)} {_type(control)}"))

    return max(reversed(texts), key=likeliness, default=None)


def _button(controls: list[LexborNode], password: LexborNode) -> LexborNode | None:
    """Return the button that signs in, among those that reset a password, register or search."""
    place = next(index for index, each in enumerate(controls) if each is password)
    # In ASP.NET one form holds the whole page, and its first button may be the search's.
    nearest_first = controls[place:] + controls[:place]

    def unlikeliness(button: LexborNode) -> tuple[bool, ...]:
        given = button.attributes
        label = " ".join(filter(None, [button.text(), *map(given.get, ("value", "alt", "title"))]))
        # ASP.NET names every button after its container, which is the sign-in control.
        name = re.split(r"[$:]", _name(button))[-1]
        words, style = f"{label} {name} {given.get('formaction') or ''}", given.get("class") or ""
        # In any language, another errand skips validation, asks a question or leads elsewhere.
        return (
            "formnovalidate" in given,
            bool(_QUESTION.search(label)),
            bool(_OTHER_ERRAND.search(words)),
            not _SIGNING_IN.search(words),
            "formaction" in given,
            "link" in style or "secondary" in style,
            "primary" not in style,
        )

    buttons = [each for each in nearest_first if _type(each) in ("submit", "image")]
    return min(buttons, key=unlikeliness, default=None)


def _values(controls: list[LexborNode], pressed: LexborNode | None) -> tuple[tuple[str, str], ...]:
    pairs = []
    for control in filter(_name, controls):
        name, kind, given = _name(control), _type(control), control.attributes
        if kind in ("checkbox", "radio"):
            pairs += [(name, given.get("value") or "on")] if "checked" in given else []
        elif kind == "select":
            if option := control.css_first("option[selected]") or control.css_first("option"):
                pairs.append((name, option.attributes.get("value", option.text().strip()) or ""))
        elif kind == "textarea":
            pairs.append((name, control.text()))
        elif kind == "image":
            pairs += [(f"{name}.x", "0"), (f"{name}.y", "0")] if control is pressed else []
        elif kind not in ("submit", "button", "reset", "file") or control is pressed:
            pairs.append((name, given.get("value") or ""))
    return tuple(pairs)


def _name(control: LexborNode) -> str:
    return control.attributes.get("name") or ""


def _type(control: LexborNode) -> str:
    if control.tag in ("select", "textarea"):
        return control.tag
    default = "submit" if control.tag == "button" else "text"
    return (control.attributes.get("type") or default).lower()

"""Recognise the links that act, by a one-time token or by words such as "sign out"."""

import re
from collections.abc import Container
from urllib.parse import unquote_plus

from marshal_crawl.model.one_time_tokens import has_token, parameters
from marshal_crawl.model.urls import origin_text, without_query

# Ends a stored link that its page gave away. It comes after a route, if the link has one.
UNSAFE_MARK = "#unsafe"

_LEAVING = r"(?:log|sign) ?(?:out|off)|unsubscribe|abmelden|ausloggen|d.connexion|cerrar sesi.n"
_DESTROYING = "delete|destroy|remove|deactivate|revoke|löschen|supprimer|eliminar"
# A verb with a word or two. An article's title, or its slug, has more.
_ACTION = re.compile(
    rf"(?:\w+ ){{0,2}}(?:do)?(?:{_LEAVING})(?: \w+){{0,2}}"
    rf"|(?:\w+ )?(?:{_DESTROYING})|(?:{_DESTROYING})(?: \w+){{1,2}}|del|trash|opt ?out"
    r"|delete(?:account|all|item|post|user)"
    r"|ログアウト|サインアウト|削除(?:する)?|退会(?:する)?|配信停止|退出(?:登录)?|注销|删除|退订"
)
_LONGEST_ACTION = 80
_WORD = re.compile(r"[^\W\d_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_PART = re.compile(r"[/?&=;]")
_SCRIPT_ENDING = re.compile(r"\.(?:php|aspx?|ashx|jspa?|do|action|cgi|pl|cfm|x?html?)$", re.I)
_FILE = re.compile(r"\.(?:png|jpe?g|gif|svg|webp|avif|ico|css|m?js|woff2?|ttf|pdf)$", re.I)
# Where to go afterwards, which is no action of this URL.
_RETURN_ADDRESS = re.compile(r"=(?:/|%2F|https?(?::|%3A))[^&]*", re.I)

# What tells a page about deleting from one that deletes.
_STATIC_ENDING = re.compile(r"(?:/index)?\.(?:[sx]?html?|md|rst|txt)$", re.I)
_SECTION = (
    "articles?|blog|docs?|documentation|faqs?|guides?|help|kb|manual|news|reference|tutorials?|wiki"
)
# Nothing between the section and the page could name a thing to act on.
_SHELF = re.compile(rf"/(?:{_SECTION}|(?:19|20)\d\d/\d\d(?:/\d\d)?)$", re.I)
_IN_A_SECTION = re.compile(rf"/(?:{_SECTION})(?:/|$)", re.I)
_NUMBERED = re.compile(r"/\d+$")
_LEAVES = re.compile(_LEAVING)
_COMMAND_WORDS = frozenset(
    """account admin all and article attachment comment confirm data do doc document draft entry
    everything everywhere file from here image item list me member message my newsletter now page
    permanently photo please post profile record revision session special the this token user
    version""".split()  # noqa: SIM905
)
_VERB = re.compile(f"{_LEAVING}|{_DESTROYING}")


def is_unsafe(url: str) -> bool:
    path, _, query = url[len(origin_text(url)) :].partition("?")
    if is_file(url):
        return False
    if query and has_token(url):
        return True
    if _is_article(url):
        path = _split(path)[0]
    parts = _PART.split(f"{path}?{_RETURN_ADDRESS.sub('', query)}")
    return any(_action(_SCRIPT_ENDING.sub("", unquote_plus(part))) for part in parts)


def is_file(url: str) -> bool:
    return _FILE.search(without_query(url), len(origin_text(url))) is not None


def holds_any(url: str, tokens: Container[str]) -> bool:
    """Tell whether one of these is a parameter's value or a part of the path."""
    parts = [*without_query(url).split("/")[3:], *(value for _, value in parameters(url))]
    return any(part in tokens for part in parts) and not is_file(url)


def label_is_unsafe(label: str) -> bool:
    return _action(label) is not None


def is_title_of(label: str, url: str) -> bool:
    """Tell whether such words are only the subject of the article that they lead to."""
    action = _action(label) or ""
    if not _is_article(url):
        return False
    is_named_so = action in _words(_split(url)[1])
    if _LEAVES.search(action):
        return is_named_so and _has_a_subject(action)
    return is_named_so or _has_a_subject(action)


def _words(text: str) -> str:
    return " ".join(_WORD.findall(_HUMP.sub(" ", text))).lower()


def _action(text: str) -> str | None:
    if len(text) > _LONGEST_ACTION:
        return None
    words = _words(text)
    return words if _ACTION.fullmatch(words) else None


def _has_a_subject(action: str) -> bool:
    """Tell `remove stains`, which has one, from `remove this item`."""
    rest, verbs = _VERB.subn(" ", action)
    others = (word for word in rest.split() if word not in _COMMAND_WORDS)
    return verbs > 0 and any(word.removesuffix("s") not in _COMMAND_WORDS for word in others)


def _split(path: str) -> tuple[str, str]:
    folder, _, name = _STATIC_ENDING.sub("", path).rstrip("/").rpartition("/")
    return folder, unquote_plus(name)


def _is_article(url: str) -> bool:
    """Tell whether it is a static file or a manual's or blog's page, with nothing to act on."""
    path = url[len(origin_text(url)) :]
    folder, name = _split(path)
    is_static = _STATIC_ENDING.search(path) is not None
    if re.search("[?;]", path) or re.search(r"\d", name) or _SCRIPT_ENDING.search(name):
        return False
    is_in_manual = is_static and _IN_A_SECTION.search(folder) is not None
    if not (is_in_manual or _SHELF.search(folder) or (is_static and not _NUMBERED.search(folder))):
        return False
    action = _action(name)
    if action is None or _has_a_subject(action):
        return True
    is_bare = re.fullmatch(_DESTROYING, action) is not None
    return is_bare and is_in_manual and not _NUMBERED.search(folder)

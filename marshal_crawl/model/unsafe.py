"""Recognising the links that sign out, delete or unsubscribe."""

import re
from urllib.parse import unquote_plus

from marshal_crawl.model.urls import origin_text

# Ends a stored link that its anchor's words gave away. No other link has a fragment.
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


def names_an_action(text: str) -> bool:
    """For an anchor's words, or one part of a URL."""
    if len(text) > _LONGEST_ACTION:
        return False
    words = _WORD.findall(_HUMP.sub(" ", text))
    return _ACTION.fullmatch(" ".join(words).lower()) is not None


def is_unsafe(url: str) -> bool:
    path, _, query = url[len(origin_text(url)) :].partition("?")
    if _FILE.search(path):
        return False
    parts = _PART.split(f"{path}?{_RETURN_ADDRESS.sub('', query)}")
    return any(names_an_action(_SCRIPT_ENDING.sub("", unquote_plus(part))) for part in parts)

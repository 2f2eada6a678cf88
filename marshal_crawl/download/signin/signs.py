"""Read what an answer shows of whether the session is signed in."""

import re
from enum import Enum, auto

from marshal_crawl.errors import BadInput
from marshal_crawl.extract.forms import SignInForm, sign_in_forms
from marshal_crawl.extract.selectors import compile_selector, selector_problems
from marshal_crawl.extract.text import Text, is_html
from marshal_crawl.extract.tree import Tree, is_too_deep
from marshal_crawl.extract.visible import visible_text
from marshal_crawl.model.fetch_result import FetchResult
from marshal_crawl.model.limits import KB
from marshal_crawl.model.login_urls import path_of
from marshal_crawl.model.themes.theme import Selector

_LONGEST_SIGN_IN_PAGE = 2000
_TITLE = re.compile(rb"<title[^<]*\b(?:log|sign).?[io]n\b", re.IGNORECASE)


class SignInEvidence(Enum):
    SIGNED_IN = auto()  # login_check matches
    NONE = auto()
    DOUBT = auto()  # a 403, or a page that login_check does not match
    SIGNED_OUT = auto()


def read_check(text: str) -> Selector:
    selector = Selector.bare(text, "login_check")
    if problems := selector_problems([selector]):
        raise BadInput(problems[0])
    return selector


def html_of(answer: FetchResult) -> Text | None:
    if answer.body is None or answer.is_redirect or not is_html(answer, answer.body.head(KB)):
        return None
    text = Text(answer.body.read(), answer.charset, answer.url)
    return None if is_too_deep(text.utf8) else text


def matches(check: Selector, text: Text) -> bool:
    tree = Tree(text.utf8)
    return bool(compile_selector(check)(tree, tree.root))


def shows_form(known: SignInForm, text: Text, url: str) -> bool:
    """Look for the very form that signed us in, since others have a password too."""
    return any(
        (form.user_field, form.password_field) == (known.user_field, known.password_field)
        and (not form.names_its_action or path_of(form.action) == path_of(known.action))
        for form in sign_in_forms(text, url)
    )


def is_sign_in_page(text: Text, url: str) -> bool:
    """Tell whether a page is little more than a sign-in form, where we know of no such form."""
    has_form = any(
        form.user_field and (form.says_sign_in or _TITLE.search(text.utf8))
        for form in sign_in_forms(text, url)
    )
    return has_form and len(visible_text(text.utf8)) < _LONGEST_SIGN_IN_PAGE

"""Take the links to other pages out of a page's breadcrumbs.

Some sites list the session's last visits there. Those depend on what was fetched first, and would
make each variant of a page look new.
"""

import re

from marshal_crawl.model.queries import query_of
from marshal_crawl.model.urls import resolve

_MENTION = re.compile(rb"read[cC]rumb")
_TRAILS = """body :is(.breadcrumb, .breadcrumbs, #breadcrumb, #breadcrumbs,
    [aria-label^=breadcrumb i]):not(a)"""


def without_crumbs(source: bytes, url: str) -> bytes:
    """Return HTML whose breadcrumbs have only their own words, and no separators."""
    # A harvest that weighs no sample does not pay for these imports.
    from marshal_crawl.extract.tree import Tree, is_too_deep
    from marshal_crawl.extract.visible import folded_text

    if not _MENTION.search(source) or is_too_deep(source):
        return source
    # Its own crumb may be all that tells an empty folder, such as ?dir=maps, from the others.
    own = url if query_of(url).settings else ""
    root = Tree(source).root
    # Inner ones first, as changing an outer one frees them.
    for trail in reversed(root.css(_TRAILS)):
        for link in reversed(trail.css("a[href]")):
            if resolve(url, link.attributes["href"] or "") != own:
                link.decompose()
        words = folded_text(trail).split()
        trail.replace_with(" ".join(word for word in words if any(map(str.isalnum, word))))
    return (root.parser.html or "").encode()

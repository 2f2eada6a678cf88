"""Make the demo site's pages: a board of made-up projects."""

from datetime import date, timedelta
from itertools import product

_WORK = ("Digitise", "Catalogue", "Translate", "Map")
_SUBJECTS = ("harbour records", "railway posters", "weather diaries")
_PER_PAGE = 5

PROJECTS = [f"{work} the {subject}" for work, subject in product(_WORK, _SUBJECTS)]


def _page(title: str, content: str) -> str:
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="description" content="{title}, on the demo board">
<title>{title}</title>
<link rel="stylesheet" href="/site.css">
<link rel="icon" href="/logo.svg">
<script src="/site.js"></script>
</head>
<body>
<header>
<img src="/logo.svg" alt="Logo">
<a href="/">Home</a> <a href="/projects">Projects</a> <a href="/about">About</a>
</header>
<main><h1>{title}</h1>
{content}
</main>
</body>
</html>
"""


def _budget(number: int) -> str:
    return f"EUR {number * 1250:,}.00"


def _list_page(index: int) -> str:
    newest_first = range(len(PROJECTS), 0, -1)
    items = "".join(
        f'<li class="project"><h2><a href="/projects/{number}">{PROJECTS[number - 1]}</a></h2>'
        f"<b>{_budget(number)}</b></li>\n"
        for number in newest_first[(index - 1) * _PER_PAGE : index * _PER_PAGE]
    )
    has_more = index * _PER_PAGE < len(PROJECTS)
    more = f'<a class="next" href="/projects?page={index + 1}">Older</a>' if has_more else ""
    title = "Projects" if index == 1 else f"Projects, page {index}"
    return _page(title, f'<ul class="projects">\n{items}</ul>\n{more}')


def _project_page(number: int) -> str:
    title = PROJECTS[number - 1]
    work, _, subject = title.lower().partition(" the ")
    closes = date(2030, 1, 1) + timedelta(weeks=number)
    return _page(
        title,
        f"""<p class="summary">The town archive wants help to {work} its {subject}.</p>
<p>Budget: <b class="budget">{_budget(number)}</b>. Closes on <time>{closes:%d.%m.%Y}</time>.</p>
<p><span class="tag">{work}</span> <span class="tag">{subject}</span></p>""",
    )


def pages() -> dict[str, str]:
    """Return each page by its path and query."""
    list_count = -(-len(PROJECTS) // _PER_PAGE)
    about = (
        '<p>One link here is <a href="/missing">broken</a>, one is <a href="/private/notes">'
        'closed to crawlers</a>, and one <a href="https://example.org/">leaves the site</a>.</p>'
    )
    return {
        "/": _page("Demo board", '<p>See the <a href="/projects">open projects</a>.</p>'),
        "/about": _page("About", about),
        "/projects": _list_page(1),
        **{f"/projects?page={index}": _list_page(index) for index in range(2, list_count + 1)},
        **{f"/projects/{n}": _project_page(n) for n in range(1, len(PROJECTS) + 1)},
    }

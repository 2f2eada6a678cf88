"""Check our rows for real sites: manuals against wget, their files and html5lib, and applications
against the content that they were given.
"""

import hashlib
import json
from collections import defaultdict
from pathlib import Path
from urllib.parse import unquote, urlsplit

import html5lib

from benchmarks.support import gitea, wordpress
from benchmarks.support.applications import Application
from benchmarks.support.crawling import scrapy_crawl
from benchmarks.support.debian import SITES, debian_site
from benchmarks.support.nginx import nginx
from benchmarks.support.report import print_table
from benchmarks.support.timing import MARSHAL_CRAWL, measure, scratch

# wget also saves what pages embed, which belongs in our other tables.
ASSET_TYPES = {".css", ".gif", ".ico", ".jpg", ".js", ".png", ".svg", ".xml"}
WGET_SAW_AN_ERROR_STATUS = 8
SHOWN = 20
MOST_COPIES = 5
MOST_GITEA_REQUESTS = 700

# How many things were compared, and what differs.
Check = tuple[int, list[str]]


def main() -> None:
    checks = {
        (package, name): check
        for package in SITES
        for name, check in check_site(debian_site(package)).items()
    }
    checks |= {("WordPress", name): check for name, check in check_wordpress().items()}
    checks |= {("Gitea", name): check for name, check in check_gitea().items()}
    print_table(
        ["Site", "Check", "Compared", "Differences"],
        ([*names, compared, len(found)] for names, (compared, found) in checks.items()),
    )
    problems = [
        f"{package}, {name}: {problem}"
        for (package, name), (compared, found) in checks.items()
        for problem in (found[:SHOWN] if compared else ["nothing was compared"])
    ]
    if problems:
        raise SystemExit("\n".join(problems))


def check_site(folder: Path) -> dict[str, Check]:
    with nginx(folder) as server:
        by_wget = wget_pages(server.url)
        pages = scrapy_crawl(server.url).rows
        anchors = scrapy_crawl(server.url, "page-ahref", maxdepth=25, columns="Url,Href").rows
    digests = {page["Url"]: page["MD5"] for page in pages if page["StatusCode"] == 200}
    hrefs = defaultdict(list)
    for anchor in anchors:
        hrefs[anchor["Url"]].append(anchor["Href"])
    return {
        "Pages that wget -r finds": (len(by_wget), sorted(by_wget - set(map(file_of, digests)))),
        "MD5 of the file": check_digests(folder, digests),
        "Href values of html5lib": check_hrefs(folder, {url: hrefs[url] for url in digests}),
    }


def check_wordpress() -> dict[str, Check]:
    with wordpress.wordpress() as site, scratch() as folder:
        pages, _ = harvest_by_default(site, folder)
        # With no variants to tell apart, this finds every list and each of its pages.
        plain, _ = harvest_by_default(site, folder, ";keys=", store="plain.db")
        freshness = check_search(site, folder) | check_edit(site, folder)
    copies = [path for path in pages if "?" in path]
    written = [post.path for post in wordpress.POSTS + wordpress.PAGES]
    return {
        "Posts, pages and the PDF": lacking([*written, wordpress.PDF_PATH], pages),
        "Pages that a harvest with no queries finds": lacking(plain, pages),
        f"At most {MOST_COPIES} copies": (len(pages), copies if len(copies) > MOST_COPIES else []),
        **freshness,
    }


def check_search(site: Application, folder: Path) -> dict[str, Check]:
    """Search for the bird of the newest post, which the sidebar names on every page."""
    bird = wordpress.POSTS[-1].title.split()[0]
    hits = paths_of(site, "url", rows_of(folder, "search", bird, "--limit", "1000"))
    about = [post.path for post in wordpress.POSTS if bird in post.title]
    others = [post.path for post in wordpress.POSTS if bird not in post.title]
    in_pdf = paths_of(site, "url", rows_of(folder, "search", wordpress.PDF_WORD))
    return {
        "Search finds the posts about a word": lacking(about, hits),
        "Search finds no other post": (
            len(others),
            sorted(set(others) & set(hits)),
        ),
        "Search finds the PDF": lacking([wordpress.PDF_PATH], in_pdf),
    }


def check_edit(site: Application, folder: Path) -> dict[str, Check]:
    site.edit()
    rows = changes_of_recrawl(site, folder)
    paths = paths_of(site, "Url", rows)
    edits = [wordpress.EDITED, wordpress.ADDED, wordpress.DELETED]
    posts = [post.path for post in wordpress.POSTS]
    gone = posts.index(wordpress.DELETED.path)
    echoing = {wordpress.EDITED.path, *posts[gone - 1 : gone + 2], posts[-1]}
    templates = [at for at, row in enumerate(rows) if row["change"] == "template"]
    return {
        "The three edits come first": lacking([post.path for post in edits], paths[:3]),
        "No post changes by its sidebar": (len(posts), sorted(set(posts) & set(paths) - echoing)),
        "The sidebar comes once": (1, [] if templates == [len(rows) - 1] else [f"At {templates}"]),
    }


def check_gitea() -> dict[str, Check]:
    with gitea.gitea() as site, scratch() as folder:
        pages, requests = harvest_by_default(site, folder)
        commits = site.commits()
        changes = changes_of_recrawl(site, folder)
    home, files = f"/{gitea.REPOSITORY}", ["README.md", *gitea.FILES]
    too_many = [f"It took {requests}"] if requests > MOST_GITEA_REQUESTS else []
    return {
        "Issues": lacking([issue.path for issue in gitea.ISSUES], pages),
        "Pages of the list": lacking([f"{home}/issues?page={number}" for number in (2, 3)], pages),
        "Commits": lacking([f"{home}/commit/{commit}" for commit in commits], pages),
        "Files": lacking([f"{home}/src/branch/main/{name}" for name in files], pages),
        f"At most {MOST_GITEA_REQUESTS} requests": (requests, too_many),
        "Untouched, it has no change": (len(pages), [f"{c['change']} {c['Url']}" for c in changes]),
    }


def changes_of_recrawl(site: Application, folder: Path) -> list[dict]:
    harvest_by_default(site, folder)
    return rows_of(folder, "changes", "--site", site.url)


def rows_of(folder: Path, *command: str) -> list[dict]:
    return list(
        map(json.loads, measure([*MARSHAL_CRAWL, *command], cwd=folder).output.splitlines())
    )


def paths_of(site: Application, key: str, rows: list[dict]) -> list[str]:
    return ["/" + row[key].removeprefix(site.url) for row in rows if row[key]]


def harvest_by_default(
    site: Application, folder: Path, options: str = "", store: str = "marshal.db"
) -> tuple[list[str], int]:
    """Return the paths that answered 200, and how many requests the application has logged."""
    before = len(site.requests())
    output = ["--store", store, "--columns", "Url,StatusCode", "-o", "rows.json"]
    measure([*MARSHAL_CRAWL, "harvest", site.url + options, *output], cwd=folder)
    rows = json.loads((folder / "rows.json").read_bytes())
    paths = ["/" + row["Url"].removeprefix(site.url) for row in rows if row["StatusCode"] == 200]
    return paths, len(site.requests()) - before


def lacking(wanted: list[str], found: list[str]) -> Check:
    return len(wanted), sorted(set(wanted) - set(found))


def file_of(url: str) -> str:
    path = unquote(urlsplit(url).path)
    return (path + "index.html" if path.endswith("/") else path)[1:]


def wget_pages(url: str) -> set[str]:
    with scratch() as folder:
        command = ["wget", "--no-config", "-q", "-r", "--level=inf", "--no-host-directories", url]
        measure(command, cwd=folder, statuses=(0, WGET_SAW_AN_ERROR_STATUS))
        saved = [
            file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()
        ]
    files = {name.partition("?")[0] for name in saved}
    return {name for name in files if Path(name).suffix not in ASSET_TYPES}


def check_digests(folder: Path, digests: dict[str, str]) -> Check:
    return len(digests), [
        url
        for url, digest in digests.items()
        if digest != hashlib.md5((folder / file_of(url)).read_bytes()).hexdigest()
    ]


def check_hrefs(folder: Path, hrefs: dict[str, list[str]]) -> Check:
    compared, differences = 0, []
    for url, ours in hrefs.items():
        theirs = html5lib_hrefs(folder / file_of(url))
        compared += len(theirs)
        if ours != theirs:
            unshared = sorted(set(ours) ^ set(theirs))[:5]
            differences.append(f"{url} has {len(ours)} for {len(theirs)}; unshared: {unshared}")
    return compared, differences


def html5lib_hrefs(file: Path) -> list[str]:
    if file.suffix != ".html":
        return []
    tree = html5lib.parse(file.read_bytes(), namespaceHTMLElements=False)
    return [anchor.get("href") for anchor in tree.iterfind(".//{*}a[@href]")]

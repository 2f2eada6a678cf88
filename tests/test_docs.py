"""The reference pages against the code."""

import re
from dataclasses import asdict

import pytest
from typer.main import get_command

from marshal_crawl.cli.main import build_app
from marshal_crawl.model.limits import Limits
from marshal_crawl.model.options import SPECS, Options
from marshal_crawl.model.page import Skip
from marshal_crawl.model.tables import PAGE, SKIPPED, TABLES
from tests.support.commands import ROOT

PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def read(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def table_rows(text, heading):
    """The first two cells of each row of the tables whose first heading is this."""
    blocks = [block for block in text.split("\n\n") if block.startswith(f"| {heading} |")]
    lines = [line for block in blocks for line in block.strip().split("\n")[2:]]
    return {line.split("|")[1].strip(): line.split("|")[2].strip() for line in lines}


@pytest.mark.parametrize("table", [*TABLES, SKIPPED], ids=lambda table: table.name)
def test_columns(table):
    sections = dict(part.split("\n", 1) for part in read("tables.md").split("\n## ")[1:])
    text = sections[table.name]
    if "HTTP columns" in text:
        text += sections["The HTTP columns"]
    if table not in (PAGE, SKIPPED):
        text += sections["Columns of every child table"]
    documented = table_rows(re.sub(r"\n{2,}", "\n\n", text), "Column")
    assert set(documented) == {column.name for column in table.columns}


def test_reasons_to_skip():
    documented = re.findall(r"\w+", " ".join(table_rows(read("tables.md"), "Reason")))
    assert set(documented) == set(Skip)


def test_options_and_their_defaults():
    documented = table_rows(read("options.md"), "Option")
    assert set(documented) == {spec.name for spec in SPECS.values()}
    for attribute, spec in SPECS.items():
        if isinstance(default := getattr(Options, attribute), int | float):
            assert documented[spec.name] == str(default).lower(), spec.name


def test_limits():
    limits = {name.upper(): f"{value:,}" for name, value in asdict(Limits()).items()}
    assert table_rows(read("safety.md"), "Name") == limits


def commands(group):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from ((f"{name} {inner}", each) for inner, each in commands(command))
        else:
            yield name, command


def test_every_command_and_flag_is_documented():
    text = "".join(page.read_text(encoding="utf-8") for page in PAGES)
    mentioned = set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", text))
    for name, command in commands(get_command(build_app())):
        assert re.search(rf"(marshal-crawl |`){name}\b", text), name
        for parameter in command.params:
            flags = [flag for flag in parameter.opts if flag.startswith("-")]
            assert not flags or mentioned.intersection(flags), (name, flags)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in slugs, (path, anchor)
    if page.parent != ROOT:
        assert f"(docs/{page.name})" in (ROOT / "README.md").read_text("utf-8")


def test_the_architecture_names_files_that_exist():
    text = (ROOT / "ARCHITECTURE.md").read_text("utf-8")
    paths = set(re.findall(r"[\w/]+\.(?:py|sql)\b", text))
    assert len(paths) > 30
    missing = [
        p for p in paths if not ((ROOT / "marshal_crawl" / p).exists() or (ROOT / p).exists())
    ]
    assert not missing

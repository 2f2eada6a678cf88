"""What an installation needs, against what pyproject.toml promises."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests.support.commands import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
# From Python 3.14, the standard library's `compression` takes the place of `backports`.
_OTHER_ZSTD = "backports" if sys.version_info >= (3, 14) else "compression"
NOT_INSTALLED = {*sys.stdlib_module_names, _OTHER_ZSTD, "_typeshed", "marshal_crawl"}


def project_name(requirement):
    return re.sub(r"[._]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_modules():
    for path in (ROOT / "marshal_crawl").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield node.module


def test_every_imported_library_is_declared_and_pinned():
    lists = [PROJECT["dependencies"], *PROJECT["optional-dependencies"].values()]
    declared = {project_name(each) for requirements in lists for each in requirements}
    pinned = set(map(project_name, (ROOT / "requirements.txt").read_text().splitlines()))
    assert declared - pinned == {"marshal-crawl"}
    sources = packages_distributions()
    for module in {name.partition(".")[0] for name in imported_modules()} - NOT_INSTALLED:
        assert declared & set(map(project_name, sources.get(module, [module]))), module


@pytest.mark.parametrize(
    ("extra", "library", "flags"),
    [
        ("browser", "playwright", ["--columns", "Url,Image"]),
        ("parquet", "pyarrow", ["-o", "pages.parquet"]),
        ("postgresql", "psycopg", ["--store", "postgresql://store.test/marshal"]),
    ],
)
def test_a_missing_extra_names_a_command_that_needs_no_checkout(
    product, serve, extra, library, flags
):
    hiding = f"import sys; sys.modules[{library!r}] = None; import marshal_crawl.__main__"
    (product.folder / "without.py").write_text(hiding)
    result = product.run("harvest", serve({"/": "hi"}).url(), *flags, module="without", status=1)
    assert sys.executable in result.stderr
    assert result.stderr.endswith(f' -m pip install "marshal-crawl[{extra}]"\n')

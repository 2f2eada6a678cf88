"""Real sites: the HTML manuals of Debian packages, which scripts/packages/bench.txt installs."""

from pathlib import Path

SITES = ("postgresql-doc-15", "python3.11-doc")


def debian_site(package: str) -> Path:
    """The folder with the package's index.html."""
    folder = Path("/usr/share/doc", package, "html")
    if not (folder / "index.html").is_file():
        raise SystemExit(f"{folder} has no index.html. Install the Debian package {package}.")
    return folder.resolve()

"""Run Debian's WordPress on loopback, with MariaDB, PHP's own server and known content."""

import getpass
import json
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from datetime import date, timedelta
from io import BytesIO
from pathlib import Path
from typing import Any

import pikepdf

from benchmarks.support.applications import PASSWORD, Snapshot, program, server
from benchmarks.support.nginx import HOST, free_port
from benchmarks.support.timing import environment, scratch

_PACKAGE = Path("/usr/share/wordpress")
_FILES = Path(__file__).with_name("wordpress_files")
_BIRDS = ("Heron", "Curlew", "Kingfisher", "Bittern", "Avocet", "Lapwing", "Osprey")
AUTHORS = ("Åsa Lindqvist", "Renée Dubois", "佐藤 健")
CATEGORIES = ("Marsh", "Coast", "River")


@dataclass(frozen=True)
class Post:
    title: str
    path: str
    html: str
    day: str
    author: str
    category: str
    tags: tuple[str, ...] = ()
    comments: tuple[str, ...] = ()
    type: str = "post"


def _post(number: int) -> Post:
    bird, day = _BIRDS[number % len(_BIRDS)], date(2024, 1, 3) + timedelta(days=7 * number)
    return Post(
        f"{bird} count {number}",
        f"/{day:%Y/%m}/{bird.lower()}-count-{number}/",
        f"<p>Survey {number} found {number * 13} birds, most of them {bird.lower()}s.</p>"
        + ('<p>Read <a href="/about/">how we count</a>.</p>' if number == 1 else ""),
        day.isoformat(),
        AUTHORS[number % 3],
        CATEGORIES[number // 2 % 3],
        (f"week{number % 5}",),
        tuple(f"Sighting {each} on survey {number}" for each in range(number % 4)),
    )


POSTS = tuple(map(_post, range(1, 46)))
# A word that only this page's PDF has.
PDF_PATH, PDF_WORD = "/wp-content/uploads/atlas.pdf", "spoonbill"
_ABOUT = f'<p>We count birds. Read <a href="{PDF_PATH}">the atlas</a>.</p>'
PAGES = (Post("About", "/about/", _ABOUT, "2024-01-01", AUTHORS[0], "", type="page"),)
# What `edit` does. None of the posts that it edits or deletes is among the recent ones.
EDITED = replace(POSTS[19], html=POSTS[19].html.replace("260 birds", "261 birds"))
ADDED, DELETED = _post(48), POSTS[10]


@dataclass(frozen=True)
class WordPress:
    url: str
    folder: Path
    sign_in = f"login=/wp-login.php;username=admin;password={PASSWORD}"

    def edit(self) -> None:
        self._run("save", [asdict(EDITED), asdict(ADDED)])
        self._run("trash", [asdict(DELETED)])

    def snapshot(self) -> Snapshot:
        return json.loads(self._run("dump"))

    def requests(self) -> list[str]:
        return (self.folder / "requests.log").read_text().splitlines()

    @property
    def _environment(self) -> dict[str, str]:
        return environment({"SITE_URL": self.url.rstrip("/"), "SITE_FOLDER": str(self.folder)})

    def _run(self, task: str, argument: Any = None) -> str:
        command = [program("php"), "-d", "display_errors=stderr", _FILES / "tasks.php", task]
        given = json.dumps(argument)
        done = subprocess.run(
            command, input=given, env=self._environment, capture_output=True, text=True
        )
        if done.returncode:
            raise SystemExit(f"{done.stderr[-2000:]}\nWordPress failed to {task}.")
        return done.stdout


@contextmanager
def wordpress() -> Iterator[WordPress]:
    with scratch() as folder, _database(folder):
        port = free_port()
        site, root = WordPress(f"http://{HOST}:{port}/", folder), folder / "root"
        shutil.copytree(_PACKAGE, root, ignore_dangling_symlinks=True)
        shutil.copy(_FILES / "wp-config.php", root)
        (folder / "requests.log").touch()
        for name in ("mu-plugins", "uploads"):
            (root / "wp-content" / name).mkdir(exist_ok=True)
        shutil.copy(_FILES / "offline.php", root / "wp-content/mu-plugins")
        (root / PDF_PATH[1:]).write_bytes(_pdf(f"The {PDF_WORD} has returned."))
        site._run("install", PASSWORD)
        site._run("save", list(map(asdict, POSTS + PAGES)))
        site._run("finish")
        command = [program("php"), "-d", "opcache.enable_cli=1", "-d", "display_errors=0"]
        command += ["-S", f"{HOST}:{port}", "-t", root, _FILES / "router.php"]
        with server(command, port, folder / "php.log", env=site._environment):
            yield site


@contextmanager
def _database(folder: Path) -> Iterator[None]:
    socket = folder / "mariadb.sock"
    place = ["--no-defaults", f"--user={getpass.getuser()}", f"--datadir={folder / 'data'}"]
    subprocess.run([program("mariadb-install-db"), *place], check=True, capture_output=True)
    command = [program("mariadbd"), *place, f"--socket={socket}", "--skip-networking"]
    command += ["--skip-grant-tables", "--innodb-flush-log-at-trx-commit=0"]
    with server(command, socket, folder / "mariadb.log"):
        client = [program("mariadb"), "--no-defaults", f"--socket={socket}"]
        subprocess.run([*client, "-e", "CREATE DATABASE site"], check=True)
        yield


def _pdf(text: str) -> bytes:

    pdf, written = pikepdf.new(), BytesIO()
    page = pdf.add_blank_page()
    font = {"/Type": pikepdf.Name.Font, "/Subtype": pikepdf.Name.Type1}
    page.Resources = {"/Font": {"/F": font | {"/BaseFont": pikepdf.Name.Courier}}}
    page.Contents = pdf.make_stream(f"BT /F 12 Tf 50 700 Td ({text}) Tj ET".encode())
    pdf.save(written)
    return written.getvalue()

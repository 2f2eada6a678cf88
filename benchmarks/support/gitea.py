"""Run conda-forge's Gitea on loopback, with SQLite and one repository of known content."""

import json
import os
import pwd
import shutil
import sqlite3
import subprocess
from base64 import b64encode
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.support.applications import PASSWORD, Snapshot, server
from benchmarks.support.nginx import HOST, free_port
from benchmarks.support.timing import ROOT, environment, scratch

OWNER, REPOSITORY = "owner", "owner/atlas"
LABELS, MILESTONES = ("defect", "wish", "question"), ("spring", "autumn")
# Each is added by a commit of its own, after the one with README.md.
FILES = {f"maps/sheet{number}.txt": f"Sheet {number}\n" for number in range(1, 6)}


@dataclass(frozen=True)
class Issue:
    number: int
    title: str
    body: str

    @property
    def path(self) -> str:
        return f"/{REPOSITORY}/issues/{self.number}"


def _issue(number: int) -> Issue:
    return Issue(number, f"Square {number} lacks a survey", f"Last counted in {1970 + number}.")


ISSUES = tuple(map(_issue, range(1, 46)))
# What `edit` does.
EDITED, ADDED, DELETED = replace(ISSUES[19], body="Last counted in 1991."), _issue(46), ISSUES[10]


@dataclass(frozen=True)
class Gitea:
    url: str
    folder: Path
    sign_in = f"login=/user/login;username={OWNER};password={PASSWORD}"

    def edit(self) -> None:
        self._call("PATCH", f"repos{EDITED.path}", body=EDITED.body)
        self._add(ADDED)
        self._call("DELETE", f"repos{DELETED.path}")

    def snapshot(self) -> Snapshot:
        with closing(sqlite3.connect(f"file:{self.folder}/gitea.db?mode=ro", uri=True)) as db:
            db.row_factory = sqlite3.Row
            tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
            return {name: [*map(dict, db.execute(f'SELECT * FROM "{name}"'))] for (name,) in tables}

    def requests(self) -> list[str]:
        return (self.folder / "requests.log").read_text().splitlines()

    def commits(self) -> list[str]:
        return [
            each["sha"] for each in json.loads(self._call("GET", f"repos/{REPOSITORY}/commits"))
        ]

    def _fill(self) -> None:
        home = f"repos/{REPOSITORY}"
        self._call("POST", "user/repos", name=Path(home).name, auto_init=True, readme="Default")
        for path, text in FILES.items():
            content = b64encode(text.encode()).decode()
            self._call("POST", f"{home}/contents/{path}", content=content, message=f"Draw {path}")
        for name in LABELS:
            self._call("POST", f"{home}/labels", name=name, color="#336699")
        for title in MILESTONES:
            self._call("POST", f"{home}/milestones", title=title)
        for issue in ISSUES:
            self._add(issue)

    def _add(self, issue: Issue) -> None:
        label, milestone = issue.number % len(LABELS) + 1, issue.number % len(MILESTONES) + 1
        fields = {"title": issue.title, "body": issue.body, "milestone": milestone}
        self._call("POST", f"repos/{REPOSITORY}/issues", labels=[label], **fields)

    def _call(self, method: str, path: str, **fields: Any) -> bytes:
        token = b64encode(f"{OWNER}:{PASSWORD}".encode()).decode()
        headers = {"Authorization": f"Basic {token}", "Content-Type": "application/json"}
        body = json.dumps(fields).encode()
        request = Request(f"{self.url}api/v1/{path}", body, headers, method=method)
        with build_opener(ProxyHandler({})).open(request, timeout=120) as answer:
            return answer.read()


@contextmanager
def gitea() -> Iterator[Gitea]:
    # Gitea refuses to run as root.
    user = pwd.getpwuid(os.getuid()) if os.getuid() else pwd.getpwnam("nobody")
    with scratch() as folder:
        port = free_port()
        site = Gitea(f"http://{HOST}:{port}/", folder)
        (folder / "app.ini").write_text(_configuration(site, port, user.pw_name))
        for path in (folder, folder / "app.ini"):
            os.chown(path, user.pw_uid, user.pw_gid)
        env = environment({"HOME": str(folder), "USER": user.pw_name})
        as_user = {"env": env, "cwd": folder, "user": user.pw_uid, "group": user.pw_gid}
        command = [_program(), "--work-path", folder, "--config", folder / "app.ini"]
        account = f"--username {OWNER} --password {PASSWORD} --email owner@example.invalid"
        for task in ("migrate", f"admin user create {account} --admin --must-change-password=0"):
            subprocess.run([*command, *task.split()], check=True, stdout=subprocess.PIPE, **as_user)
        with server([*command, "web"], port, folder / "gitea.log", **as_user):
            site._fill()
            yield site


def _program() -> Path:
    """Return the `gitea` on the PATH, or else install one in .tools."""
    installed = ROOT / ".tools/gitea/bin/gitea"
    if found := shutil.which("gitea"):
        return Path(found)
    if not installed.exists():
        if not shutil.which("micromamba"):
            raise SystemExit("Gitea is missing. Put gitea or micromamba on the PATH.")
        options = ["--yes", "--quiet", "--channel=conda-forge", f"--prefix={installed.parents[1]}"]
        subprocess.run(["micromamba", "create", *options, "gitea"], check=True)
    return installed


def _configuration(site: Gitea, port: int, user: str) -> str:
    address = {"HTTP_ADDR": HOST, "HTTP_PORT": port, "ROOT_URL": site.url}
    sections = {
        "DEFAULT": {"RUN_USER": user},
        "server": address | {"OFFLINE_MODE": True, "DISABLE_SSH": True},
        "database": {"DB_TYPE": "sqlite3", "PATH": site.folder / "gitea.db"},
        # The cheapest hash, since each call of the API checks the password.
        "security": {"INSTALL_LOCK": True, "PASSWORD_HASH_ALGO": "pbkdf2_v1"},
        "cron.update_checker": {"ENABLED": False},
        "log": {
            "logger.access.MODE": "file",
            "ACCESS_LOG_TEMPLATE": "{{.Ctx.Req.Method}} {{.Ctx.Req.URL.RequestURI}}",
        },
        "log.file": {"FILE_NAME": site.folder / "requests.log", "FLAGS": "none"},
    }
    return "".join(
        f"[{section}]\n" + "".join(f"{name} = {value}\n" for name, value in settings.items())
        for section, settings in sections.items()
    )

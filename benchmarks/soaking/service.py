"""The process under test: its crontab, its kills, and what it uses."""

import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from benchmarks.soaking.site import TIMEOUT_SECONDS
from benchmarks.support.timing import MARSHAL_CRAWL, environment

ACCOUNT, PASSWORD = "soak", "a password for the soak test"
SERVER = """<theme>item</theme><sliceSearchLoc>{web}</sliceSearchLoc>
<account>${{MARSHAL_ACCOUNT}}</account><password>${{MARSHAL_PASSWORD}}</password>"""
CRONTAB = f"""<crontab>
<thread name="board"><parameter><period>2</period></parameter>
  <step name="renewClue"><theme>list</theme></step>
  <step name="crawl"><theme>list</theme><dupRatio>50</dupRatio></step>
  <step name="crawl"><theme>item</theme></step>
  <step name="uploadResult">{SERVER}</step>
  <step name="indexHarvest">{SERVER}</step>
  <step name="export"><theme>item</theme><to>out/items.jsonl</to></step>
</thread>
<thread name="news"><parameter><period>5</period></parameter>
  <step name="harvest"><connection>{{news}}</connection><tables>all</tables></step>
  <step name="export"><table>Page</table><to>out/pages.csv</to></step>
  <step name="prune"><keep>3</keep></step>
</thread>
<thread name="screenshot"><parameter><period>{{screenshot_period}}</period></parameter>
  <step name="harvest"><connection>{{news}};maxDepth=1</connection>
    <columns>Url,Image</columns><to>out/screenshot.jsonl</to></step>
</thread>
</crontab>"""
OPTIONS = f'options = "timeout={TIMEOUT_SECONDS}"\n'
LIST = """start = ["{site}/list/0"]
next_page = "a.next::attr(href)"
[[clues]]
theme = "item"
css = "li a::attr(href)"
"""
ITEM = '[fields]\ntitle = { css = "h1", required = true }\ntext = "p"\n'
_SECONDS_TO_END = 30


class Sample(NamedTuple):
    memory_mb: float
    open_files: int
    threads: int
    processes: int


class Service:
    def __init__(self, folder: Path, site: str, screenshot_period: float) -> None:
        self.folder, self.log = folder, folder / "serve.log"
        self.port, self._web_port = _free_ports()
        self.web = f"http://127.0.0.1:{self._web_port}/"
        self.news = f"{site}/news/0;timeout={TIMEOUT_SECONDS}"
        self.cpu_seconds = 0.0
        self._family: set[psutil.Process] = set()
        for name in ("themes", "out", "tmp"):
            (folder / name).mkdir(parents=True)
        crontab = CRONTAB.format(web=self.web, news=self.news, screenshot_period=screenshot_period)
        (folder / "crontab.xml").write_text(crontab)
        (folder / "themes/list.toml").write_text(OPTIONS + LIST.format(site=site))
        (folder / "themes/item.toml").write_text(OPTIONS + ITEM)

    def start(self) -> None:
        command = [*MARSHAL_CRAWL, "serve", "--crontab", "crontab.xml", "--web"]
        command += ["--port", str(self.port), "--web-port", str(self._web_port)]
        env = environment({"MARSHAL_ACCOUNT": ACCOUNT, "MARSHAL_PASSWORD": PASSWORD})
        env["TMPDIR"] = str(self.folder / "tmp")
        with self.log.open("a") as log:
            self._process = psutil.Popen(
                command, cwd=self.folder, env=env, stdin=subprocess.DEVNULL, stderr=log
            )

    def sample(self) -> Sample:
        process = self._process
        if process.poll() is not None:
            raise SystemExit(f"{self.log.read_text()[-3000:]}\nThe service ended by itself.")
        children = process.children(recursive=True)
        self._family.update(children)
        memory_mb = process.memory_info().rss / 1e6
        return Sample(memory_mb, process.num_fds(), process.num_threads(), 1 + len(children))

    def stop(self, *, kill: bool) -> int:
        """Only the service itself gets the signal. Its children must end without one."""
        if self._process.poll() is None:
            self.sample()
            self.cpu_seconds += sum(self._process.cpu_times()[:4])
            (self._process.kill if kill else self._process.terminate)()
        return self._process.wait(_SECONDS_TO_END)

    def end_survivors(self) -> list[str]:
        """The names of the children, of any start, that have outlived the service."""
        deadline = time.monotonic() + _SECONDS_TO_END
        while any(map(_is_alive, self._family)) and time.monotonic() < deadline:
            time.sleep(0.2)
        names = []
        for process in filter(_is_alive, self._family):
            with suppress(psutil.NoSuchProcess):
                names.append(process.name())
                process.kill()
        return names


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as a, socket.create_server(("127.0.0.1", 0)) as b:
        return a.getsockname()[1], b.getsockname()[1]

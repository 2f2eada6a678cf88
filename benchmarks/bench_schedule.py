"""The scheduler's memory over 500 rounds, each of which finds new items and runs every step."""

import re
import sqlite3
import subprocess
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import psutil

from benchmarks.support.report import at_most, print_table
from benchmarks.support.timing import MARSHAL_CRAWL, environment, scratch, tree_memory_mb

MARKS = (50, 100, 200, 300, 400, 500)
NEW_EACH_ROUND, PER_PAGE = 5, 20
CRONTAB = """<crontab><thread name="board"><parameter><period>0</period></parameter>
<step name="renewClue"><theme>list</theme></step>
<step name="crawl"><theme>list</theme><dupRatio>50</dupRatio></step>
<step name="crawl"><theme>item</theme></step>
<step name="harvest"><connection>{url}/item/1</connection></step>
<step name="export"><theme>item</theme><to>items.csv</to></step>
</thread></crontab>"""
THEMES = {
    "list": 'start = ["{url}/list/0"]\nnext_page = "a.next::attr(href)"\n'
    '[[clues]]\ntheme = "item"\ncss = "li a::attr(href)"',
    "item": '[fields]\ntitle = "h1"\ntext = "p"',
}


class Board(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    items = 0

    def do_GET(self) -> None:
        text = f"<h1>{self.path}</h1><p>{self.path * 50}</p>"
        if match := re.fullmatch(r"/list/(\d+)", self.path):
            page = int(match[1])
            Board.items += NEW_EACH_ROUND if page == 0 else 0
            left = range(Board.items, 0, -1)[page * PER_PAGE :]
            text = "".join(f'<li><a href="/item/{n}">{n}</a></li>' for n in left[:PER_PAGE])
            if len(left) > PER_PAGE:
                text += f'<a class="next" href="/list/{page + 1}">Older</a>'
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, format: str, *args: object) -> None:
        pass


def rounds_done(store: Path) -> int:
    with closing(sqlite3.connect(store)) as db:
        states = dict(db.execute("SELECT state, count(*) FROM round GROUP BY state"))
    if set(states) - {"done", "running"}:
        raise SystemExit(f"Some rounds went wrong: {states}")
    return states.get("done", 0)


def watch(folder: Path) -> list[tuple[int, float, int, int, float]]:
    command, env = [*MARSHAL_CRAWL, "schedule"], environment()
    subprocess.run([*command, "--once"], cwd=folder, env=env, check=True, capture_output=True)
    started, rows = time.perf_counter(), []
    with subprocess.Popen(command, cwd=folder, env=env, stderr=subprocess.DEVNULL) as scheduler:
        try:
            process = psutil.Process(scheduler.pid)
            for mark in MARKS:
                while rounds_done(folder / "marshal.db") < mark:
                    if scheduler.poll() is not None:
                        raise SystemExit("The scheduler ended.")
                    time.sleep(0.05)
                used = (tree_memory_mb(scheduler.pid), process.num_fds(), process.num_threads())
                rows.append((mark, *used, time.perf_counter() - started))
        finally:
            scheduler.terminate()
    return rows


def main() -> None:
    with scratch() as folder, ThreadingHTTPServer(("127.0.0.1", 0), Board) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}"
        (folder / "crontab.xml").write_text(CRONTAB.format(url=url))
        (folder / "themes").mkdir()
        for name, text in THEMES.items():
            (folder / f"themes/{name}.toml").write_text(text.format(url=url))
        try:
            rows = watch(folder)
        finally:
            server.shutdown()
    print_table(("Rounds", "Memory (MB)", "Open files", "Threads", "Seconds"), rows)
    at_most("Memory after 500 rounds against 100", rows[-1][1] / rows[1][1], 1.1)

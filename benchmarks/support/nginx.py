"""nginx on a free loopback port, serving one folder."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

HOST = "127.0.0.1"
START_SECONDS = 30

# Without a master, nginx stays the user who started it, so it reads whatever that user can.
CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{ worker_connections 1000; }}
http {{
    include /etc/nginx/mime.types;
    default_type application/octet-stream;
    sendfile on;
    keepalive_requests 1000000;
    log_format sizes '$body_bytes_sent';
    access_log sizes.log sizes;
    log_not_found off;
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    uwsgi_temp_path temp;
    scgi_temp_path temp;
    server {{
        listen {host}:{port};
        root "{folder}";
        location = /.ping {{ access_log off; return 204; }}
        {directives}
    }}
}}
"""


@dataclass(frozen=True)
class Traffic:
    requests: int
    body_bytes: int


@dataclass(frozen=True)
class Nginx:
    port: int
    log: Path

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/"

    def take_traffic(self) -> Traffic:
        """What was served since the last call."""
        self.ping()  # One process does everything, so earlier answers are now in the log.
        sizes = self.log.read_bytes().split()
        self.log.write_bytes(b"")
        return Traffic(len(sizes), sum(map(int, sizes)))

    def ping(self) -> None:
        with closing(HTTPConnection(HOST, self.port, timeout=START_SECONDS)) as connection:
            connection.request("GET", "/.ping")
            connection.getresponse()


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


@contextmanager
def nginx(folder: Path, directives: str = "") -> Iterator[Nginx]:
    """Serves `folder`. `directives` go into the server block."""
    # Debian keeps /usr/sbin off an ordinary user's PATH.
    program = shutil.which("nginx", path=os.pathsep.join([*os.get_exec_path(), "/usr/sbin"]))
    if program is None:
        raise SystemExit("nginx is missing. Run: scripts/system-packages.sh bench")
    with tempfile.TemporaryDirectory(prefix="nginx-") as home:
        server = Nginx(free_port(), Path(home, "sizes.log"))
        Path(home, "nginx.conf").write_text(
            CONFIGURATION.format(
                host=HOST, port=server.port, folder=folder.resolve(), directives=directives
            )
        )
        with subprocess.Popen([program, "-p", home, "-c", "nginx.conf", "-e", "stderr"]) as process:
            try:
                _await_start(server, process)
                yield server
            finally:
                process.terminate()


def _await_start(server: Nginx, process: subprocess.Popen[bytes]) -> None:
    deadline = time.monotonic() + START_SECONDS
    while process.poll() is None and time.monotonic() < deadline:
        try:
            return server.ping()
        except ConnectionRefusedError:
            time.sleep(0.01)
    raise SystemExit("nginx did not start.")

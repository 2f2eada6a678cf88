"""A real HTTP server on loopback that can also stall, drop, truncate and break the rules."""

import socketserver
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.client import parse_headers, responses


@dataclass
class Reply:
    body: bytes | str = b""
    status: int = 200
    headers: dict | list = field(default_factory=dict)
    type: str | None = "text/html"
    reason: str | None = None
    delay: float = 0

    def encode(self):
        body = self.body.encode() if isinstance(self.body, str) else self.body
        headers = list(self.headers.items() if isinstance(self.headers, dict) else self.headers)
        if self.type:
            headers.append(("Content-Type", self.type))
        if not any(name.lower() == "content-length" for name, _ in headers):
            headers.append(("Content-Length", len(body)))
        lines = [f"HTTP/1.1 {self.status} {self.reason or responses.get(self.status, '')}"]
        lines += [f"{name}: {value}" for name, value in headers]
        return "\r\n".join([*lines, "", ""]).encode("latin-1") + body


@dataclass
class Seen:
    """A request. A handler may write to `socket` itself and return None, which closes it."""

    method: str
    path: str
    headers: object
    body: bytes
    time: float
    socket: object


def html(title="", *links, body=""):
    anchors = "".join(f'<a href="{link}">{link}</a>' for link in links)
    return f"<html><head><title>{title}</title></head><body>{anchors}{body}</body></html>"


def redirect(location, status=302, **headers):
    return Reply(status=status, headers={"Location": location, **headers})


def in_turn(*answers):
    """Gives each answer once, and the last one from then on."""
    left = list(answers)
    return lambda request: left.pop(0) if len(left) > 1 else left[0]


class Site:
    """`routes` maps a path with its query, or "*" for any other but /robots.txt, to an answer.

    An answer is HTML text, a Reply, raw bytes (sent as they are, then the connection closes),
    None (it closes at once), or a function from the request to any of these.
    """

    def __init__(self, routes=None, host="127.0.0.1", port=0, tls=None):
        self.routes = {} if routes is None else routes
        self.requests = []
        self.most_at_once = 0
        self.closing = threading.Event()
        self._at_once = 0
        self._lock = threading.Lock()
        self._tls = tls
        self._server = _Server((host, port), lambda socket, *_: self._serve(socket))
        self.host, self.port = self._server.server_address
        self.origin = f"{'https' if tls else 'http'}://{host}:{self.port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, path="/"):
        return self.origin + path

    def paths(self):
        return [request.path for request in self.requests if request.path != "/robots.txt"]

    def count(self, path):
        return sum(request.path == path for request in self.requests)

    def close(self):
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    def _serve(self, socket):
        with suppress(OSError):
            if self._tls:
                socket = self._tls.wrap_socket(socket, server_side=True)
            with socket, socket.makefile("rb") as reader:
                while (line := reader.readline()) and not self.closing.is_set():
                    method, path, _ = line.decode("latin-1").split(" ", 2)
                    headers = parse_headers(reader)
                    body = reader.read(int(headers.get("Content-Length", 0)))
                    request = Seen(method, path, headers, body, time.monotonic(), socket)
                    answer = self._answer(request)
                    if not isinstance(answer, Reply):
                        socket.sendall(answer or b"")
                        return
                    socket.sendall(answer.encode())

    def _answer(self, request):
        with self._lock:
            self.requests.append(request)
            self._at_once += 1
            self.most_at_once = max(self.most_at_once, self._at_once)
        try:
            answer = missing = Reply(html("Not found"), 404)
            if request.path in self.routes or request.path != "/robots.txt":
                answer = self.routes.get(request.path, self.routes.get("*", missing))
            while callable(answer):
                answer = answer(request)
            if isinstance(answer, str):
                return Reply(answer, type="text/html; charset=utf-8")
            if isinstance(answer, Reply) and answer.delay:
                self.closing.wait(answer.delay)
            return answer
        finally:
            with self._lock:
                self._at_once -= 1


class _Server(socketserver.ThreadingTCPServer):
    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 512

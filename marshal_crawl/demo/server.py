"""Serve the demo site on loopback."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from marshal_crawl.demo.pages import pages
from marshal_crawl.errors import MarshalError

_TYPES = {
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
    ".txt": "text/plain",
}
_HTML = "text/html; charset=utf-8"
_FILES = {
    **{path: (_HTML, text.encode()) for path, text in pages().items()},
    **{
        f"/{file.name}": (_TYPES[file.suffix], file.read_bytes())
        for file in Path(__file__).with_name("static").iterdir()
        if file.suffix in _TYPES
    },
}


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        media_type, body = _FILES.get(self.path, (_HTML, b"<title>Not found</title>"))
        self.send_response(200 if self.path in _FILES else 404)
        self.send_header("Content-Type", media_type)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        pass


@contextmanager
def demo_site(port: int = 0) -> Iterator[str]:
    """Gives the site's URL. Port 0 is any free one."""
    try:
        server = ThreadingHTTPServer(("127.0.0.1", port), _Handler)
    except OSError as error:
        raise MarshalError(f"Cannot listen on port {port}: {error.strerror}.") from error
    with server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()

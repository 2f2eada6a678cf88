"""The web server in its own process, and plain HTTP to talk to it."""

import json
import re
from base64 import b64encode
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from urllib.parse import urlencode

from benchmarks.support.nginx import nginx
from tests.support.commands import wait_until

ACCOUNT, PASSWORD = "clerk", "pässword-7Hq"
ADMINISTRATOR = {"MARSHAL_ACCOUNT": ACCOUNT, "MARSHAL_PASSWORD": PASSWORD}


def basic(account=ACCOUNT, password=PASSWORD):
    return {"Authorization": "Basic " + b64encode(f"{account}:{password}".encode()).decode()}


@dataclass
class Response:
    status: int
    headers: HTTPMessage
    body: bytes

    def json(self):
        return json.loads(self.body)


class WebServer:
    """It is killed with `product` at the latest."""

    def __init__(self, product, *arguments, env=ADMINISTRATOR, port=0, command="web"):
        self._log = product.folder / f"web{len(list(product.folder.glob('web*.log')))}.log"
        self._has_password = "MARSHAL_PASSWORD" in env
        self._is_public = "--public-search" in arguments
        with self._log.open("w") as log:
            self.process = product.start(command, "--port", port, *arguments, env=env, stderr=log)
        wait_until(lambda: "server is at" in self.log() or self.process.poll() is not None)
        found = re.search(r"server is at .*:(\d+)/", self.log())
        assert found, self.log()
        self.port = int(found[1])
        self.url = f"http://127.0.0.1:{self.port}/"

    def log(self):
        return self._log.read_text(encoding="utf-8")

    def request(self, method, path, body=None, headers=None):
        with closing(HTTPConnection("127.0.0.1", self.port, timeout=90)) as connection:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            return Response(response.status, response.headers, response.read())

    def get(self, path, headers=None):
        """As the administrator, if there is one and no headers are given."""
        if headers is None and self._has_password:
            headers = basic()
        return self.request("GET", path, None, headers)

    def post(self, path, body=b"", headers=None):
        """As the administrator."""
        return self.request("POST", path, body, basic() | (headers or {}))

    def search(self, words, headers=None, **more):
        """Once the index has caught up. It is a guest's, if the search is open to guests."""
        headers = {} if headers is None and self._is_public else headers

        def complete_answer():
            response = self.get(f"/search?{urlencode({'q': words, **more})}", headers)
            assert response.status == 200, response
            return response.json()["complete"] and response.json()

        return wait_until(complete_answer)

    def kill(self):
        self.process.kill()
        self.process.communicate()
        assert "Traceback" not in self.log(), self.log()

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=60)
        assert self.process.returncode == 0, self.log()
        assert "Traceback" not in self.log(), self.log()


def deploy(stack, product, *arguments, **options):
    """Start a server that ends with `stack`. On PostgreSQL, its `url` leads through nginx."""
    server = stack.enter_context(closing(WebServer(product, *arguments, **options)))
    if product.on_postgres:
        location = f"location /tools/crawl/ {{ proxy_pass {server.url}; proxy_buffering off; }}"
        server.url = stack.enter_context(nginx(product.folder, location)).url + "tools/crawl/"
    return server


def press_on(tab, name):
    """Press a link or a button with Tab and Enter alone."""
    for _ in range(150):
        tab.keyboard.press("Tab")
        if tab.evaluate("document.activeElement.textContent.trim()") == name:
            assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
            return tab.keyboard.press("Enter")
    raise AssertionError(f"The keyboard does not reach {name}.")

"""A router in its own process, and a plain socket to talk to it."""

import json
import re
import socket
from dataclasses import dataclass

from tests.support.commands import wait_until


@dataclass
class Answer:
    rows: list
    end: dict

    @property
    def code(self):
        return self.end["error"]["code"]

    def column(self, name):
        assert "done" in self.end, self.end
        return [row[name] for row in self.rows]


class Peer:
    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), timeout=90)
        self._reader = self.socket.makefile("rb")

    def send(self, **request):
        self.socket.sendall(json.dumps(request).encode() + b"\n")

    def read(self):
        """The next reply, or None at the end of the connection."""
        return json.loads(self._reader.readline() or "null")

    def answers(self, count):
        """By id, in the order in which they ended."""
        rows, ended = {}, {}
        while len(ended) < count:
            reply = self.read()
            if "row" in reply:
                rows.setdefault(reply["id"], []).append(reply["row"])
            elif "progress" not in reply:
                ended[reply["id"]] = Answer(rows.pop(reply["id"], []), reply)
        return ended

    def answer(self):
        [answer] = self.answers(1).values()
        return answer

    def ask(self, **request):
        self.send(**request)
        return self.answer()

    def close(self):
        self._reader.close()
        self.socket.close()


class Router:
    def __init__(self, product, *arguments, env=None):
        self.product = product
        self._log = product.folder / "router.log"
        self._peers = []
        with self._log.open("w") as log:
            self.process = product.start("serve", "--port", 0, *arguments, env=env, stderr=log)
        wait_until(lambda: "listens on" in self.log() or self.process.poll() is not None)
        found = re.search(r"listens on .*:(\d+)", self.log())
        assert found, self.log()
        self.port = int(found[1])

    def log(self):
        return self._log.read_text(encoding="utf-8")

    def connect(self):
        self._peers.append(Peer(self.port))
        return self._peers[-1]

    def ask(self, **request):
        peer = Peer(self.port)
        try:
            return peer.ask(**request)
        finally:
            peer.close()

    def status(self):
        return self.ask(op="status").rows[0]

    def wait_until_idle(self):
        wait_until(lambda: not (status := self.status())["running"] and not status["waiting"])

    def close(self):
        for peer in self._peers:
            peer.close()
        self.process.terminate()
        self.process.communicate(timeout=60)
        assert "Traceback" not in self.log(), self.log()

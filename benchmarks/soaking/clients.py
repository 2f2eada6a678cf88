"""Clients of the router and the web server, some of which leave before their answer."""

import html
import http.client
import json
import random
import re
import threading
from base64 import b64encode
from collections import Counter
from typing import Any
from urllib.error import HTTPError
from urllib.parse import urljoin
from urllib.request import ProxyHandler, Request, build_opener

from benchmarks.soaking.service import ACCOUNT, PASSWORD, Service
from benchmarks.soaking.site import NEWS_PAGES, FaultySite, record_of
from marshal_crawl import Client
from marshal_crawl.router.protocol import RouterError

# What a faulty site, a kill, pruning or an empty store explains.
EXPLAINED = {"answered", "no_answer", "run_failed", "not_stored", "pruned"}
_PAUSE_SECONDS = 0.4
_CLICKS = 5
_SIGN_IN = {"Authorization": "Basic " + b64encode(f"{ACCOUNT}:{PASSWORD}".encode()).decode()}
_OPENER = build_opener(ProxyHandler({}))


def get(url: str) -> bytes:
    with _OPENER.open(Request(url, headers=_SIGN_IN), timeout=60) as answer:
        return answer.read()


def search(service: Service, number: int) -> dict[str, Any]:
    return json.loads(get(f"{service.web}search?theme=item&q={record_of(number)['title']}"))


class Visitor(threading.Thread):
    def __init__(self, service: Service, site: FaultySite, seed: int) -> None:
        super().__init__(daemon=True)
        self.outcomes: Counter[str] = Counter()
        self._service, self._site = service, site
        self._random = random.Random(seed)
        self._leaving = threading.Event()

    def run(self) -> None:
        with Client(port=self._service.port, timeout=60) as client:
            while not self._leaving.wait(_PAUSE_SECONDS):
                self.outcomes[self._outcome(client)] += 1

    def leave(self) -> None:
        self._leaving.set()
        self.join()

    def _outcome(self, client: Client) -> str:
        try:
            if self._random.random() < 0.5:
                self._ask_router(client)
            else:
                self._ask_web_server()
        except RouterError as error:
            return str(error.code)
        except HTTPError as error:
            # A run may be pruned between two clicks.
            if error.code == 404 and b"has been pruned" in error.read():
                return "pruned"
            return f"HTTP {error.code} for {error.url}"
        except (OSError, http.client.HTTPException):
            return "no_answer"
        except Exception as error:
            return repr(error)
        return "answered"

    def _ask_router(self, client: Client) -> None:
        news = {"connection": self._service.news}
        page = f"{self._site.url}/news/{self._random.randrange(NEWS_PAGES)}"
        requests = [
            {"table": "Page", **news},
            {"table": "Page-AHref", "where": {"Url": page}, **news},
            {"table": "Page", "source": "store", **news},
            {"theme": "item", "limit": 200},
            {"op": "changes", **news},
            {"op": "search", "q": "edition"},
            {"op": "status"},
        ]
        is_impatient = self._random.random() < 0.2
        for _ in client.ask(**self._random.choice(requests)):
            if is_impatient:
                break

    def _ask_web_server(self) -> None:
        service = self._service
        if self._random.random() < 0.5:
            search(service, self._random.randint(1, self._site.items))
            return
        url = service.web
        for _ in range(_CLICKS):
            hrefs = re.findall(r'<a [^>]*?href="([^"]*)"', get(url).decode(errors="replace"))
            links = (urljoin(url, html.unescape(href)) for href in hrefs)
            if not (own := [link for link in links if link.startswith(service.web)]):
                break
            url = self._random.choice(own)

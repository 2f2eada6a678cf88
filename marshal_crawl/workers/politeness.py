"""Keep a host's limits across all workers together.

A process holds some of the host's connections for as long as it has use for them, so that a request
costs the store nothing unless there is a delay to keep.
"""

import asyncio
import math
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic

from marshal_crawl.download.hosts import Host
from marshal_crawl.download.network import Network
from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import limits
from marshal_crawl.store.db.database import Busy, Database, writing_to
from marshal_crawl.store.workers import hosts
from marshal_crawl.store.workers.hosts import Share, fair_share
from marshal_crawl.store.workers.workers import THIS_PROCESS

_FRESH_SECONDS = 0.025
# Connections are given back after so long without use.
_LINGER_SECONDS = 0.25
_TURN_MS = 1000
_LONGEST_MS = 10**12


@contextmanager
def sharing_hosts(db: Database, network: Network) -> Iterator[None]:
    """Make the network keep its limits with other processes. An inner use joins the outer."""
    if not network.peer_makers:
        db.write_soon(lambda: hosts.forget_quiet_hosts(db, limits().wait_seconds * 1000))
    with network.sharing(partial(StorePeers, db)):
        yield


class StorePeers:
    def __init__(self, db: Database, name: str, host: Host) -> None:
        self._db = db
        self._name = name
        self._host = host
        self._limit = self._allowed = self._wanted = 0
        self._wanted_until = self._fresh_until = 0.0
        self._keeping: asyncio.Task[None] | None = None

    def allowance(self, connections: int) -> int:
        self._limit = connections
        now = monotonic()
        self._note_demand(now)
        if now > self._fresh_until:
            self._agree()
        if self._keeping is None:
            self._keeping = asyncio.create_task(self._keep_agreeing())
        return self._allowed

    def take_turn(self, gap: float) -> float:
        db, left = self._db, 0
        with suppress(Busy), writing_to(self._name):
            state = hosts.read_host(db, self._name)
            # A start in the future means that the clock was set back.
            opens = state.last_start + math.ceil(gap * 1000) if state.last_start <= state.now else 0
            left = max(opens, state.closed_until) - state.now
            start = partial(hosts.start_request, db, self._name, state.last_start)
            if left < 0 and db.retry_transaction(start, wait=False):
                return 0
        self._fresh_until = 0
        # Chance decides among the processes that wake together.
        return min(max(left, 0) / 1000, 1) + random.uniform(0.001, 0.004)

    def close_for(self, seconds: float) -> None:
        self._note(hosts.close_host, math.ceil(min(seconds * 1000, _LONGEST_MS)))

    def set_penalty(self, seconds: float) -> None:
        self._note(hosts.set_penalty, seconds)

    def leave(self) -> None:
        if self._keeping:
            self._keeping.cancel()
            with suppress(StoreError):
                self._note(hosts.save_share, THIS_PROCESS, Share())

    def _note(self, write: Callable[..., None], *values: object) -> None:
        with writing_to(self._name):
            self._db.write_soon(lambda: write(self._db, self._name, *values))

    def _note_demand(self, now: float) -> None:
        demand = min(self._host.demand, self._limit)
        if demand >= self._wanted or now > self._wanted_until:
            self._wanted, self._wanted_until = demand, now + _LINGER_SECONDS

    async def _keep_agreeing(self) -> None:
        try:
            # A request that waits meets the same trouble when it wakes, and reports it.
            with suppress(StoreError):
                while self._wanted:
                    await asyncio.sleep(_FRESH_SECONDS)
                    self._note_demand(now := monotonic())
                    if now > self._fresh_until or not self._wanted:
                        self._agree()
        finally:
            self._keeping, self._fresh_until = None, 0
            self._host.wake()

    def _agree(self) -> None:
        """Renew this process's share. While another writer is in the way, the old one holds."""
        with suppress(Busy), writing_to(self._name):
            self._renew_share()

    def _renew_share(self) -> None:
        state = hosts.read_host(self._db, self._name)
        saved, (share, allowed) = state.shares.get(THIS_PROCESS, Share()), self._share_in(state)
        is_ageing = share.expires_at - saved.expires_at > limits().lease_seconds * 1000 / 3
        if share[:2] != saved[:2] or (is_ageing and share.wanted):
            allowed = self._db.retry_transaction(self._save_share, wait=False)
        self._host.learn((state.closed_until - state.now) / 1000, state.penalty)
        if allowed > self._allowed:
            self._host.wake()
        self._allowed, self._fresh_until = allowed, monotonic() + _FRESH_SECONDS

    def _save_share(self) -> int:
        share, allowed = self._share_in(hosts.read_host(self._db, self._name))
        hosts.save_share(self._db, self._name, THIS_PROCESS, share)
        return allowed

    def _share_in(self, state: hosts.HostState) -> tuple[Share, int]:
        """Return what to hold, which covers the requests under way, and how much of that to use."""
        wanted = {name: share.wanted for name, share in state.shares.items()}
        wanted[THIS_PROCESS] = self._wanted
        fair = fair_share(self._limit, wanted, THIS_PROCESS, state.now // _TURN_MS)
        others = sum(share.held for name, share in state.shares.items() if name != THIS_PROCESS)
        allowed = max(min(fair, self._limit - others), 0)
        expires_at = state.now + limits().lease_seconds * 1000
        return Share(max(allowed, self._host.active), self._wanted, expires_at), allowed

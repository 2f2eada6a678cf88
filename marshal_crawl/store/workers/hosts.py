"""Record what the processes on a store have agreed about a host, and divide its connections."""

from collections.abc import Mapping
from typing import NamedTuple

from marshal_crawl.model.times import DAY_MS
from marshal_crawl.store.db.database import Database


class Share(NamedTuple):
    held: int = 0
    wanted: int = 0
    expires_at: int = 0


def fair_share(limit: int, wanted: Mapping[str, int], who: str, turn: int) -> int:
    """Divide the connections equally, and give what one does not want to the others.

    With more processes than connections, `turn` says which of them go without.
    """
    names = sorted(name for name in wanted if wanted[name])
    if len(names) > limit:
        first = turn * limit % len(names)
        return int(who in (names * 2)[first : first + limit])
    for index, name in enumerate(sorted(names, key=wanted.__getitem__)):
        part = min(wanted[name], limit // (len(names) - index))
        if name == who:
            return part
        limit -= part
    return 0


class HostState(NamedTuple):
    now: int
    last_start: int
    closed_until: int
    penalty: float
    shares: dict[str, Share]


def read_host(db: Database, name: str) -> HostState:
    """Read what is agreed about a host. A new one is added, which may raise `Busy`."""
    rows = db.query(
        f"""SELECT {db.clock}, last_start, closed_until, penalty, process, held, wanted, expires_at
        FROM host LEFT JOIN host_share ON host = name WHERE name = ?""",
        (name,),
    )
    if not rows:
        add = "INSERT INTO host (name) VALUES (?) ON CONFLICT (name) DO NOTHING"
        db.retry_transaction(lambda: db.execute(add, (name,)), wait=False)
        return read_host(db, name)
    now, last_start, closed_until, penalty = rows[0][:4]
    shares = {row[4]: Share(*row[5:]) for row in rows if row[4] and row[7] > now}
    return HostState(now, last_start, closed_until, penalty, shares)


def save_share(db: Database, name: str, process: str, share: Share) -> None:
    db.execute("DELETE FROM host_share WHERE host = ? AND process = ?", (name, process))
    if share.held or share.wanted:
        sql = "INSERT INTO host_share (host, process, held, wanted, expires_at) VALUES (?,?,?,?,?)"
        db.execute(sql, (name, process, *share))


def start_request(db: Database, name: str, last_start: int) -> bool:
    """Record a request's start. False if another has started since `last_start` was read."""
    sql = f"UPDATE host SET last_start = {db.clock} WHERE name = ? AND last_start = ?"
    return bool(db.execute(sql, (name, last_start)))


def close_host(db: Database, name: str, milliseconds: int) -> None:
    until = f"{db.clock} + ?"
    sql = f"UPDATE host SET closed_until = {until} WHERE name = ? AND closed_until < {until}"
    db.execute(sql, (milliseconds, name, milliseconds))


def set_penalty(db: Database, name: str, seconds: float) -> None:
    db.execute("UPDATE host SET penalty = ? WHERE name = ?", (seconds, name))


def forget_quiet_hosts(db: Database, longest_wait_ms: int) -> None:
    """Forget the hosts that nobody uses.

    A wait past the longest has stopped its run, and a later run may ask again.
    """
    db.execute(f"DELETE FROM host_share WHERE expires_at < {db.clock}")
    db.execute(
        f"""DELETE FROM host WHERE name NOT IN (SELECT host FROM host_share)
        AND (closed_until > {db.clock} + ?
            OR (closed_until < {db.clock} AND last_start < {db.clock} - {DAY_MS}))""",
        (longest_wait_ms,),
    )

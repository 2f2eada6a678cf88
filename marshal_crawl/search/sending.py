"""Sending a server what it has not confirmed of a theme."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from marshal_crawl.search.outbox import Outbox, Parcel
from marshal_crawl.search.remote import Remote, UnknownReceipt
from marshal_crawl.store.database import Database
from marshal_crawl.store.deliveries import Delivery, last_delivery, save_delivery
from marshal_crawl.store.index_queue import private_themes

_RECEIPT = re.compile(r"[\w-]{1,200}")
InThread = Callable[[Callable[[Database], Parcel]], Awaitable[Parcel]]


@dataclass
class Upload:
    db: Database
    in_thread: InThread
    remote: Remote
    theme: str
    files: int = 0
    # Records that the server kept its own version of.
    outdated: int = 0
    was_lost: bool = False

    async def run(self) -> None:
        try:
            await self._send(last_delivery(self.db, self.remote.url, self.theme))
        except UnknownReceipt:
            self.was_lost = True
            await self._send(None)

    def summary(self) -> str:
        files = f"{self.files:,} result file{'' if self.files == 1 else 's'}"
        lost = " It had lost what it was sent before." if self.was_lost else ""
        kept = f" It keeps a higher version of {self.outdated:,} records." if self.outdated else ""
        return f"Sent {files} to {self.remote.url}.{lost}{kept}"

    async def _send(self, last: Delivery | None) -> None:
        sequence, receipt = last or Delivery()
        outbox = Outbox(self.theme, sequence)
        # An empty zip asks whether the server still has everything.
        must_ask = last is None or receipt is not None
        while (parcel := await self.in_thread(outbox.next_parcel)).files or must_ask:
            is_private = self.theme in private_themes(self.db)
            said = await self.remote.upload(self.theme, parcel.zip, receipt, is_private)
            given, outdated = said.get("receipt"), said.get("outdated")
            receipt = given if isinstance(given, str) and _RECEIPT.fullmatch(given) else None
            save_delivery(self.db, self.remote.url, self.theme, Delivery(parcel.sequence, receipt))
            self.files += parcel.files
            self.outdated += outdated if isinstance(outdated, int) else 0
            must_ask = False

"""Stop while the disk still has room to finish a commit, and for other programs."""

from marshal_crawl.errors import StoreError
from marshal_crawl.model.limits import MB, limits, variable
from marshal_crawl.store.db.database import Database


def require_space(db: Database) -> None:
    free, reserve = db.free_bytes(), limits().free_disk_bytes
    if free is not None and free < reserve:
        raise StoreError(
            f"The disk of {db.name} is nearly full: {free // MB:,} MB are free, and "
            f"{variable('free_disk_bytes')} keeps {reserve // MB:,} MB in reserve. What was stored "
            "is kept. Make room, for example with `marshal-crawl prune`, and the same command "
            "carries on."
        )

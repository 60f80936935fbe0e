"""The auditor's own memory: each run's facts, when it is due, its verdict and its anomalies.

base      the interface
fleet     which replicas are live and what they missed, the same for both ledgers
gaps      merging the intervals in which nothing was observed
common    the order of anomalies, and other small rules that both ledgers follow
sqlite    one file, for the processes of one machine
redis     one server or a Cluster, for replicas anywhere
"""

from pathlib import Path

from auditor.errors import UsageError
from auditor.ledger.base import Ledger
from auditor.text import redacted

__all__ = ["default_path", "open_ledger"]


def default_path() -> Path:
    from platformdirs import user_state_path

    return user_state_path("auditor", appauthor=False) / "ledger.db"


async def open_ledger(url: str | None, service: str | None, *, create: bool = True) -> Ledger:
    """Open `url`, or the default file. With no `service`, take the only one that is there.

    A ledger that is only out of reach for now (down, locked, full) opens all the same, unless
    `create` is false: a reader has nothing else to get on with.
    """
    scheme, _, rest = (url or "").strip().partition("://")
    if scheme.lower() in ("redis", "rediss") and rest:
        from auditor.ledger.redis import open_redis

        return await open_redis(f"{scheme.lower()}://{rest}", service, create=create)
    if url is None:
        path = default_path()
    elif scheme.lower() == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        path = Path(rest[1:])
    else:
        # Text with no scheme may be a mistyped URL, whose password `redacted` would leave in.
        shown = redacted(url).rpartition("@")[2]
        raise UsageError(
            f"ledger {shown!r} is not sqlite:///PATH (four slashes before an absolute path), "
            "redis://HOST or rediss://HOST"
        )
    from auditor.ledger.sqlite import open_sqlite

    return await open_sqlite(path, service, create=create)

"""The auditor's own memory: each run's facts, when it is due, its verdict and its findings.

A finding is an anomaly or a suspect. Both are stored and listed alike, in lists of their own.

base      the interface
fleet     which replicas are live and what they missed, the same for both ledgers
gaps      merging the intervals in which nothing was observed
common    the order of findings, and other small rules that both ledgers follow
newer     reading what a newer release wrote
sqlite    one file, for the processes of one machine
redis     one server, Sentinel or a Cluster, for replicas anywhere
"""

from pathlib import Path

from auditor.ledger.base import Fleet, Identity, Ledger, LedgerError
from auditor.util.errors import UsageError
from auditor.util.text import redacted

__all__ = ["default_path", "open_ledger", "probe_ledger"]


def default_path() -> Path:
    from platformdirs import user_state_path

    return user_state_path("auditor", appauthor=False) / "ledger.db"


async def open_ledger(url: str | None, service: str | None, *, create: bool = True) -> Ledger:
    """Open `url`, or the default file. With no `service`, take the only one that is there.

    A ledger that is only out of reach for now (down, locked, full) opens all the same, unless
    `create` is false: a reader has nothing else to get on with.
    """
    place = _locate(url)
    if isinstance(place, Path):
        from auditor.ledger.sqlite import open_sqlite

        try:
            return await open_sqlite(place, service, create=create)
        except UsageError as error:
            if url is not None:
                raise
            raise UsageError(f"{error} (this is the default; --ledger names another)") from None
    from auditor.ledger.redis import open_redis

    return await open_redis(place, service, create=create)


async def probe_ledger(url: str | None, service: str) -> tuple[Identity, Fleet] | None:
    """As `Ledger.describe`, changing nothing: None if a proxy would be the first there.

    Raises `UsageError` if a proxy could not use the ledger just now.
    """
    place = _locate(url)
    try:
        if isinstance(place, Path):
            from auditor.ledger.sqlite import probe_sqlite

            return await probe_sqlite(place, service)
        ledger = await open_ledger(place, service)
        try:
            return await ledger.describe()
        finally:
            await ledger.close()
    except LedgerError as error:
        raise UsageError(str(error)) from None


def _locate(url: str | None) -> Path | str:
    """A SQLite file's path, or a Redis URL."""
    if url is None:
        return default_path()
    scheme, _, rest = url.strip().partition("://")
    scheme = scheme.lower()
    if scheme in ("redis", "rediss", "redis+sentinel", "rediss+sentinel") and rest:
        return f"{scheme}://{rest}"
    if scheme == "sqlite" and rest.startswith("/") and rest not in ("/", "/:memory:"):
        return Path(rest[1:])
    raise UsageError(
        f"ledger {redacted(url)!r} is not sqlite:///PATH (four slashes before an absolute path), "
        "redis[s]://HOST or redis[s]+sentinel://HOST/PRIMARY"
    )

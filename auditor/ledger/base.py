"""The interface that both ledgers serve.

A ledger keeps each run's facts as opaque JSON lines, and the time at which the run is next due.
Times are passed in; its own clock only tells which replicas are live, and sets theirs. Everything
is scoped to one service.
"""

from collections.abc import AsyncIterator, Sequence
from typing import Generic, Protocol, TypeVar

import msgspec

from auditor.model.facts import Gap, RunKey
from auditor.model.findings import Anomaly, Kind, Signs, Suspect, Verdict
from auditor.model.rules import Limits
from auditor.model.statuses import Status

Finding = TypeVar("Finding", bound=Anomaly, covariant=True)


class LedgerError(Exception):
    """The ledger cannot be used just now. The message holds no credential."""

    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        #: `unreachable`, `locked`, `full`, `corrupt` or `other`: a metric label.
        self.reason = reason


class Identity(msgspec.Struct, frozen=True, kw_only=True):
    """What a replica judges with. An export carries that of the latest replica to join."""

    #: Unique to one process, from its start to its end.
    replica: str
    format: int
    profile: str
    digest: str
    #: The profile as YAML that needs no other file. In format 1 a built-in one's is empty.
    profile_text: str
    limits: Limits


class Joined(msgspec.Struct, kw_only=True):
    #: The key that callers are hashed with: made once, in the ledger, and never exported.
    caller_key: bytes
    #: The time that replicas agree on: the server's clock for Redis. For SQLite it is that of the
    #: live replicas; with none, the wall clock, or the last time any was heard if that is later.
    now: float


class Entry(msgspec.Struct, gc=False):
    """Facts to add to one run."""

    key: RunKey
    lines: bytes
    #: The run becomes due no later than this.
    due: float
    #: Only this replica can read the run's store, so only it may lease the run while it lives.
    pinned: bool = False
    #: A new claim awaits its check: a run without an anomaly becomes `pending`. So does a new run.
    awaits: bool = False


class Fleet(msgspec.Struct, kw_only=True):
    """What the replicas have seen, together."""

    #: Every live replica has flushed its facts up to this time.
    watermark: float
    #: Intervals in which no run was fully observed, merged and in order.
    gaps: list[Gap]
    #: Whether any live replica has another format or profile.
    mixed: bool = False
    #: The ledger's time, as in `Joined`, for a replica to correct its drift by.
    now: float | None = None
    #: As in `Joined`. It changes only if a newcomer was first to reach a ledger that had lost it.
    caller_key: bytes = b""
    #: The signs that the other live replicas have published, by their names.
    signs: dict[str, Signs] = {}


class Lease(msgspec.Struct, gc=False):
    key: RunKey
    lines: bytes
    #: What the last commit left for the next holder; empty at first.
    memo: bytes
    #: The ledger's own proof of this lease.
    token: str


class Commit(msgspec.Struct, gc=False):
    lease: Lease
    #: Facts to add; or, with `replace`, to stand in for `lease.lines`. Facts that were appended
    #: during the lease are kept either way, and so is the due time that came with them.
    lines: bytes
    replace: bool
    memo: bytes
    verdict: Verdict
    reason: str
    due: float | None
    #: New anomalies. One whose id is already in the ledger is not stored or queued again.
    anomalies: Sequence[Anomaly] = ()
    #: All the run's suspects, in place of those that it had. None leaves them as they are, and
    #: costs nothing. A suspect whose id is an anomaly's is not kept.
    suspects: Sequence[Suspect] | None = None


class StoredRun(msgspec.Struct, kw_only=True):
    key: RunKey
    lines: bytes
    verdict: Verdict
    reason: str
    anomalies: list[Anomaly]
    suspects: list[Suspect] = []


class Query(msgspec.Struct, kw_only=True):
    """Which anomalies or suspects to list, newest first."""

    kind: Kind | None = None
    route: str | None = None
    client_status: Status | None = None
    persisted_status: Status | None = None
    known: bool | None = None
    run_id: str | None = None
    #: Text that the run id holds.
    search: str | None = None
    since: float | None = None
    #: The `cursor` of the page before. A malformed one raises ValueError.
    cursor: str | None = None
    limit: int = 100


class Page(msgspec.Struct, Generic[Finding], kw_only=True):
    findings: Sequence[Finding]
    cursor: str | None


class Totals(msgspec.Struct, kw_only=True):
    """Counts of what the ledger holds now. Reading them takes constant time."""

    runs: dict[Verdict, int]
    #: Inconclusive runs, by reason.
    reasons: dict[str, int]
    anomalies: dict[Kind, int]
    #: Those of `anomalies` that are known issues.
    known: dict[Kind, int]
    suspects: dict[Kind, int]
    known_suspects: dict[Kind, int]
    #: How long the most overdue run has been waiting, in seconds.
    backlog: float
    size: int


class Retention(msgspec.Struct, frozen=True, kw_only=True):
    """Runs go by age since their last fact, and oldest first past `size`; anomalies go last.

    A suspect goes with its run, and does not make the run stay longer.
    """

    runs: float = 24 * 3600.0
    anomalies: float = 30 * 24 * 3600.0
    size: int = 1024**3


class Ledger(Protocol):
    """Any method may raise `LedgerError`, and none blocks the event loop."""

    async def join(self, identity: Identity, lapse: float, pid: int | None = None) -> Joined:
        """Register this process as a replica, which counts as dead after `lapse` of silence.

        `pid` is the process that relays its traffic, if that is another. A time in which no
        replica was live leaves a gap.
        """

    async def append(
        self,
        entries: Sequence[Entry],
        gaps: Sequence[Gap],
        flushed: float,
        signs: Signs | None = None,
    ) -> Fleet:
        """Add facts and gaps for all runs, then publish this replica's signs and flushed time.

        A replica found to have lapsed leaves a gap from its last flush to now, as does a ledger
        that has lost its contents, and so does all the time that the fleet is mixed. After an
        error the same call may be made again; the judge ignores a fact that it gets twice.
        """

    async def leave(self, now: float) -> None:
        """This replica has flushed everything and is stopping, which leaves no gap."""

    async def lease(self, now: float, until: float, limit: int) -> list[Lease]:
        """Take the runs that are most overdue. Each is due again at `until` unless committed."""

    async def commit(self, commits: Sequence[Commit], now: float, outbox: bool) -> list[bool]:
        """Store each result atomically, unless its lease has passed to another holder.

        With `outbox`, new anomalies that are not known issues are queued for delivery too.
        Suspects never are.
        """

    async def take_events(self, now: float, until: float, limit: int) -> list[tuple[Anomaly, int]]:
        """Lease queued anomalies until a time, each with its number of earlier attempts."""

    async def settle_event(self, anomaly_id: str, retry_at: float | None) -> None:
        """Remove an event from the outbox, or put it off."""

    async def runs(self, run_id: str) -> list[StoredRun]:
        """The runs with this id, in any scope."""

    async def anomalies(self, query: Query) -> Page[Anomaly]: ...

    async def suspects(self, query: Query) -> Page[Suspect]: ...

    async def totals(self, now: float) -> Totals: ...

    async def describe(self) -> tuple[Identity, Fleet] | None:
        """The latest replica to join and the state of the fleet; None if none ever has."""

    def scan(self) -> AsyncIterator[StoredRun]:
        """Every run, in bounded memory."""

    async def prune(self, now: float, retention: Retention) -> dict[str, int]:
        """Apply retention, in a bounded step. Returns how much was dropped, by reason.

        Only losses count: pending runs (`retention_pending`), undelivered events
        (`retention_event`), and anomalies dropped for size (`retention_anomaly`).
        """

    async def close(self) -> None: ...

"""Small rules that both ledgers follow."""

import re
import struct
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, Generic

import msgspec

from auditor.ledger.base import Finding, Page, Query, Retention, Totals
from auditor.ledger.newer import Body, read_findings
from auditor.model.findings import KINDS, VERDICTS, Anomaly, Kind, Suspect
from auditor.util.errors import UsageError

#: The names of what `prune` counts, in the order in which a step returns them.
LOSSES = ("retention_pending", "retention_event", "retention_anomaly")

#: The most steps in one `prune`. Appends get their turn between them.
PRUNE_STEPS = 200


class FindingList(msgspec.Struct, Generic[Finding], frozen=True):
    """One of a ledger's two lists."""

    #: Its table in SQLite, and its name in the scripts for Redis.
    name: str
    #: Put before a kind, in the counts.
    prefix: str
    shape: type[Finding]

    def page(self, newest: Sequence[tuple[str, Body]], limit: int) -> Page[Finding]:
        """A page from up to `limit` + 1 positions and bodies; the extra one shows more follow."""
        found = read_findings((body for _, body in newest[:limit]), self.shape)
        return Page(
            findings=found, cursor=newest[limit - 1][0] if len(newest) > limit > 0 else None
        )

    def by_kind(self, counts: Counter[str]) -> dict[Kind, int]:
        """Every kind of this release, and those of a newer one that the ledger holds."""
        kinds: dict[Any, int] = dict.fromkeys(KINDS, 0)
        for group, count in counts.items():
            prefix, colon, kind = group.rpartition(":")
            if count and prefix + colon == self.prefix and group not in VERDICTS:
                kinds[kind] = count
        return kinds


ANOMALIES = FindingList("anomalies", "", Anomaly)
SUSPECTS = FindingList("suspects", "suspect:", Suspect)


def position(at: float, finding_id: str = "") -> str:
    """Text that sorts as findings are listed: by time, then by id. It is also the cursor."""
    return struct.pack(">d", max(0.0, at)).hex() + finding_id


def bounds(query: Query) -> tuple[str, str]:
    """The positions that a query lists: from the first, up to but not including the second."""
    if query.cursor is not None and not re.fullmatch(r"[0-9a-f]{16}[!-~]+", query.cursor):
        raise ValueError("the cursor is not one that a page gave")
    return position(query.since or 0.0), query.cursor or "g"


def totals_of(counts: Iterable[tuple[str, str, int]], backlog: float, size: int) -> Totals:
    """Sum counts of (verdict, reason) for runs, and of (kind, "known" or "") for findings."""
    groups: Counter[str] = Counter()
    known: Counter[str] = Counter()
    reasons: Counter[str] = Counter()
    for group, detail, count in counts:
        if group not in VERDICTS and detail not in ("", "known"):
            group, detail = "inconclusive", "profile_changed"  # A newer release's verdict.
        groups[group] += count
        if group == "inconclusive":
            reasons[detail] += count
        elif detail == "known":
            known[group] += count
    return Totals(
        runs={verdict: groups[verdict] for verdict in VERDICTS},
        reasons=dict(+reasons),
        anomalies=ANOMALIES.by_kind(groups),
        known=ANOMALIES.by_kind(known),
        suspects=SUSPECTS.by_kind(groups),
        known_suspects=SUSPECTS.by_kind(known),
        backlog=max(0.0, backlog),
        size=size,
    )


def size_to_keep(retention: Retention) -> int:
    """What pruning aims for, which leaves room for all that arrives before it runs again."""
    return retention.size * 7 // 8


def choose_service(wanted: str | None, services: Iterable[str], ledger: str) -> str:
    """The service that a reader means. In an empty ledger, any name finds nothing."""
    names = sorted(services)
    if not names or wanted in names:
        return wanted or ""
    if wanted is None and len(names) == 1:
        return names[0]
    problem = "several services" if wanted is None else f"no service {wanted!r}"
    raise UsageError(f"ledger {ledger} has {problem}; give --service one of: {', '.join(names)}")

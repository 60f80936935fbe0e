"""What `replay` and `check` found."""

import io
from collections import Counter
from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Literal

import msgspec

from auditor.ledger.base import Ledger, StoredRun
from auditor.model.findings import Anomaly

if TYPE_CHECKING:
    from auditor.signals.known import KnownIssues

Format = Literal["table", "json", "junit", "html"]

_REPLAY_ADVICE = {
    "no_reading": "the store was not read, or not late enough; give --store to read it now, and "
    "--assume-settled if nothing changed after the recording",
    "gap": "part of the traffic was not recorded, or time passed before the store was read; "
    "record with bodies, and give --assume-settled if nothing changed after the recording",
}
_ADVICE = {
    "no_reading": "the store was not read, or not late enough; check --store and --max-reads",
    "store_unreadable": "the store could not be read, or never returned any record; check --store",
    "store_denied": "the store refused the read; set AUDITOR_STORE_HEADERS",
    "unmapped_status": "a status is not in the profile; `auditor profile test` lists them",
    "superseded": "a command changed the run before the store could bear the claim out",
    "moved_on": "the status can move on unseen, and the store was read too late to tell",
    "deleted": "the record was deleted before it could bear the claim out",
    "gap": "part of the traffic was not observed",
    "profile_changed": "it was recorded under another version of the profile",
}

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(StoredRun).decode


class _Spool:
    """A list of runs that moves to disk as it grows."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(max_size=4 * 1024 * 1024)  # noqa: SIM115

    def append(self, run: StoredRun) -> None:
        self._file.write(_encode(run) + b"\n")

    def __iter__(self) -> Iterator[StoredRun]:
        self._file.seek(0)
        yield from map(_decode, self._file)

    def __del__(self) -> None:
        self._file.close()


class Report:
    """Add every run first, then read."""

    def __init__(
        self, *, replayed: bool = False, known: "KnownIssues | None" = None, now: float = 0.0
    ) -> None:
        #: What was audited, such as the profile and the input.
        self.about: dict[str, str] = {}
        self.runs = {"consistent": 0, "anomaly": 0, "inconclusive": 0}
        #: Inconclusive runs, by reason.
        self.reasons: Counter[str] = Counter()
        self.anomaly_count = self.known_count = 0
        #: Exchanges that were seen, and those that a route matched.
        self.requests = self.matched = 0
        #: What went unaudited, by reason.
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []
        #: Runs with an anomaly, with their facts; and all the others, without.
        self.flagged, self.unflagged = _Spool(), _Spool()
        self._advice = _ADVICE | _REPLAY_ADVICE if replayed else _ADVICE
        self._known, self._now = known, now

    def add(self, run: StoredRun) -> None:
        """A run that is still pending counts as inconclusive."""
        if run.anomalies:
            self.runs["anomaly"] += 1
            for anomaly in run.anomalies:
                if self._known:
                    anomaly.known = self._known.reason(anomaly, self._now)
                self.known_count += anomaly.known is not None
                self.anomaly_count += anomaly.known is None
            self.flagged.append(run)
            return
        run.lines = b""
        if run.verdict != "consistent":
            run.verdict, run.reason = "inconclusive", run.reason or "no_reading"
            self.reasons[run.reason] += 1
        self.runs[run.verdict] += 1
        self.unflagged.append(run)

    def anomalies(self, *, known: bool = False) -> Iterator[Anomaly]:
        """Those that fail the audit, or else the known issues."""
        runs = self.flagged if (self.known_count if known else self.anomaly_count) else ()
        return (a for run in runs for a in run.anomalies if (a.known is not None) == known)

    def advice(self, reason: str) -> str:
        return self._advice.get(reason, reason)

    @property
    def audited(self) -> int:
        return self.runs["consistent"] + self.runs["anomaly"]

    @property
    def exit_code(self) -> int:
        if self.anomaly_count:
            return 1
        return 0 if self.audited else 3

    @property
    def remarks(self) -> list[str]:
        """The notes, then what went unaudited besides the inconclusive runs."""
        remarks = list(self.notes)
        if self.dropped:
            counts = ", ".join(f"{reason} {n}" for reason, n in sorted(self.dropped.items()))
            remarks.append(f"Not audited: {counts}.")
        if not any(self.runs.values()):
            remarks.append(
                "No request named a run: `auditor profile test` shows what the profile matches."
                if self.requests
                else "There was no traffic to audit."
            )
        return remarks


async def report_of_ledger(ledger: Ledger) -> Report:
    """The verdicts as they stand. The caller adds what it knows of the traffic."""
    report = Report()
    async for run in ledger.scan():
        report.add(run)
    return report


def write_report(report: Report, format: Format, out: IO[str]) -> None:
    if isinstance(out, io.TextIOWrapper):
        # Whatever the locale, a run id must not end the report, and the page says it is UTF-8.
        out.reconfigure(encoding="utf-8" if format == "html" else None, errors="backslashreplace")
    if format == "table":
        from auditor.replay.table import write_table

        write_table(report, out)
    else:
        from auditor.replay.documents import WRITERS

        WRITERS[format](report, out)

"""What `replay` and `check` found."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from tempfile import SpooledTemporaryFile
from typing import IO, TYPE_CHECKING, Literal

import msgspec

from auditor.ledger.base import Finding, Ledger, StoredRun
from auditor.model.findings import Anomaly, Suspect

if TYPE_CHECKING:
    from auditor.signals.known import KnownIssues

Format = Literal["table", "json", "junit", "html"]
#: The least that fails an audit.
FailOn = Literal["anomaly", "suspect"]

_REPLAY_ADVICE = {
    "no_reading": "the store was not read, or not late enough; give --store to read it now, and "
    "--assume-settled if nothing changed after the recording",
    "gap": "part of the traffic was not recorded, or time passed before the store was read; "
    "record with bodies, and give --assume-settled if nothing changed after the recording",
}
_ADVICE = {
    "no_reading": "the store was not read, or not late enough; check --store and --max-reads, "
    "and whether the engine answered 429",
    "store_unreadable": "the store could not be read, or never returned any record; check --store",
    "store_denied": "the store refused the read; set AUDITOR_STORE_HEADERS",
    "unmapped_status": "a status is not in the profile; `auditor profile test` lists them",
    "superseded": "a command changed the run before the store could bear the claim out",
    "moved_on": "the status can move on unseen, and the store was read too late to tell",
    "deleted": "the record was deleted before it could bear the claim out",
    "gap": "part of the traffic was not observed",
    "suspect": "wire and store disagree, but something unseen could explain it; each suspect "
    "says what would settle it, and --fail-on suspect fails on those that are not known issues",
    "profile_changed": "it was recorded under another version of the profile",
}

_encode = msgspec.json.Encoder().encode
_decode = msgspec.json.Decoder(StoredRun).decode


class _Spool:
    """A list of runs that moves to disk as it grows."""

    def __init__(self) -> None:
        self._file = SpooledTemporaryFile(max_size=4 * 1024 * 1024)  # noqa: SIM115
        self.count = 0

    def append(self, run: StoredRun) -> None:
        self._file.write(_encode(run) + b"\n")
        self.count += 1

    def __iter__(self) -> Iterator[StoredRun]:
        self._file.seek(0)
        yield from map(_decode, self._file)

    def __del__(self) -> None:
        self._file.close()


def _only(findings: Iterable[Finding], known: bool) -> Iterator[Finding]:
    return (finding for finding in findings if (finding.known is not None) == known)


class Report:
    """Add every run first, then read."""

    def __init__(
        self,
        *,
        replayed: bool = False,
        known: "KnownIssues | None" = None,
        now: float = 0.0,
        fail_on: FailOn = "anomaly",
    ) -> None:
        self.fail_on = fail_on
        #: What was audited, such as the profile and the input.
        self.about: dict[str, str] = {}
        self.runs = {"consistent": 0, "anomaly": 0, "inconclusive": 0}
        #: Inconclusive runs, by reason.
        self.reasons: Counter[str] = Counter()
        self.anomaly_count = self.known_count = 0
        self.suspect_count = self.known_suspect_count = 0
        #: Exchanges that were seen, and those that a route matched.
        self.requests = self.matched = 0
        #: What went unaudited, by reason.
        self.dropped: Counter[str] = Counter()
        self.notes: list[str] = []
        #: Runs with an anomaly, and those with only suspects, with their facts; the rest, without.
        self.flagged, self.suspected, self.unflagged = _Spool(), _Spool(), _Spool()
        self._advice = _ADVICE | _REPLAY_ADVICE if replayed else _ADVICE
        self._known, self._now = known, now

    def add(self, run: StoredRun) -> None:
        """A run that is still pending counts as inconclusive."""
        if self._known:
            for finding in (*run.anomalies, *run.suspects):
                finding.known = self._known.reason(finding, self._now)
        for anomaly in run.anomalies:
            self.known_count += anomaly.known is not None
            self.anomaly_count += anomaly.known is None
        for suspect in run.suspects:
            self.known_suspect_count += suspect.known is not None
            self.suspect_count += suspect.known is None
        if run.anomalies:
            self.runs["anomaly"] += 1
            self.flagged.append(run)
            return
        if run.suspects or run.verdict != "consistent":
            reason = "suspect" if run.suspects else run.reason or "no_reading"
            run.verdict, run.reason = "inconclusive", reason
            self.reasons[reason] += 1
        self.runs[run.verdict] += 1
        if run.suspects:
            self.suspected.append(run)
        else:
            run.lines = b""
            self.unflagged.append(run)

    def runs_with_findings(self) -> Iterator[StoredRun]:
        return chain(self.flagged, self.suspected)

    def anomalies(self, *, known: bool = False) -> Iterator[Anomaly]:
        """Those that fail the audit, or else the known issues."""
        runs = self.flagged if (self.known_count if known else self.anomaly_count) else ()
        return _only((anomaly for run in runs for anomaly in run.anomalies), known)

    def suspects(self, *, known: bool = False) -> Iterator[Suspect]:
        """Those that are not known issues, or else those that are."""
        count = self.known_suspect_count if known else self.suspect_count
        runs = self.runs_with_findings() if count else ()
        return _only((suspect for run in runs for suspect in run.suspects), known)

    def fails(self, finding: Anomaly) -> bool:
        proven = not isinstance(finding, Suspect)
        return finding.known is None and (proven or self.fail_on == "suspect")

    @property
    def failures(self) -> int:
        """How many findings fail the audit."""
        return self.anomaly_count + (self.suspect_count if self.fail_on == "suspect" else 0)

    def advice(self, reason: str) -> str:
        return self._advice.get(reason, reason)

    @property
    def audited(self) -> int:
        return self.runs["consistent"] + self.runs["anomaly"] + self.reasons["suspect"]

    @property
    def exit_code(self) -> int:
        if self.failures:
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


async def report_of_ledger(ledger: Ledger, fail_on: FailOn = "anomaly") -> Report:
    """The verdicts as they stand. The caller adds what it knows of the traffic."""
    report = Report(fail_on=fail_on)
    async for run in ledger.scan():
        report.add(run)
    return report


def write_report(report: Report, format: Format, out: IO[str]) -> None:
    if isinstance(out, io.TextIOWrapper):
        # Whatever the locale, a run id must not end the report, and the page says it is UTF-8.
        out.reconfigure(encoding="utf-8" if format == "html" else None, errors="backslashreplace")
    if format == "table":
        from auditor.report.table import write_table

        write_table(report, out)
    else:
        from auditor.report.documents import WRITERS

        WRITERS[format](report, out)

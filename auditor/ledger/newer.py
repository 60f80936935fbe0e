"""Reading what a replica of a newer release wrote to a shared ledger.

Its kinds, doubts, reasons and statuses are passed on as the words that they are. A fact that this
release cannot read is shown as a gap, so that nothing is concluded from its absence.
"""

from collections.abc import Iterable
from typing import Any, cast, get_args

import msgspec
from msgspec.structs import fields, replace

from auditor.ledger.base import Finding, StoredRun
from auditor.model.facts import Fact, Gap, RunKey, decode_facts, encode_facts
from auditor.model.findings import VERDICTS, Anomaly, Reason, Suspect, Verdict

#: Said of a record that is sound JSON, and that has a form which this release does not know.
UNKNOWN_FORM = "a record has an unknown form; if a newer auditor wrote it, use that release"

#: The fields of a finding that take one of a set of words, which a release may add to.
_WORDS = {"kind", "doubt", "client_status", "persisted_status"}
#: The reason of a gap that stands for a fact.
_UNREAD = "newer_release"

Body = bytes | str | msgspec.Raw

_decode_fact = msgspec.json.Decoder(Fact).decode


class _AnyFact(msgspec.Struct):
    """What facts of every type have."""

    run_id: str
    begin: float
    end: float
    scope: str = ""
    last: tuple[float, float] | None = None
    origin: str = ""


def _fact(line: bytes | msgspec.Raw) -> Fact:
    try:
        fact: Fact = _decode_fact(line)
    except msgspec.ValidationError:
        shared = msgspec.structs.asdict(msgspec.json.decode(line, type=_AnyFact))
        return Gap(**shared, reason=_UNREAD)
    return fact


def _finding(body: Body, shape: type[Finding], to_send: bool = False) -> Finding | None:
    """None if it has an unknown form. With `to_send`, evidence may be left as it was stored."""
    try:
        return msgspec.json.decode(body, type=shape)
    except msgspec.ValidationError:
        pass
    try:
        stored = msgspec.json.decode(body, type=dict[str, msgspec.Raw])
        evidence = msgspec.json.decode(stored.get("evidence", b"[]"), type=list[msgspec.Raw])
        values: dict[str, Any] = {"evidence": evidence if to_send else list(map(_fact, evidence))}
        for field in fields(shape):
            if field.name in stored and field.name not in values:
                wanted = str | None if field.name in _WORDS else field.type
                values[field.name] = msgspec.json.decode(stored[field.name], type=wanted)
        return shape(**values)
    except (msgspec.ValidationError, TypeError):
        return None


def read_events(rows: Iterable[tuple[Body, int]]) -> list[tuple[Anomaly, int]]:
    """From leased bodies and their attempts. One that is left out waits for a newer replica."""
    events = ((_finding(body, Anomaly, to_send=True), attempts) for body, attempts in rows)
    return [(anomaly, attempts) for anomaly, attempts in events if anomaly]


def read_findings(bodies: Iterable[Body], shape: type[Finding]) -> list[Finding]:
    return [finding for body in bodies if (finding := _finding(body, shape))]


def read_run(
    key: RunKey,
    lines: bytes,
    verdict: str,
    reason: str,
    anomalies: Iterable[Body],
    suspects: Iterable[Body],
) -> StoredRun:
    """A run whose `lines` this release can decode."""
    try:
        decode_facts(lines)
    except msgspec.ValidationError:
        lines = encode_facts(map(_fact, lines.splitlines()))
    if verdict not in VERDICTS:
        verdict, reason = "inconclusive", "profile_changed"
    return StoredRun(
        key=key,
        lines=lines,
        verdict=cast(Verdict, verdict),
        reason=reason,
        anomalies=read_findings(anomalies, Anomaly),
        suspects=read_findings(suspects, Suspect),
    )


def has_unread_facts(run: StoredRun) -> bool:
    return f'"reason":"{_UNREAD}"'.encode() in run.lines


def for_replay(run: StoredRun) -> StoredRun:
    """The run without the words that `auditor replay` of this release would refuse."""
    anomalies = [anomaly for anomaly in run.anomalies if _is_known(anomaly)]
    suspects = [suspect for suspect in run.suspects if _is_known(suspect)]
    kept = replace(run, anomalies=anomalies, suspects=suspects)
    if run.reason not in get_args(Reason):
        kept.reason = "profile_changed"
    if kept != run and not anomalies:
        kept.verdict, kept.reason = "inconclusive", "profile_changed"
    return kept


def _is_known(finding: Anomaly) -> bool:
    try:
        msgspec.json.decode(msgspec.json.encode(finding), type=type(finding))
    except msgspec.ValidationError:
        return False
    return True

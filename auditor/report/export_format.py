"""The export format: JSON lines, a header first, then gaps for all runs, then each run's facts.

Facts are written as the ledger holds them. The key that callers are hashed with never is.
"""

import io
import re
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Annotated

import msgspec

from auditor.har.entries import END_OF_TIME
from auditor.har.inputs import Input
from auditor.ledger.base import Fleet, Identity, StoredRun
from auditor.model.facts import FORMAT, Fact, Gap, RunKey, decode_facts, dialect, encode_facts
from auditor.model.findings import Anomaly, Reason, Suspect, Verdict
from auditor.model.rules import Limits

MAX_LINE = 4 * 1024 * 1024

_Time = Annotated[float, msgspec.Meta(ge=0, lt=END_OF_TIME)]


class Header(msgspec.Struct, kw_only=True):
    format: int = msgspec.field(name="auditor_export")
    profile: str
    digest: str
    #: If it is empty, the built-in profile of that name is meant.
    profile_text: str = ""
    limits: Limits
    taken: _Time
    watermark: _Time = msgspec.field(name="seen_until")

    def __post_init__(self) -> None:
        limits = self.limits
        if not all(0 < t < END_OF_TIME for t in (limits.settle, limits.command_deadline)):
            raise ValueError("a time limit is out of range")


class Ruling(msgspec.Struct, kw_only=True):
    """The ledger's verdict on a run that cannot be judged again as it was.

    Either the profile that recorded it is gone, or its timeline grew so long that the proof is.
    """

    verdict: Verdict
    run_id: str
    scope: str = ""
    reason: Reason = ""
    anomalies: list[Anomaly] = []
    suspects: list[Suspect] = []

    @property
    def key(self) -> RunKey:
        return self.run_id, self.scope


class Torn(msgspec.Struct):
    """A last line that was cut short."""

    line: int


def recorded_under(ours: str, facts: Iterable[Fact]) -> bool:
    """Whether every fact that names a format and profile names those of this dialect."""
    return all(fact.origin.startswith(ours) or not fact.origin for fact in facts)


def header_lines(identity: Identity, fleet: Fleet, taken: float) -> bytes:
    header = Header(
        format=FORMAT,
        profile=identity.profile,
        digest=identity.digest,
        profile_text=identity.profile_text,
        limits=identity.limits,
        taken=taken,
        watermark=min(fleet.watermark, taken),
    )
    return msgspec.json.encode(header) + b"\n" + encode_facts(fleet.gaps)


def run_lines(identity: Identity, run: StoredRun) -> bytes:
    facts = decode_facts(run.lines)
    shortened = run.anomalies and any(
        isinstance(fact, Gap) and fact.reason == "long_timeline" for fact in facts
    )
    if recorded_under(dialect(identity.digest), facts) and not shortened:
        return run.lines
    run_id, scope = run.key
    ruling = Ruling(
        verdict=run.verdict,
        run_id=run_id,
        scope=scope,
        reason=run.reason,  # type: ignore[arg-type]
        anomalies=run.anomalies,
        suspects=run.suspects,
    )
    return run.lines + msgspec.json.encode(ruling) + b"\n"


def export_runs(identity: Identity, fleet: Fleet, runs: Iterable[StoredRun], taken: float) -> bytes:
    """A whole export of just these runs, as for a bug report."""
    return header_lines(identity, fleet, taken) + b"".join(run_lines(identity, r) for r in runs)


def is_export(source: Input) -> bool:
    # In a HAR, the quotes of any JSON that was recorded are escaped.
    return bool(re.search(r'"(auditor_export|fact)"\s*:', source.head))


_decode_fact = msgspec.json.Decoder(Fact).decode


def _other_line(line: str) -> Header | Ruling | Fact:
    # A mark is left in the middle when files that begin with one are joined.
    data = msgspec.json.decode(line.lstrip("\ufeff"))
    if not isinstance(data, dict) or not {"auditor_export", "verdict"} & data.keys():
        return msgspec.convert(data, Fact)  # type: ignore[no-any-return]
    if "auditor_export" not in data:
        return msgspec.convert(data, Ruling)
    if data["auditor_export"] not in range(1, FORMAT + 1):
        raise ValueError(
            f"this auditor reads up to format {FORMAT}; upgrade it to read this export"
        )
    return msgspec.convert(data, Header, strict=False)


def _item(line: str) -> Header | Ruling | Fact:
    try:
        fact: Fact = _decode_fact(line)
    except msgspec.DecodeError:
        return _other_line(line)
    if not (0 <= fact.begin < END_OF_TIME and 0 <= fact.until < END_OF_TIME):
        raise ValueError("its times are out of range")
    return fact


def items_of(source: Input) -> Iterator[Header | Ruling | Fact | Torn]:
    """An export's lines, a header first. Exports may follow each other, as from `cat`."""
    readline = partial(source.rest.readline, MAX_LINE)
    lines = chain(io.StringIO(source.head + readline()), iter(readline, ""))
    headed = False
    for number, line in enumerate(lines, 1):
        if line.isspace():
            continue
        if len(line) >= MAX_LINE:
            raise source.damaged(number, f"the line is longer than {MAX_LINE >> 20} MiB")
        try:
            item = _item(line)
        except (msgspec.DecodeError, ValueError, RecursionError) as error:
            unparsed = type(error) is msgspec.DecodeError and line.startswith("{")
            if headed and unparsed and all(map(str.isspace, lines)):
                yield Torn(number)
                return
            raise source.damaged(number, f"not a line of an export: {error}") from None
        headed = headed or isinstance(item, Header)
        if not headed:
            raise source.damaged(number, "the export's header line is missing")
        yield item

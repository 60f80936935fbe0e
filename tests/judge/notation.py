"""Timelines in one line of text, and judgements in a few words. A window is a second.

    final=failed first_attempt=1 | 10 result failed; 10.01-10.02 stored running attempt=2

Before the bar: traits, limits, `now` and `watermark`. After it, facts: a time or an interval, a
word from `_FACTS`, that word's value, and other fields as `name=value`, or `name` if true.
"""

import msgspec

from auditor.judge import judge
from auditor.model.facts import Broken, Claim, Command, Gap, Listener, Mention, Reading, Refusal
from auditor.model.rules import Limits, Traits

LIMITS = {"settle": 1.0, "command_deadline": 3.0, "horizon": 6.0, "sees": "all"}


def _claim(role, **given):
    return lambda word: (Claim, {"role": role, "statuses": _listed(word), **given})


def _command(verb):
    return lambda state: (Command, {"verb": verb, "state": state})


def _listener(id, **given):
    return lambda how: (Listener, {"id": id, "ended_by": None if how == "open" else how, **given})


def _reading(word):
    if word in ("absent", "unreadable", "denied"):
        return Reading, {"outcome": word}
    return Reading, {"outcome": "found", "status": None if word == "unmapped" else word}


def _listed(word):
    return [] if word in ("", "unmapped") else word.split(",")


_FACTS = {
    "start": _claim("start", starts=True),
    "poll": _claim("snapshot"),
    "row": _claim("snapshot", row=True),
    "result": _claim("result"),
    "frame": _claim("frame", call="s"),
    "ack": _claim("ack"),
    **{verb: _command(verb) for verb in ("resume", "retry", "cancel", "suspend", "delete", "set")},
    "stream": _listener("s"),
    "wait": _listener("w", blocking=True),
    "stored": _reading,
    "refused": lambda reason: (Refusal, {"reason": reason}),
    "mention": lambda word: (Mention, {"polls": word == "asked"}),
    "gap": lambda reason: (Gap, {"reason": reason}),
    "blind": lambda reason: (Gap, {"reason": reason, "run_id": ""}),
}
_VALUES = {
    "broken": lambda kinds: [Broken(kind, "rule") for kind in _listed(kinds)],
    "allowed": lambda pair: [pair.split(">")],
    **dict.fromkeys(("statuses", "last", "final", "moves_on", "cancellable"), _listed),
    **dict.fromkeys(("deletes_on", "wrappers"), _listed),
}


def _fields(words):
    pairs = (word.partition("=") for word in words)
    return {name: _VALUES.get(name, str)(value) if sign else True for name, sign, value in pairs}


def _fact(text):
    times, name, value, *rest = text.split()
    begin, _, end = times.partition("-")
    kind, fields = _FACTS[name](value)
    fields = {"run_id": "r", "begin": begin, "end": end or begin, **fields, **_fields(rest)}
    if kind is Command:
        fields.setdefault("id", name + begin)
    return msgspec.convert(msgspec.to_builtins(fields), kind, strict=False)


def facts_of(text):
    return [_fact(fact) for fact in text.split(";") if fact.strip()]


def judged(text):
    head, _, body = text.rpartition("|")
    terms, facts = _fields(head.split()), facts_of(body)
    now = float(terms.get("now", 100))
    return judge(
        [fact for fact in facts if fact.run_id],
        sorted((fact for fact in facts if not fact.run_id), key=lambda gap: gap.end),
        msgspec.convert(terms, Traits),
        msgspec.convert(LIMITS | terms, Limits, strict=False),
        now,
        float(terms.get("watermark", now)),
    )


def _time(seconds):
    return "-" if seconds is None else f"{round(seconds, 3):g}"


def _each(describe, items):
    return ", ".join(map(describe, items)) or "none"


def _findings(describe):
    return lambda judgement: _each(describe, judgement.anomalies + judgement.suspects)


def outcome(judgement):
    """Each anomaly's kind and each suspect's `kind?doubt`; or else the reason; or the verdict."""
    found = [anomaly.kind for anomaly in judgement.anomalies]
    found += [f"{suspect.kind}?{suspect.doubt}" for suspect in judgement.suspects]
    return (
        " ".join(found)
        or ("pending" if judgement.verdict == "pending" else judgement.reason)
        or judgement.verdict
    )


ASPECTS = {
    "outcome": outcome,
    "verdict": lambda j: f"{j.verdict} {j.reason}".strip(),
    "read": lambda j: _time(j.read_at) + " urgent" * j.urgent,
    "due": lambda j: _time(j.due_at),
    "checks": lambda j: _each(
        lambda c: f"{_time(c.subject.end)} {c.reason or c.verdict}", j.checks
    ),
    "signs": lambda j: (
        " ".join(
            f"{name}={_time(value)}"
            for name, value in msgspec.structs.asdict(j.signs).items()
            if value
        )
        or "none"
    ),
    "told": _findings(lambda f: f"{f.client_status}/{f.persisted_status}"),
    "at": _findings(lambda f: _time(f.at)),
    "evidence": _findings(lambda f: " ".join(_time(fact.end) for fact in f.evidence)),
    "summary": _findings(lambda f: f.summary),
    "labels": _findings(lambda f: f"{f.id[:6]} {f.attempt or '-'} {f.source or '-'} {f.trace_id}"),
    "lags": lambda j: _each(lambda c: f"{_time(c.persist_lag)}/{_time(c.notify_lag)}", j.checks),
    "readings": lambda j: _each(
        lambda c: f"{c.prior} then {_time(c.reading and c.reading.end)}", j.checks
    ),
}

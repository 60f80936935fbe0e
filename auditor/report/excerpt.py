"""The few lines of a run's timeline that are shown under an anomaly or a suspect."""

from auditor.judge import describe, ordered
from auditor.model.facts import decode_facts
from auditor.model.findings import Anomaly
from auditor.util.text import printable

_SHOWN = 10


def timeline_lines(anomaly: Anomaly, lines: bytes) -> list[str]:
    """The evidence, and as much around it as fits. `>` marks what is contradicted."""
    facts = decode_facts(lines)
    others = [fact for fact in ordered(facts) if fact not in anomaly.evidence]
    kept = others[: max(_SHOWN - len(anomaly.evidence), 0)]
    shown = ordered([*anomaly.evidence, *kept])
    start = min((fact.begin for fact in shown), default=0.0)
    result = [
        f"{'>' if [fact] == anomaly.evidence[:1] else ' '} {fact.end - start:+9.3f}s  "
        + printable(describe(fact) + (f"  [{fact.route}]" if fact.route else ""))
        for fact in shown
    ]
    if len(others) > len(kept):
        result.append(f"{'':14}and {len(others) - len(kept)} more")
    return result

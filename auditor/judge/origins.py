"""The profile and limits that facts were recorded under, which each carries in its `origin`."""

import re
from functools import lru_cache
from operator import attrgetter

from msgspec.structs import replace

from auditor.model.facts import Command, Fact, Gap
from auditor.model.rules import Limits

_TIME = r"(\d{1,9}\.\d+)"
_LIMITS = re.compile(rf"[^:]*:[^:]*:{_TIME},{_TIME},{_TIME},(auto|all|part)(,trusted)?:")


def origin(dialect: str, limits: Limits, replica: str) -> str:
    times = (limits.settle, limits.command_deadline, limits.horizon)
    terms = [*(re.sub(r"(?<=\d)0+$", "", f"{time:.9f}") for time in times), limits.sees]
    return f"{dialect}{','.join(terms + ['trusted'] * limits.trusted)}:{replica}"


@lru_cache(maxsize=256)
def _limits_in(origin: str) -> Limits | None:
    match = _LIMITS.match(origin)
    if not match or not float(match[1]):
        return None
    return Limits(
        settle=float(match[1]),
        command_deadline=float(match[2]),
        horizon=float(match[3]),
        sees=match[4],  # type: ignore[arg-type]
        trusted=bool(match[5]),
    )


def limits_of(facts: list[Fact], default: Limits) -> Limits:
    """A run keeps the limits under which it was first seen."""
    first = min((fact for fact in facts if fact.origin), key=attrgetter("end"), default=None)
    return (first and _limits_in(first.origin)) or default


def interpretable(facts: list[Fact], dialect: str) -> list[Fact]:
    """One run's facts as a profile may use them. If there are no others, the very same list.

    Those of another profile or format may differ in meaning, and become a gap. Their commands
    stay, since a command can only excuse.
    """
    foreign = [fact for fact in facts if not fact.origin.startswith(dialect)]
    if not foreign:
        return facts
    gap = Gap(
        run_id=foreign[0].run_id,
        scope=foreign[0].scope,
        begin=min(fact.begin for fact in foreign),
        end=max(fact.until for fact in foreign),
        reason="profile_changed",
    )
    commands = [
        replace(fact, state="unknown") if fact.state == "accepted" else fact
        for fact in foreign
        if isinstance(fact, Command)
    ]
    return [gap, *commands, *(fact for fact in facts if fact.origin.startswith(dialect))]

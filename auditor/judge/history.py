"""Rules over what the store held through time."""

from collections.abc import Callable, Iterable
from itertools import takewhile

from auditor.judge import causes
from auditor.judge.case import Case
from auditor.judge.phrases import audience, told
from auditor.judge.timeline import active, is_open
from auditor.model.facts import Broken, Claim, Command, Fact, Reading
from auditor.model.statuses import AT_REST, FINISHED, SUCCESS
from auditor.units import format_duration

_INVARIANTS = {
    "step_contradiction": "The stored run is {status}, but its steps break the rule '{name}'.",
    "retry_after_terminal": "A stored step was retried after it read a finished run ('{name}').",
    "error_mismatch": "A stored step's error changed its type on the way ('{name}').",
}

# Not `timed_out`, which a client may take for its own wait having run out.
_FATAL = ("failed", "cancelled")


def _lasting(
    case: Case, readings: Iterable[Reading], wrong: Callable[[Reading], bool]
) -> tuple[Reading, Reading] | None:
    """Two readings a window apart that are wrong, as are all between. Else wait for the second."""
    first = reading = None
    for reading in readings:
        if not wrong(reading):
            first = None
        elif not first or causes.disturbed(case, first, reading):
            first = reading
        elif case.settled_between(first, reading):
            return first, reading
    # If `readings` stopped short of the latest, no further one would count either.
    if first and reading is case.readings[-1] and not causes.unanswered(case, first):
        case.confirm_later(first, case.settle)
    return None


def outcome_rewritten(case: Case) -> None:
    """Look-alikes: a retry; retention; statuses that the profile lets move on."""
    before = None
    for claim, shown in case.confirmed:
        if shown.status not in FINISHED or case.moves_on([*claim.statuses, shown.status]):
            continue
        if not before or before.status != shown.status or causes.disturbed(case, before, shown):
            _watch_ending(case, claim, shown)
        before = shown


def _watch_ending(case: Case, claim: Claim, shown: Reading) -> None:
    proof = _rewriting(case, claim, shown) if len(case.statuses_read) > 1 else None
    if not proof:
        if case.readings[-1].status == shown.status:
            _recheck(case, claim, shown)
    elif case.gap(shown.begin - case.settle, proof[0].end):
        case.doubt("gap")
    elif not case.charged(claim, proof[1].end):
        stored = proof[1].status
        summary = (
            f"{audience(claim)} {shown.status}, which the store bore out, "
            f"but it later held {stored} with no command to explain it."
        )
        evidence: list[Fact] = [claim, shown, *proof]
        case.accuse("outcome_rewritten", summary, evidence, told=shown.status, stored=stored)


def _rewriting(case: Case, claim: Claim, shown: Reading) -> tuple[Reading, Reading] | None:
    def commands(reading: Reading) -> list[Command]:
        return [
            command
            for command in causes.in_force(case, shown, reading)
            if not case.before(command, claim)
            or (
                causes.was_in(case, command, claim) and not causes.took_effect(case, command, claim)
            )
        ]

    def binding(reading: Reading) -> bool:
        """Once the record has gone or the run may have been reopened, anything may follow."""
        if not reading.status or not case.commands:
            return bool(reading.status)
        excuses: tuple[causes.State, ...] = ("running", None, reading.status)
        return not any(causes.explains(case, commands(reading), [shown.status], s) for s in excuses)

    later = takewhile(binding, case.readings_after(shown))
    return _lasting(case, later, lambda reading: not case.agrees(claim, reading.status))


def _recheck(case: Case, claim: Claim, shown: Reading) -> None:
    """Read an ending once more and, unless it was a success, a few more up to the horizon."""
    since = max(claim.end, shown.end)
    watched, horizon = case.readings[-1].begin - since, case.limits.horizon
    if case.now > since + horizon + 2 * case.settle:
        return
    for command in reversed(case.commands):
        is_later = command.end > shown.end or is_open(command)
        if is_later and causes.leaves(case, command, [shown.status]):
            return
    if watched < 1.5 * case.settle:
        case.read(since + 2 * case.settle)
    elif shown.status not in SUCCESS and watched < horizon - case.skew:
        case.read(since + min(4 * watched, horizon))


def stale_read(case: Case) -> None:
    """Look-alikes: `running` before a later failure; a slow poll that overlaps it."""
    readings, index, rested = case.readings, 0, None
    late: list[Fact] = []
    for claim in case.claims:
        if claim.role != "snapshot" or not active(claim):
            continue
        # `rested` is the first of the unbroken run of equal readings that precedes the claim.
        while index < len(readings) and readings[index].end < claim.begin:
            reading, index = readings[index], index + 1
            if reading.status not in AT_REST:
                rested = None
            elif (
                not rested
                or rested.status != reading.status
                or causes.disturbed(case, rested, reading)
                or case.gap(rested.begin, reading.end)
            ):
                rested = reading
        if (
            rested
            and not case.agrees(claim, rested.status)
            and _stale_read(case, claim, rested, late)
        ):
            return


def _stale_read(case: Case, claim: Claim, rested: Reading, late: list[Fact]) -> bool:
    """`late` gathers a claim and a reading that came too long after it to be proof alone."""
    lag = max(case.settle, claim.lag)
    if case.apart(rested, claim) <= lag or causes.disturbed(case, rested, claim):
        return False
    for reading in case.readings_since(claim.begin):
        if reading.status != rested.status or causes.disturbed(case, rested, reading):
            return False
        if case.apart(claim, reading) < 0:
            continue
        # A run that can move on unseen may have left this status and come back to it, but
        # hardly twice with no reading the wiser.
        doubtful = case.moves_on([rested.status]) and not case.prompt(claim, reading)
        if doubtful and (not late or late[-1] is reading):
            late[:] = claim, reading
            return False
        unsure = claim.dated or (claim.lag and case.moves_on([rested.status]))
        if unsure or case.gap(rested.begin, reading.end):
            return False
        summary = (
            f"{audience(claim)} {told(claim)}, though the store had held {rested.status} "
            f"for at least {format_duration(claim.begin - rested.end)}."
        )
        evidence: list[Fact] = [claim, rested, *(late if doubtful else ()), reading]
        case.accuse("stale_read", summary, evidence, told=claim.statuses[0], stored=rested.status)
        return True
    case.confirm_later(claim, 0.0, eager=True)
    return False


def broken_invariants(case: Case) -> None:
    """step_contradiction, and the stored forms of retry_after_terminal and error_mismatch.

    Look-alike: step rows that trail the run row. The other two kinds are about what has
    already happened to a step, which one reading proves.
    """
    for broken in {b: None for reading in case.readings for b in reading.broken}:
        if broken.kind != "step_contradiction":
            proof = next((reading,) for reading in case.readings if broken in reading.broken)
            _report_invariant(case, broken, *proof)
        elif lasting := _lasting(case, case.readings, _finished_and_breaks(broken)):
            _report_invariant(case, broken, *lasting)


def _finished_and_breaks(broken: Broken) -> Callable[[Reading], bool]:
    return lambda reading: reading.status in FINISHED and broken in reading.broken


def _report_invariant(case: Case, broken: Broken, *proof: Reading) -> None:
    if broken.kind in case.anomalies:
        return
    status = proof[-1].status
    summary = _INVARIANTS[broken.kind].format(status=status, name=broken.name)
    claim = case.last_told(proof[-1].end)
    subject = claim or case.first_traffic
    evidence: list[Fact] = [subject, *proof] if subject else [*proof]
    said = None
    if claim:
        said = status if status in claim.statuses else claim.statuses[0]
    case.accuse(broken.kind, summary, evidence, told=said, stored=status)


def retry_after_terminal(case: Case) -> None:
    """One operation asks three times, one after another, for the result of a run that failed.

    Look-alikes: different operations; snapshots; calls made side by side; a retry between.
    """
    calls: dict[str, list[Claim]] = {}
    for claim, reading in case.confirmed:
        if claim.role != "result" or not claim.trace_id or reading.status not in _FATAL:
            continue
        series = calls.setdefault(claim.trace_id, [])
        if series and (
            causes.in_force(case, series[-1], claim) or case.gap(series[-1].begin, claim.end)
        ):
            series.clear()
        # By the stamps alone: calls that only skew keeps apart are just as needless.
        if not series or series[-1].end < claim.begin:
            series.append(claim)
        if len(series) == 3 and "retry_after_terminal" not in case.anomalies:
            status = reading.status
            summary = f"One operation asked three times for the result of a run that was {status}."
            evidence: list[Fact] = [claim, *series[:2], reading]
            case.accuse("retry_after_terminal", summary, evidence, told=status, stored=status)
            return

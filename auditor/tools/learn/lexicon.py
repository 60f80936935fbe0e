"""What the words in field names, paths and statuses usually mean."""

import re
from collections.abc import Iterable
from functools import lru_cache

from auditor.model.facts import Verb
from auditor.model.statuses import Status


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Only words with one usual meaning. `waiting`, `stopped`, `interrupted` and `terminated` each
# mean different things in different engines, and so are left to the user.
_MEANINGS: dict[Status, frozenset[str]] = {
    "pending": _set("pending queued enqueued scheduled submitted created starting not_started"),
    "running": _set(
        "running in_progress processing working executing started cancelling canceling"
    ),
    "suspended": _set(
        "suspended paused input_required requires_action awaiting_input waiting_for_input"
    ),
    "completed": _set("completed complete succeeded success successful"),
    "completed_early": _set("completed_early"),
    "failed": _set("failed failure error errored crashed"),
    "cancelled": _set("cancelled canceled aborted"),
    "timed_out": _set("timed_out timedout timeout"),
}
#: Spellings common enough to map even if the recording happens to lack them.
USUAL = ("queued", "paused", "succeeded", "failure", "error", "canceled", "timeout")
#: Said of a call as often as of a run.
OF_A_CALL = _set("success ok error accepted created done")

STATUS_KEYS = _set("status state phase stage lifecycle outcome")
#: Keys that hold the status when a status is an object.
INSIDE_A_STATUS = _set("type value current code name")
KIND_KEYS = _set("type event kind")
ID_KEYS = _set("id uuid uid guid key name arn ref handle ticket token number")
TIME_KEYS = _set("timestamp occurred time ts at")

RUNS = _set("run execution invocation instance")
RUN_LIKE = RUNS | _set("job task workflow flow operation prediction process pipeline build batch")
#: Parts of a run, which have statuses of their own.
STEPS = _set("step task node tool activity stage attempt item message child subtask block")
#: Names under which a value is about something else, or is the user's own data.
ELSEWHERE = _set(
    "parent root child source previous prev old from initial original first last new next desired "
    "input output values variables parameters config context checkpoint error http trace"
)
READS = _set("get describe read fetch query status poll list filter search find show")
STARTS = _set("start create execute run trigger submit invoke launch stream")
VERBS: dict[Verb, frozenset[str]] = {
    "cancel": _set("cancel abort terminate kill stop"),
    "resume": _set("resume unpause continue approve respond"),
    "retry": _set("retry restart rerun redrive requeue"),
    "suspend": _set("suspend pause"),
    "delete": _set("delete remove purge"),
}

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_ENUM_PREFIX = re.compile(r"(?:[A-Za-z]+_)*?(?:STATUS|STATE|PHASE)_(?=.)", re.IGNORECASE)
_VERSION = re.compile(r"v\d+(?:(?:alpha|beta)\d*)?|\d+\.\d+|\d{4}-\d\d-\d\d")


@lru_cache(maxsize=4096)
def words_in(name: str) -> tuple[str, ...]:
    """`executionId`, `execution_id` and `execution.id` are all (execution, id)."""
    return tuple(word.lower() for word in _WORD.findall(name))


def has_word(name: str, words: Iterable[str]) -> bool:
    """Whether a name holds one of these words, or its plural."""
    found = words_in(name)
    return not {*found, *(word.removesuffix("s") for word in found)}.isdisjoint(words)


def ends_with(name: str, words: frozenset[str]) -> bool:
    return not words.isdisjoint(words_in(name)[-1:])


def enum_prefix(word: str) -> str:
    """`JOB_STATE_`, of `JOB_STATE_RUNNING`."""
    match = _ENUM_PREFIX.match(word)
    return match[0] if match else ""


def bare(word: str) -> str:
    """A status with its spelling evened out; empty if it is not made of words alone."""
    rest = word.removeprefix(enum_prefix(word))
    return "_".join(words_in(rest)) if re.fullmatch(r"[A-Za-z_ -]+", rest) else ""


def meaning(word: str) -> Status | None:
    plain = bare(word)
    return next((status for status, words in _MEANINGS.items() if plain in words), None)


def verb_in(name: str) -> Verb | None:
    return next((verb for verb, words in VERBS.items() if has_word(name, words)), None)


def is_plural(segment: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_-]+[^sui]s", segment))


def is_version(segment: str) -> bool:
    return bool(_VERSION.fullmatch(segment))


def is_distinctive(value: str) -> bool:
    """Whether two fields with this value must mean one thing. A 7 may be anything."""
    return len(value) >= (9 if value.isdigit() else 6)


def looks_generated(value: str) -> bool:
    """Whether a path segment is an id rather than a word."""
    if is_version(value):
        return False
    digits = sum(map(str.isdigit, value))
    return value.isdigit() or (digits >= 2 and len(value) >= 6) or len(value) >= 32

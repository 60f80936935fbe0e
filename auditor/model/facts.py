"""Facts: what a client was told, what it asked for, and what the store held.

Each fact has a run key and an interval, in seconds since the epoch: from request sent to reply
seen, or a frame's arrival. Overlapping intervals prove no order.

The JSON form of these types is the stored format of ledgers and exports. A field may be added
with a default; any other change needs a new `FORMAT` and a migration.
"""

from collections.abc import Iterable, Mapping
from typing import Literal
from urllib.parse import parse_qsl, urlencode

import msgspec

from auditor.model.statuses import Status

FORMAT = 2

#: The longest run id, and the longest value of any other part of a run key, in characters.
MAX_ID = 1024
#: Native statuses and error types are names. Anything longer is not kept.
MAX_NAME = 128

#: A run id and its scope: the key's other parts, as `scope_of` writes them.
RunKey = tuple[str, str]

Role = Literal["start", "snapshot", "result", "frame", "ack"]
Verb = Literal["resume", "retry", "cancel", "suspend", "delete", "set"]
#: Who ended a listener. `timeout` is a wait that says it timed out; `lost` is lost observation.
Ending = Literal["server", "break", "client", "timeout", "lost"]
Outcome = Literal["found", "absent", "unreadable", "denied"]
InvariantKind = Literal["step_contradiction", "retry_after_terminal", "error_mismatch"]


def scope_of(parts: Mapping[str, str]) -> str:
    """Write the parts of a run key other than the id (workflow, thread) as one string."""
    return urlencode(sorted(parts.items()))


def dialect(digest: str, format: int = FORMAT) -> str:
    """How the `origin` begins of each fact that a format and a profile recorded."""
    return f"{format}:{digest}:"


def parts_of(scope: str) -> dict[str, str]:
    return dict(parse_qsl(scope, keep_blank_values=True))


class Observation(msgspec.Struct, tag_field="fact", kw_only=True, omit_defaults=True, gc=False):
    run_id: str
    scope: str = ""
    begin: float
    end: float
    #: The name of the profile's route, never a raw path.
    route: str = ""
    #: A keyed hash of the client's credential headers; empty when it sent none.
    caller: str = ""
    trace_id: str = ""
    #: The client's span, when its `traceparent` was valid.
    span_id: str = ""
    sampled: bool = False
    #: Repeats collapse into one fact, which keeps their number and the last one's interval.
    count: int = 1
    last: tuple[float, float] | None = None
    #: `format:profile digest:limits:replica`, stamped by the process that recorded the fact.
    origin: str = ""

    @property
    def key(self) -> RunKey:
        return self.run_id, self.scope

    @property
    def until(self) -> float:
        """When the last repeat ended."""
        return self.last[1] if self.last else self.end


class Claim(Observation, tag="claim", kw_only=True):
    """The client was told a status."""

    role: Role
    #: The run has one of these. Empty when the profile does not know the native status.
    statuses: tuple[Status, ...]
    native: str = ""
    error_type: str = ""
    #: The id of the listener or command whose reply carried this claim.
    call: str = ""
    #: The frame's position in its stream, which orders frames that share an interval.
    seq: int = 0
    #: How far this route may honestly trail the store, in seconds.
    lag: float = 0.0
    #: The status is older than its arrival: the engine dated it so, or a slow reader held it up.
    dated: bool = False
    #: False for a snapshot that a client fetches for something other than its status.
    polls: bool = True
    #: One row of a list, whose store read is among the first to be shed.
    row: bool = False
    #: The layer that posted this claim (SDK, UI); empty for one seen on the wire.
    source: str = ""
    #: The attempt that the status is of, where the reply or frame says.
    attempt: str = ""
    #: The call made the run, perhaps under an id that was used before.
    starts: bool = False
    #: The frame named no run, and was taken to be about the one that its stream named last.
    guessed: bool = False


class Command(Observation, tag="command", kw_only=True):
    """A client asked the engine to change the run.

    It is recorded as `sent` when the request goes out, since a blocking resume takes effect
    long before its reply. A later fact with the same id replaces that one; `unknown` means
    that no clear answer was seen.
    """

    id: str
    verb: Verb
    state: Literal["sent", "accepted", "rejected", "unknown"]
    #: What a `set` leads to; empty when that is not known.
    statuses: tuple[Status, ...] = ()
    #: A resume on a route that refuses any run that is not suspended.
    strict: bool = False
    #: A cancel or suspend that is only a request, which the run may decline.
    advisory: bool = False


class Refusal(Observation, tag="refusal", kw_only=True):
    reason: Literal["not_found", "not_suspended"]
    #: The reply was not in the engine's own form, so a router in front of it may have sent it.
    generic: bool = False


class Listener(Observation, tag="listener", kw_only=True):
    """A stream or blocking call waited for the run.

    While it is open, `ended_by` is None and `end` equals `begin`. A later fact with the same id
    replaces that one.
    """

    id: str
    ended_by: Ending | None = None
    blocking: bool = False
    #: Whether the engine owes this listener the run's ending.
    promises: bool = True
    #: As for a claim.
    starts: bool = False
    #: Its client read so slowly that, until this time, an ending may have waited unseen.
    held_until: float = 0.0


class Mention(Observation, tag="mention", kw_only=True):
    """Traffic named the run and claimed nothing."""

    #: The client asked for the status and got none, as from a poll that answered 503.
    polls: bool = False


class Broken(msgspec.Struct, frozen=True, gc=False):
    """One of the profile's invariants that a stored record breaks."""

    kind: InvariantKind
    name: str


class Reading(Observation, tag="reading", kw_only=True):
    """What the store held. A record with an unmapped status is `found`, with no `status`."""

    outcome: Outcome
    status: Status | None = None
    native: str = ""
    error_type: str = ""
    broken: tuple[Broken, ...] = ()
    #: Why it was unreadable, or why `absent` proves nothing: a word from a small fixed set.
    reason: str = ""
    #: A value that changes with each retry and each new use of the id. Empty if unknown.
    attempt: str = ""
    #: The same as a time, if it is one.
    attempt_at: float = 0.0
    #: From other runs, before this read: the store had shown a change made at this time;
    current: float = 0.0
    #: it had lately trailed by more than a window;
    trails: bool = False
    #: and clients had lately followed up runs that the ledger never saw begin.
    partial: bool = False


class Gap(Observation, tag="gap", kw_only=True):
    """Observation was lost: for one run, or for all runs when `run_id` is empty."""

    reason: str


Fact = Claim | Command | Refusal | Listener | Mention | Reading | Gap

_encoder = msgspec.json.Encoder()
_decoder: msgspec.json.Decoder[Fact] = msgspec.json.Decoder(Fact)


def encode_facts(facts: Iterable[Fact]) -> bytes:
    """Write facts as JSON lines. Two results may be concatenated."""
    return _encoder.encode_lines(facts)


def decode_facts(lines: bytes) -> list[Fact]:
    """Read JSON lines. Raises `msgspec.DecodeError` on anything that is not a fact."""
    return _decoder.decode_lines(lines)

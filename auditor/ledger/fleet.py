"""Which replicas are live, how far they have flushed, and what they missed.

A ledger only stores the membership: it applies a `Change` atomically and returns the result.
Replicas need no lock or leader, because each writes only its own record, and takes a record or a
gap away only in the change that adds a gap to cover it. Two that do so at once lose nothing.
"""

import logging
import os
import secrets
import socket
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

import msgspec
from msgspec.structs import replace

from auditor.ledger.base import Entry, Fleet, Identity, Joined
from auditor.ledger.gaps import Span, merged
from auditor.model.facts import Gap, encode_facts
from auditor.model.findings import Signs

_log = logging.getLogger(__name__)


class Member(msgspec.Struct, kw_only=True):
    """A replica's record. Its JSON form is stored, so a new field needs a default."""

    name: str
    #: The format and the profile's digest.
    version: str
    lapse: float
    joined: float
    flushed: float
    left: bool = False
    host: str = ""
    #: That of the process which relays its traffic.
    pid: int = 0
    signs: Signs | None = None


class Change(msgspec.Struct, kw_only=True):
    #: Facts, which are stored before anything else here shows.
    entries: Sequence[Entry] = ()
    #: The record to store, stamped with the ledger's time.
    member: Member | None = None
    #: Set by a replica that is about to join.
    identity: Identity | None = None
    #: Stored if the ledger has none.
    caller_key: bytes = b""
    gone: Sequence[str] = ()
    add: Sequence[Span] = ()
    remove: Sequence[Span] = ()
    #: The edition of the gaps that the caller already has.
    edition: str | None = None


class Membership(msgspec.Struct, kw_only=True):
    now: float
    #: Each record, and when it was last stored.
    members: list[tuple[Member, float]]
    caller_key: bytes
    #: Runs that had no fact after this time may have been pruned.
    forgotten: float
    #: Random text that changes whenever the gaps do.
    edition: str
    #: None if the caller has this edition.
    gaps: list[Span] | None


class _Begin(msgspec.Struct, gc=False):
    begin: float


decode_member = msgspec.json.Decoder(Member).decode
_decode_begins = msgspec.json.Decoder(_Begin).decode_lines


def is_live(member: Member, heard: float, now: float) -> bool:
    # A record from the future was stamped before the ledger's clock stepped back.
    return not member.left and abs(now - heard) <= member.lapse


def _has_ended(member: Member, own_pid: int) -> bool:
    """Whether a silent replica's process is known to be gone, which only its own host can tell."""
    if member.host != socket.gethostname():
        return False
    try:
        os.getpgid(member.pid)
    except ProcessLookupError:
        return True
    # This replica follows it behind the same relay, or in a container that has restarted.
    return member.pid == own_pid


def _missed(absent: Sequence[Member], live: Sequence[Member], now: float) -> list[Span]:
    """The gaps that replicas which are no longer live have left."""
    spans = [Span(m.flushed, max(now, m.flushed), "lapsed") for m in absent if not m.left]
    stopped = max((m.flushed for m in absent if m.left), default=now)
    started = min((m.joined for m in live), default=now)
    if stopped < started:
        spans.append(Span(stopped, started, "stopped"))
    return spans


class Replica(ABC):
    """The half of a ledger that keeps this process in the fleet."""

    def __init__(self) -> None:
        #: This replica, the other live ones and the membership, as of its last successful beat.
        self._me: Member | None = None
        self._others: list[Member] = []
        #: Silent replicas that may only be cut off from the ledger, and so may still relay.
        self._missing: list[str] = []
        self._membership = Membership(
            now=0.0, members=[], caller_key=b"", forgotten=0.0, edition="", gaps=None
        )
        self._identity: Identity | None = None
        self._stored: list[Span] = []
        self._gaps: list[Gap] = []
        self._edition: str | None = None
        self._patient_until = 0.0

    @abstractmethod
    async def _exchange(self, change: Change) -> Membership:
        """Apply a change, and return the membership. An empty change writes nothing."""

    @abstractmethod
    async def _latest_identity(self) -> Identity | None: ...

    @property
    def _name(self) -> str:
        return self._me.name if self._me else ""

    async def join(self, identity: Identity, lapse: float, pid: int | None = None) -> Joined:
        key = self._membership.caller_key or secrets.token_bytes(32)
        self._membership = await self._apply(Change(identity=identity, caller_key=key))
        self._identity = identity
        now = self._membership.now
        version = f"{identity.format}:{identity.digest}"
        me = Member(name=identity.replica, version=version, lapse=lapse, joined=now, flushed=now)
        me.host, me.pid = socket.gethostname(), pid or os.getpid()
        fleet = await self._heartbeat(me, Change())
        return Joined(caller_key=fleet.caller_key, now=self._membership.now)

    async def append(
        self,
        entries: Sequence[Entry],
        gaps: Sequence[Gap],
        flushed: float,
        signs: Signs | None = None,
    ) -> Fleet:
        assert self._me, "join comes first"
        if self._membership.forgotten:
            entries = [self._mind_pruning(entry) for entry in entries]
        spans = [Span(gap.begin, gap.until, gap.reason) for gap in gaps]
        me = replace(self._me, flushed=flushed, signs=signs)
        return await self._heartbeat(me, Change(entries=entries, add=spans))

    async def leave(self, now: float) -> None:
        if self._me:
            await self._heartbeat(replace(self._me, flushed=now, left=True), Change())

    async def describe(self) -> tuple[Identity, Fleet] | None:
        identity = await self._latest_identity()
        if identity is None:
            return None
        membership = await self._exchange(Change())
        live = [m for m, heard in membership.members if is_live(m, heard, membership.now)]
        absent = [m for m, _ in membership.members if m not in live]
        spans = merged(
            [*(membership.gaps or ()), *_missed(absent, live, membership.now)], membership.now
        )
        last = max((m.flushed for m in absent), default=membership.now)
        return identity, Fleet(
            watermark=min((m.flushed for m in live), default=last),
            gaps=[span.as_fact() for span in spans],
            mixed=len({m.version for m in live}) > 1,
            now=membership.now,
        )

    async def _heartbeat(self, me: Member, change: Change) -> Fleet:
        """Store this replica's record, then record whatever the membership shows was missed."""
        before, edition = self._membership.now, self._edition
        change.member, change.caller_key = me, self._membership.caller_key
        membership = await self._apply(change)
        now, found = membership.now, []
        if self._me and abs(now - before) > me.lapse:
            found.append(Span(min(self._me.flushed, now), max(now, me.flushed), "lapsed"))
            # The ledger itself may have been out, so the others get time to come back too.
            self._patient_until = now + me.lapse
        patient = 0 < self._patient_until - now <= me.lapse
        live = [me]
        absent: list[Member] = []
        for member, heard in membership.members:
            if member.name != me.name:
                alive = is_live(member, heard, now) or (patient and not member.left)
                (live if alive else absent).append(member)
        found += _missed(absent, live, now)
        if mixed := any(member.version != me.version for member in live):
            found.append(Span(min(before, now), now, "profile_changed"))
        missing = self._still_missing(absent, me, now)
        if found or absent or self._edition != edition:
            await self._tidy(found, [m.name for m in absent if m.name not in missing], now)
        self._missing = missing
        self._me, self._others, self._membership = me, live[1:], membership
        return Fleet(
            watermark=min(member.flushed for member in live),
            gaps=self._gaps,
            mixed=mixed,
            now=now,
            caller_key=membership.caller_key,
            signs={other.name: other.signs for other in live[1:] if other.signs},
        )

    def _still_missing(self, absent: Sequence[Member], me: Member, now: float) -> list[str]:
        """Those that stay members, so that their gap grows, until the horizon has passed."""
        assert self._identity
        horizon = self._identity.limits.horizon
        missing = [
            member.name
            for member in absent
            if not (member.left or abs(now - member.flushed) > horizon)
            and not _has_ended(member, me.pid)
        ]
        for name in set(missing).difference(self._missing):
            _log.warning(
                "A replica has fallen silent and may still be relaying; until it is back or "
                "--horizon has passed, checks that rest on silence are inconclusive",
                extra={"fields": {"replica": name}},
            )
        return missing

    async def _tidy(self, found: Iterable[Span], gone: Sequence[str], now: float) -> None:
        stored = set(self._stored)
        wanted = set(merged([*stored, *found], now))
        if gone or wanted != stored:
            add, remove = list(wanted - stored), list(stored - wanted)
            await self._apply(Change(gone=gone, add=add, remove=remove))

    async def _apply(self, change: Change) -> Membership:
        change.edition = self._edition
        membership = await self._exchange(change)
        if membership.gaps is not None:
            self._edition, self._stored = membership.edition, membership.gaps
            self._gaps = [span.as_fact() for span in merged(membership.gaps, membership.now)]
        return membership

    def _mind_pruning(self, entry: Entry) -> Entry:
        """Give a gap to a run whose new facts began so long ago that others may be pruned.

        Else a stream that ends after its run was pruned would seem never to have been told.
        """
        forgotten = self._membership.forgotten
        begin = min((fact.begin for fact in _decode_begins(entry.lines)), default=forgotten)
        if begin >= forgotten:
            return entry
        gap = Span(begin, forgotten, "retention").as_fact(*entry.key)
        return replace(entry, lines=entry.lines + encode_facts([gap]))

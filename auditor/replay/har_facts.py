"""Turns a HAR's entries into the facts of a history."""

import secrets
from collections import Counter
from hashlib import blake2b

import msgspec

from auditor.har.entries import HarEntry
from auditor.har.play import NO_BODY, play
from auditor.model.facts import Ending, Fact, Gap, Reading, RunKey, dialect
from auditor.model.source import Fetched
from auditor.profile import Extractor, Interpreter, Profile
from auditor.replay.history import History, Recording
from auditor.store.http_reads import answer, recognise


class Readings:
    """Interprets the store's answers, in whatever order the files have them.

    "Absent" counts only if the same credential is given some record, which may be further on.
    So it is kept as it is, with the credential as its `caller`, until all have been read.
    """

    def __init__(self, profile: Profile) -> None:
        self._interpreter = Interpreter(profile)

    def of(self, key: RunKey, fetched: Fetched, begin: float, end: float, caller: str) -> Reading:
        if fetched.outcome != "absent":
            return self._interpreter.reading(key, fetched, begin, end, caller)
        run_id, scope = key
        return Reading(
            run_id=run_id, scope=scope, begin=begin, end=end, caller=caller, outcome="absent"
        )

    def final(self, reading: Reading) -> Reading:
        if reading.outcome != "absent":
            return reading
        last_begin, last_end = reading.last or (reading.begin, reading.end)
        fresh = self._interpreter.reading(
            reading.key, Fetched("absent"), last_begin, last_end, reading.caller
        )
        reason = fresh.reason or "no_control"
        return msgspec.structs.replace(reading, outcome=fresh.outcome, reason=reason)


class HarFacts:
    """The `Sink` of the profile's extractor, which holds the facts of one entry at a time."""

    def __init__(self, profile: Profile, history: History, drops: Counter[str]) -> None:
        self.readings = Readings(profile)
        self.extractor = Extractor(profile, self, secrets.token_bytes(32))
        self.requests = 0
        self._reads, self._history, self._drops = profile.store.http, history, drops
        self._origin = dialect(profile.digest) + "har"
        self._facts: list[Fact] = []

    def record(self, entry: HarEntry, recording: Recording) -> Recording:
        """Returns the first recording to have this entry. Seeing it again adds no fact."""
        recording.cover(entry.begin, entry.end)
        if earlier := self._history.seen_before(_digest(entry), recording):
            return earlier
        if not entry.own_read:
            self.requests += 1
            play(entry, self.extractor)
        for fact in self._facts:
            # A frame with no time of its own may have come at any time in the exchange.
            if entry.messages is None or isinstance(fact, Gap):
                fact.begin = min(fact.begin, entry.begin)
        self._read(entry)
        for fact in self._facts:
            fact.origin = self._origin
            if isinstance(fact, Gap) and not fact.run_id:
                recording.add_gap(fact)
            else:
                self._history.add(recording, fact)
        self._facts.clear()
        return recording

    def _read(self, entry: HarEntry) -> None:
        request = entry.method, entry.target, entry.request_headers, entry.request_body or b""
        if not (recognised := recognise(self._reads, *request)):
            return
        read, key = recognised
        if entry.body is None or entry.ending or not entry.timed or not entry.code:
            fetched = Fetched("unreadable", reason=NO_BODY)
        else:
            fetched = answer(read, entry.code, entry.body)
        # A client's failed request says nothing of the store.
        if entry.own_read or fetched.outcome in ("found", "absent"):
            caller = next((fact.caller for fact in self._facts), "")
            self._facts.append(self.readings.of(key, fetched, entry.begin, entry.end, caller))

    def add(self, fact: Fact) -> None:
        self._facts.append(fact)

    def dropped(self, reason: str) -> None:
        self._drops[reason] += 1

    def client_credentials(self, key: RunKey, headers: dict[str, str]) -> None:
        """A recorded credential is sent nowhere."""

    def listener_ended(self, route: str, how: Ending, seconds: float) -> None:
        """Only the live proxy measures streams."""


def _digest(entry: HarEntry) -> bytes:
    request = entry.begin, entry.end, entry.method, entry.target, entry.own_read
    digest = blake2b(ascii((request, entry.code, len(entry.messages or ()))).encode())
    digest.update(entry.request_body or b"")
    digest.update(entry.body or b"")
    return digest.digest()[:12]

"""Turns what a store source fetched into a reading."""

from contextlib import suppress

from auditor.http.limits import Lost
from auditor.model.facts import Reading, RunKey
from auditor.model.source import Fetched
from auditor.profile.compiled import Profile
from auditor.profile.evaluation import truthy
from auditor.profile.vocabulary import as_attempt, as_id, as_name, as_time

#: The most credentials remembered as good. One that is forgotten must prove itself again.
MAX_CREDENTIALS = 10_000


class Interpreter:
    def __init__(self, profile: Profile) -> None:
        self._record = profile.record
        self._proven: dict[str, None] = {}

    def reading(
        self, key: RunKey, fetched: Fetched, begin: float, end: float, credential: str = ""
    ) -> Reading:
        """`credential` tells apart the identities that read the store; it is kept in memory."""
        reading = Reading(
            run_id=key[0],
            scope=key[1],
            begin=begin,
            end=end,
            outcome=fetched.outcome,
            reason=fetched.reason,
        )
        if fetched.outcome == "found":
            try:
                reading.reason = self._fill(reading, fetched.record)
            except Lost as lost:
                return self.reading(key, Fetched("unreadable", reason=lost.reason), begin, end)
            if reading.reason:
                reading.outcome = "unreadable"
            elif credential not in self._proven:
                self._prove(credential)
        elif fetched.outcome == "absent" and credential not in self._proven:
            # A wrong tenant or URL finds no run at all, and must not accuse every one.
            reading.outcome, reading.reason = "unreadable", "no_record_yet"
        return reading

    def _prove(self, credential: str) -> None:
        if len(self._proven) >= MAX_CREDENTIALS:
            del self._proven[next(iter(self._proven))]
        self._proven[credential] = None

    def _fill(self, reading: Reading, record: object) -> str:
        """Read the record into `reading`, or return why it cannot be read."""
        rules, context = self._record, {"record": record}
        word = rules.vocabulary.word(rules.status.get(context))
        if word is None:
            return "no_status"
        if rules.run and as_id(rules.run.get(context)) not in ("", reading.run_id):
            return "wrong_record"
        statuses, reading.native = word
        if len(statuses) == 1:
            reading.status = statuses[0]
        if rules.error_type:
            with suppress(Lost):  # the status is worth having without it
                reading.error_type = as_name(rules.error_type.get(context))
        if rules.attempt:
            attempt = rules.attempt.get(context)
            reading.attempt, reading.attempt_at = as_attempt(attempt), as_time(attempt) or 0.0
        for invariant in rules.invariants:
            if reading.status in invariant.statuses and truthy(invariant.broken.get(context)):
                reading.broken += (invariant.fault,)
        return ""

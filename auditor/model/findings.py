"""What the judge concludes."""

from typing import Literal, get_args

import msgspec

from auditor.model.facts import Claim, Fact, Reading
from auditor.model.statuses import Status

Verdict = Literal["anomaly", "pending", "inconclusive", "consistent"]
Kind = Literal[
    "wrong_outcome",
    "not_persisted",
    "stale_final",
    "stale_read",
    "silent_stream",
    "outcome_rewritten",
    "self_contradiction",
    "ignored_command",
    "false_refusal",
    "step_contradiction",
    "retry_after_terminal",
    "error_mismatch",
]
#: Why a check is inconclusive; empty for any other verdict.
Reason = Literal[
    "",
    "no_reading",  # the store was not read, or not late enough
    "store_unreadable",
    "store_denied",
    "unmapped_status",
    "superseded",  # a command changed the run before the store could bear the claim out
    "moved_on",  # only in format 1, where it stands for a suspect
    "deleted",
    "gap",
    "suspect",
    "profile_changed",
]
#: What could explain a suspect, though nothing shows that it did.
Doubt = Literal[
    "moved_on",  # the engine left the status by itself
    "retry",  # a retry, or the id used again
    "set",  # an ending that is not final was set to another status
    "deleted",
    "store_trails",
    "wrong_not_found",  # the store's "not found" may be a router's, or another tenant's
    "other_tenant",  # two callers each started a run under this id
    "router",  # the client's may be
    "slow_client",
    "partial_view",
    "unnamed_frame",
    "gap",
]

VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
KINDS: tuple[Kind, ...] = get_args(Kind)

#: The drop reasons of runs that should have been read and were not, each with its cause in words.
LEFT_OUT = {
    "read_shed": "There were more runs than --max-reads allows. Raise it if the store can take it.",
    "store_busy": "The store was slow, was failing, or had asked for a pause.",
    "client_quota": "Reading them would have spent too much of their clients' quotas.",
    "unsafe_id": "Their ids are not safe inside the text of the profile's store request.",
}


class Anomaly(msgspec.Struct, kw_only=True):
    """A proven contradiction. A run has at most one for each kind and attempt."""

    id: str
    kind: Kind
    run_id: str
    scope: str = ""
    client_status: Status | None
    persisted_status: Status | None
    route: str
    #: One plain sentence. It holds no text from the traffic but mapped statuses and error types.
    summary: str
    #: The first fact is the one that is contradicted; the rest are the proof.
    evidence: list[Fact]
    trace_id: str | None
    #: When the proof was complete.
    at: float
    #: The layer that diverged, when the claim was posted and not seen on the wire.
    source: str = ""
    #: The reason given by the known-issue rule that matched, if one did.
    known: str | None = None
    #: The run's attempt at the time, where the profile gives one.
    attempt: str = ""


class Suspect(Anomaly, kw_only=True):
    """A contradiction that something unseen could explain. It keeps its id if it is proven."""

    doubt: Doubt
    #: Plain sentences: what could explain it, and what would settle that.
    unproven: str


class Check(msgspec.Struct, kw_only=True):
    """One settled comparison of what was told with what was stored."""

    verdict: Verdict
    reason: Reason = ""
    #: The claim that was checked, or else the fact that called for the check.
    subject: Fact
    reading: Reading | None = None
    #: The status that the run was last known to have before the subject.
    prior: Status | None = None
    anomaly: Anomaly | None = None
    suspect: Suspect | None = None
    #: Told before stored, and stored before told, in seconds, where the evidence shows them.
    persist_lag: float | None = None
    notify_lag: float | None = None

    @property
    def told(self) -> Status | None:
        if finding := self.anomaly or self.suspect:
            return finding.client_status
        if not isinstance(self.subject, Claim) or not self.subject.statuses:
            return None
        stored = self.reading.status if self.reading else None
        return stored if stored in self.subject.statuses else self.subject.statuses[0]


class Signs(msgspec.Struct, kw_only=True, gc=False):
    """What a run shows that bears on other runs. Each time is 0 if there is no such sign."""

    #: The store has shown a change that was made after this time.
    current: float = 0.0
    #: When the store bore out a claim that it had contradicted for a whole window.
    trailed: float = 0.0
    #: When a client followed the run up, if the ledger never saw it begin.
    partial: float = 0.0
    begun: bool = False


class Judgement(msgspec.Struct, kw_only=True):
    verdict: Verdict
    reason: Reason = ""
    anomalies: list[Anomaly]
    suspects: list[Suspect] = []
    checks: list[Check]
    #: When to read the store next, if ever. It may be in the past.
    read_at: float | None = None
    #: Whether that read is a first look at some evidence, which is shed last.
    urgent: bool = False
    #: When to judge again even if no new fact has come, if ever. Never later than `read_at`.
    due_at: float | None = None
    signs: Signs = msgspec.field(default_factory=Signs)

"""What a rule yields: a suspicion, or the reading that it needs first."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from auditor.judge.explain import Earlier
from auditor.judge.transitions import Statement
from auditor.model.facts import Fact
from auditor.model.statuses import Status


class Suspicion(NamedTuple):
    #: The two things that cannot both be true, unless `explain` finds a cause.
    earlier: Earlier
    later: Statement
    summary: str
    #: The fact that is contradicted, and then the proof.
    evidence: Sequence[Fact]
    told: Status | None
    stored: Status | None
    #: When it arose. Of suspicions that are about one fact, the first is reported.
    raised: float
    #: Other facts that it is about; and more, whose later suspicions would be this fault again.
    about: Sequence[Fact] = ()
    covers: Sequence[Fact] = ()


class Wait(NamedTuple):
    """The run is pending until the store has been read `seconds` after a fact."""

    subject: Fact
    seconds: float
    #: Read only then; also at once and with back-off; or also every tenth of a window.
    pace: Literal["once", "eager", "close"] = "once"
    #: Whether this is the fact's own check, which is inconclusive if no reading comes.
    checks: bool = False


class Follow(NamedTuple):
    """A client is owed the run's ending, so keep reading. It is pending until `hold`."""

    hold: float = 0.0


Step = Suspicion | Wait | Follow

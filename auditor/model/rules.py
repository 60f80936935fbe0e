"""What the judge is told besides the facts."""

from typing import Literal

import msgspec

from auditor.model.statuses import Status

#: Whether every client's calls reach this ledger. `auto` is `all` until there is a sign of `part`.
Sees = Literal["auto", "all", "part"]


class Traits(msgspec.Struct, frozen=True, kw_only=True):
    """How an engine honestly behaves, from its profile."""

    #: Statuses that can move on with no command on the wire.
    moves_on: frozenset[Status] = frozenset({"suspended"})
    #: Finished statuses that nothing may change within one attempt.
    final: frozenset[Status] = frozenset()
    #: The attempt of a run that was never retried, under an id that was never used before.
    first_attempt: str = ""
    #: (told, stored) pairs that agree by design.
    allowed: frozenset[tuple[Status, Status]] = frozenset()
    #: Finished statuses that a cancel turns into `cancelled`.
    cancellable: frozenset[Status] = frozenset()
    #: Statuses on reaching which the engine may delete the record.
    deletes_on: frozenset[Status] = frozenset()
    #: Error types that wrap another, and so contradict none.
    wrappers: frozenset[str] = frozenset()
    #: Nothing happens unseen but in a gap. Exports in format 1 were recorded under that rule.
    closed: bool = False


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """Time limits, in seconds, and how far the set-up is trusted."""

    settle: float = 5.0
    command_deadline: float = 60.0
    horizon: float = 600.0
    sees: Sees = "auto"
    #: A test or a finished recording: the store is current and right, and no client is slow.
    trusted: bool = False

    @property
    def skew(self) -> float:
        """How far the clocks of two replicas may differ."""
        return self.settle / 20

    @property
    def confirm_after(self) -> float:
        """How long to wait for a reading that is a whole window later by any replica's clock."""
        return self.settle + 1.1 * self.skew

    @property
    def max_read_delay(self) -> float:
        """How soon a read must begin to show what a run was when a client heard of it."""
        return self.settle / 10

    @property
    def brief(self) -> float:
        """The longest pause between readings of a store that is being watched closely."""
        return max(self.settle / 2, 0.25)

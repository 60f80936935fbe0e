"""What the judge is told besides the facts."""

import msgspec

from auditor.model.statuses import Status


class Traits(msgspec.Struct, frozen=True, kw_only=True):
    """How an engine honestly behaves, from its profile."""

    #: Statuses that can move on with no command on the wire.
    moves_on: frozenset[Status] = frozenset({"suspended"})
    #: (told, stored) pairs that agree by design.
    allowed: frozenset[tuple[Status, Status]] = frozenset()
    #: Finished statuses that a cancel turns into `cancelled`.
    cancellable: frozenset[Status] = frozenset()
    #: Statuses on reaching which the engine may delete the record.
    deletes_on: frozenset[Status] = frozenset()
    #: Error types that wrap another, and so contradict none.
    wrappers: frozenset[str] = frozenset()


class Limits(msgspec.Struct, frozen=True, kw_only=True):
    """Time limits, in seconds."""

    settle: float = 5.0
    command_deadline: float = 60.0
    horizon: float = 600.0

    @property
    def skew(self) -> float:
        """How far the clocks of two replicas may differ."""
        return self.settle / 20

    @property
    def patience(self) -> float:
        """How long to wait for a reading that is a whole window later by any replica's clock."""
        return self.settle + 1.1 * self.skew

    @property
    def prompt(self) -> float:
        """How soon a read must begin to show what a run was when a client heard of it."""
        return self.settle / 10

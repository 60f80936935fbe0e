"""One run's state in memory."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace

from auditor.model.statuses import Status
from auditor.tools.engine.faults import Fault
from auditor.tools.engine.run_store import Error, Record, Step


@dataclass(slots=True, eq=False)
class EngineRun:
    id: str
    tenant: str
    workflow: str
    #: How long each attempt at a step takes, in seconds.
    delay: float
    steps: list[Step]
    #: The faults that this run may commit, and those that it has.
    faults: Sequence[Fault]
    #: Above every attempt of the runs that had this id before.
    first_attempt: int = 1
    committed: tuple[Fault, ...] = ()
    status: Status = "pending"
    error: Error | None = None
    #: The input that a suspended run is waiting for, and whether it was given.
    needs: tuple[str, ...] = ()
    answered: bool = False
    retries: int = 0
    child: "EngineRun | None" = None
    #: Whether any client has been told that the run finished.
    ending_told: bool = False
    task: asyncio.Task[None] | None = None

    @property
    def attempt(self) -> int:
        return self.first_attempt + self.retries

    def commits(self, fault: Fault) -> bool:
        """Whether to misbehave here. Ask only where it makes a difference: a yes is recorded."""
        if fault not in self.faults:
            return False
        if fault not in self.committed:
            self.committed += (fault,)
        return True

    def update_step(self, index: int, **changes: Any) -> None:
        self.steps[index] = replace(self.steps[index], **changes)

    def record(self) -> Record:
        return Record(self.id, self.status, tuple(self.steps), self.error, self.attempt)

"""What the engine persists. A record is a copy, so it can differ from what the API says."""

from collections.abc import Iterator
from typing import Literal

import msgspec

from auditor.model.statuses import Status

StepStatus = Literal["pending", "running", "completed", "failed", "skipped"]


class Error(msgspec.Struct, frozen=True, gc=False):
    type: str
    message: str


class Step(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    name: str
    status: StepStatus
    attempts: int
    verified: bool | None = None
    error: Error | None = None


class Record(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    run_id: str
    status: Status
    steps: tuple[Step, ...]
    error: Error | None = None
    #: From 1. A shared record may have none, and is then served with none.
    attempt: int = 0


class Unavailable(Exception):
    """The engine cannot do this just now."""


class RunStore:
    """Records by tenant and run id. The executor bounds it, by deleting the runs it forgets."""

    def __init__(self) -> None:
        self._records: dict[tuple[str, str], Record] = {}

    def save(self, tenant: str, record: Record) -> None:
        self._records[tenant, record.run_id] = record

    def load(self, tenant: str, run_id: str) -> Record:
        return self._records[tenant, run_id]

    def delete(self, tenant: str, run_id: str) -> None:
        del self._records[tenant, run_id]

    def newest(self, tenant: str) -> Iterator[Record]:
        return (record for (owner, _), record in reversed(self._records.items()) if owner == tenant)

    async def flush(self) -> None:
        """Return once other replicas can read what was saved. In memory there are none."""

    async def load_foreign(self, tenant: str, run_id: str) -> Record | None:
        """The record of a run that another replica holds, or held."""
        return None

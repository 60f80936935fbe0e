"""The canonical statuses, which profiles map each engine's own spellings to."""

from typing import Literal, get_args

Status = Literal[
    "pending",
    "running",
    "suspended",
    "completed",
    "completed_early",
    "failed",
    "cancelled",
    "timed_out",
]
Finished = Literal["completed", "completed_early", "failed", "cancelled", "timed_out"]

STATUSES: tuple[Status, ...] = get_args(Status)
ACTIVE: frozenset[Status] = frozenset({"pending", "running"})
SUCCESS: frozenset[Status] = frozenset({"completed", "completed_early"})
FAILURE: frozenset[Status] = frozenset({"failed", "cancelled", "timed_out"})
FINISHED = SUCCESS | FAILURE
AT_REST: frozenset[Status] = FINISHED | {"suspended"}

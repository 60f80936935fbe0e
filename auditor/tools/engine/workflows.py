"""The workflows, and what their steps do.

A step's action returns to let the run go on, or raises to fail it, halt it or end it early.
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from auditor.tools.engine.run import EngineRun
from auditor.tools.engine.run_store import Error, Record


class StepFailed(Exception):
    def __init__(self, type: str, message: str, *, transient: bool = False) -> None:
        self.error = Error(type, message)
        #: Whether another attempt could end differently.
        self.transient = transient


class NeedsInput(Exception):
    """Its arguments name the input that the run waits for."""


class NothingToDo(Exception):
    """The remaining steps can be skipped."""


@dataclass(frozen=True, slots=True)
class Attempt:
    """One attempt at one step."""

    run: EngineRun
    step: int
    number: int
    #: Runs a workflow as a child, and returns its record once it has finished.
    run_child: Callable[[EngineRun, str], Awaitable[Record]]


Action = Callable[[Attempt], Awaitable[None]]


async def work(attempt: Attempt) -> None:
    """Takes the run's delay, as every step does, and succeeds."""


async def work_forever(attempt: Attempt) -> None:
    await asyncio.Future()


async def connect_at_second_attempt(attempt: Attempt) -> None:
    if attempt.number == 1:
        raise StepFailed("ConnectionError", "the bank did not answer", transient=True)


async def decline(attempt: Attempt) -> None:
    raise StepFailed("PaymentError", "the card was declined")


async def decline_until_retried(attempt: Attempt) -> None:
    if not attempt.run.retries:
        await decline(attempt)


async def ask_for_approval(attempt: Attempt) -> None:
    if not attempt.run.answered:
        raise NeedsInput("approved")


async def verify_nothing_to_do(passes: bool, attempt: Attempt) -> None:
    attempt.run.update_step(attempt.step, verified=passes)
    if passes or attempt.run.commits("hidden_verification"):
        raise NothingToDo
    raise StepFailed("VerificationError", "the check that nothing is left to do did not pass")


async def read_child(workflow: str, attempt: Attempt) -> None:
    child = await attempt.run_child(attempt.run, workflow)
    if child.status != "completed":
        raise StepFailed(
            "RunCancelledError" if child.status == "cancelled" else "RunFailedError",
            f"the child run {child.run_id} is {child.status}",
            transient=attempt.run.commits("retry_after_terminal"),
        )


DEFAULT = "order"
WORKFLOWS: dict[str, dict[str, Action]] = {
    "order": {"reserve": work, "charge": work},
    "flaky": {"reserve": work, "charge": connect_at_second_attempt},
    "failing": {"reserve": work, "charge": decline, "ship": work},
    "recovering": {"reserve": work, "charge": decline_until_retried, "ship": work},
    "approval": {"reserve": work, "approve": ask_for_approval, "charge": work},
    "early_exit": {"gate": partial(verify_nothing_to_do, True), "ship": work},
    "unverified": {"gate": partial(verify_nothing_to_do, False), "ship": work},
    "parent": {"child": partial(read_child, "order"), "ship": work},
    "failing_parent": {"child": partial(read_child, "failing"), "ship": work},
    "endless": {"wait": work_forever},
}

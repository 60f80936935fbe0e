"""Lies worth showing. The same client meets a broken engine, and then a fixed one."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from auditor.model.findings import Kind
from auditor.tools.demo.demo_client import Job
from auditor.tools.engine.faults import Fault


@dataclass(frozen=True)
class Story:
    title: str
    workflow: str
    client: Callable[[Job], Awaitable[None]]
    #: What is wrong with the broken engine.
    faults: tuple[Fault, ...]
    delay: float = 0.0

    @property
    def kinds(self) -> set[Kind]:
        """The anomalies that the broken engine should be caught in."""
        return {"step_contradiction" if f == "hidden_verification" else f for f in self.faults}


async def _stream_then_ask_once(job: Job) -> None:
    await job.start()
    await job.wait_on_events()
    if not job.at_rest:
        await job.poll()


async def _stream(job: Job) -> None:
    await job.start()
    await job.wait_on_events()


async def _watch_the_socket(job: Job) -> None:
    await job.start()
    await job.wait_on_socket()


async def _poll(job: Job) -> None:
    await job.start()
    await job.wait_by_polling()


async def _cancel(job: Job) -> None:
    await job.start()
    await job.command("cancel")


#: The stories that the demo tells.
STORIES = (
    Story(
        "1. 'completed' is returned for a run that suspended",
        "approval",
        Job.execute,
        ("wrong_outcome",),
    ),
    Story(
        "2. The stream closes early, the client reads 'running' once, and the run fails",
        "failing",
        _stream_then_ask_once,
        ("stale_final",),
        delay=1.0,
    ),
    Story(
        "3. A WebSocket goes silent when the run halts for input",
        "approval",
        _watch_the_socket,
        ("silent_stream",),
    ),
    Story(
        "4. 'completed_early' hides a failed verification,",
        "unverified",
        Job.execute,
        ("hidden_verification",),
    ),
    Story(
        "   or is claimed with nothing skipped",
        "order",
        Job.execute,
        ("step_contradiction",),
    ),
    Story(
        "5. A parent retries reading a failed child, and the error changes type",
        "failing_parent",
        Job.execute,
        ("retry_after_terminal", "error_mismatch"),
    ),
)

#: One for each other kind of anomaly, for live traffic.
MORE_STORIES = (
    Story("An ending is told and never stored", "order", Job.execute, ("not_persisted",)),
    Story("Polls never learn of the ending", "failing", _poll, ("stale_read",)),
    Story("A stored ending is overwritten", "order", Job.execute, ("outcome_rewritten",)),
    Story("A stream goes on after its ending", "order", _stream, ("self_contradiction",)),
    Story("A cancel is accepted and ignored", "order", _cancel, ("ignored_command",), delay=15.0),
    Story("A stored run is not found", "order", _poll, ("false_refusal",)),
)

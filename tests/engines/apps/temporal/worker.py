"""A worker with one workflow whose outcome is chosen by its argument."""

import asyncio
import os

from temporalio import workflow
from temporalio.client import Client
from temporalio.converter import DataConverter, DefaultFailureConverter
from temporalio.exceptions import ApplicationError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker


@workflow.defn
class Job:
    def __init__(self) -> None:
        self.answer: str | None = None

    @workflow.signal
    def approve(self, answer: str) -> None:
        self.answer = answer

    @workflow.run
    async def run(self, mode: str) -> str:
        if mode == "fail" or (mode == "flaky" and workflow.info().attempt == 1):
            raise ApplicationError("the ledger is closed")
        if mode == "bug":
            raise ValueError("an ordinary exception only fails the workflow task")
        if mode == "continue":
            workflow.continue_as_new("ok")
        if mode in ("ask", "stubborn"):
            try:
                await workflow.wait_condition(lambda: self.answer is not None)
            except asyncio.CancelledError:
                if mode == "ask":
                    raise
        return self.answer or "done"


class NoStackTraces(DefaultFailureConverter):
    """Keeps local file paths out of the recorded history."""

    def to_failure(self, exception, payload_converter, failure) -> None:
        super().to_failure(exception, payload_converter, failure)
        failure.stack_trace = ""


async def main() -> None:
    converter = DataConverter(failure_converter_class=NoStackTraces)
    client = await Client.connect(f"127.0.0.1:{os.environ['GRPC_PORT']}", data_converter=converter)
    runner = UnsandboxedWorkflowRunner()
    await Worker(
        client, task_queue="jobs", workflows=[Job], workflow_runner=runner, identity="worker"
    ).run()


if __name__ == "__main__":
    asyncio.run(main())

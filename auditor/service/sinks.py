"""The signals that the options ask for. Each is imported only if it is wanted."""

import asyncio
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from auditor.live.reporter import Reporter
from auditor.live.task_supervisor import TaskSupervisor
from auditor.service.options import WorkerOptions, revealed
from auditor.signals import traces_wanted
from auditor.signals.metrics import Metrics

if TYPE_CHECKING:
    from auditor.signals.events import Webhook


def open_reporter(
    options: WorkerOptions, metrics: Metrics, tasks: TaskSupervisor, stack: AsyncExitStack
) -> Reporter:
    reporter = Reporter(metrics)
    reporter.outbox = bool(options.webhook)
    if options.known_issues:
        from auditor.signals.known import KnownIssues

        known = KnownIssues(options.known_issues)
        reporter.known = known.reason

        async def reload() -> None:
            while True:
                await asyncio.sleep(1)
                await asyncio.to_thread(known.reload)

        tasks.start(reload)
    if traces_wanted():
        from auditor.signals.traces import Traces

        traces = Traces()
        reporter.trace = traces.checked
        metrics.sample("spans_lost", "Spans that were not exported.", lambda: traces.lost)
        stack.push_async_callback(asyncio.to_thread, traces.close)
    return reporter


def open_webhook(options: WorkerOptions, service: str, metrics: Metrics) -> "Webhook | None":
    if not options.webhook:
        return None
    from auditor.signals.events import Webhook

    return Webhook(
        options.webhook,
        revealed(options.webhook_secret),
        service=service,
        public_url=options.public_url,
        count=metrics.events.starting_with("delivered", "failed").count,
    )

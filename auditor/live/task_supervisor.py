"""The audit's background work, which must outlive its own faults."""

import asyncio
import logging
from collections.abc import Awaitable, Callable

from auditor.signals.metrics import Metrics

_log = logging.getLogger(__name__)

_LONGEST_PAUSE = 60.0


class TaskSupervisor:
    def __init__(self, metrics: Metrics) -> None:
        self._metrics = metrics
        self._tasks: list[asyncio.Task[None]] = []

    def start(self, work: Callable[[], Awaitable[None]]) -> None:
        """Run it until it returns. If it raises, say so and run it again."""
        self._tasks.append(asyncio.create_task(self._persist(work)))

    async def stop(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _persist(self, work: Callable[[], Awaitable[None]]) -> None:
        pause = 0.25
        while True:
            try:
                return await work()
            except Exception:
                self._metrics.drop("internal_error")
                _log.exception("Part of the audit failed, and starts again")
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

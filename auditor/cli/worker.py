"""`auditor worker`, and the process around any live auditor: log, signals and event loop."""

import asyncio
import gc
import logging
import signal

import uvloop

from auditor.service.assembly import serving
from auditor.service.options import WorkerOptions
from auditor.signals.log import Log

_log = logging.getLogger(__name__)


class Options(WorkerOptions):
    """Audit without a relay: take posted claims, and judge the runs in a shared ledger."""


async def _serve(options: WorkerOptions, log: Log) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    async with serving(options) as service:
        loop.add_signal_handler(signal.SIGUSR1, service.switch, False)
        loop.add_signal_handler(signal.SIGUSR2, service.switch, True)
        service.metrics.sample(
            "log_lines_lost", "Lines that no one read in time.", lambda: log.lost
        )
        # What start-up made lives for good, and need not be walked by every collection.
        gc.freeze()
        gc.set_threshold(20_000)
        fields = {"profile": service.profile.name, "service": service.name} | service.watching()
        _log.info("Auditing; the page is at http://%s/", service.admin, extra={"fields": fields})
        await stop.wait()
        _log.info("Stopping")


def run(options: WorkerOptions) -> int:
    with Log(options.log_format) as log:
        uvloop.run(_serve(options, log))
    return 0

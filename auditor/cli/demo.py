"""`auditor demo`."""

import asyncio
import logging
import os
import signal
from itertools import cycle
from tempfile import TemporaryDirectory

from pydantic import Field
from rich.console import Console

from auditor.cli.check import GateOptions
from auditor.service.embedded import serving
from auditor.tools.demo.outcome_table import print_table
from auditor.tools.demo.stage import Stage, tell
from auditor.tools.demo.stories import MORE_STORIES, STORIES
from auditor.tools.demo.visitors import visit
from auditor.tools.engine import serve_engine
from auditor.tools.engine.faults import FAULTS
from auditor.util.address import HostPort
from auditor.util.settings import Settings

ANY_PORT = HostPort("127.0.0.1", 0)


class Options(Settings):
    """Watch five lies being caught, each beside its fix, by a proxy on the reference engine."""

    serve: bool = Field(
        False, description="stay up with live traffic, and print the page's address"
    )


def _proxy_options(engine: str, folder: str) -> GateOptions:
    options = {
        "upstream": engine,
        "profile": "reference",
        "listen": ANY_PORT,
        "admin": ANY_PORT,
        "ledger": f"sqlite:///{folder}/ledger.db",
        "ledger_size": "64MiB",
        "settle": "1s",
        "command_deadline": "2s",
        "drain": "1s",
    }
    return GateOptions.model_validate(options)


async def _keep_busy(stage: Stage) -> None:
    """Honest traffic, with a lie of each kind in turn, until cancelled."""

    async def lie() -> None:
        for story in cycle(MORE_STORIES + STORIES):
            await tell(stage, [story])

    async with asyncio.TaskGroup() as tasks:
        tasks.create_task(lie())
        while True:
            await visit(stage.proxy, runs=20, pause=0.1)


async def _show(stage: Stage, serve: bool) -> int:
    console = Console(highlight=False, width=80)
    console.print(
        "Five stories, each played through the proxy on a broken engine and a fixed one.\n"
    )
    endings = await tell(stage, STORIES)
    print_table(console, endings)
    if surprises := sum(not ending.as_it_should for ending in endings):
        console.print(f"{surprises} of {len(endings)} runs did not end as they should.")
        return 1
    console.print("Every lie was caught, and no honest run was accused.")
    if serve:
        console.print(f"The page is at {stage.admin}/ with live traffic. Ctrl-C stops it.")
        await _keep_busy(stage)
    else:
        console.print("`auditor demo --serve` shows each run's timeline in a browser.")
    return 0


async def _demo(folder: str, serve: bool) -> int:
    on_request = dict.fromkeys(FAULTS, 0.0)
    async with (
        serve_engine(ANY_PORT, on_request, max_runs=10_000) as engine,
        serving(_proxy_options(f"http://{engine}", folder)) as proxy,
    ):
        stage = Stage(f"http://{engine}", f"http://{proxy.listen}", f"http://{proxy.admin}")
        show = asyncio.create_task(_show(stage, serve))
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(number, show.cancel)
        await asyncio.wait([show])
    if show.cancelled():
        return 0 if serve else 130
    return show.result()


def run(options: Options) -> int:
    # These describe the user's own deployment, which the demo's anomalies must not reach.
    for name in [name for name in os.environ if name.upper().startswith(("AUDITOR_", "OTEL_"))]:
        del os.environ[name]
    logging.disable(logging.WARNING)
    with TemporaryDirectory(prefix="auditor-demo-") as folder:
        return asyncio.run(_demo(folder, options.serve))

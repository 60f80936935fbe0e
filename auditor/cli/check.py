"""`auditor check`: a proxy that lives for one command. The pytest fixture shares its `Gate`."""

import asyncio
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from tempfile import TemporaryDirectory
from typing import Annotated

import uvloop
from msgspec.structs import replace
from pydantic import Field

from auditor.cli.parsing import Positional
from auditor.ledger.base import LedgerError
from auditor.model.rules import Limits, Sees
from auditor.report.summary import FailOn, Format, Report, report_of_ledger, write_report
from auditor.service.embedded import EmbeddedProxy, serving
from auditor.service.options import ProxyOptions
from auditor.signals.log import FINDINGS
from auditor.util.errors import UsageError
from auditor.util.logger import Log
from auditor.util.settings import as_typed
from auditor.util.text import redacted
from auditor.util.units import Address, Duration, format_duration

_log = logging.getLogger(__name__)

_FORWARDED = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class GateOptions(ProxyOptions):
    listen: Address = as_typed("127.0.0.1:0", "where the command connects; port 0 is a free one")
    admin: Address = as_typed("127.0.0.1:0", "where the API, metrics and page listen")
    drain: Duration = as_typed("100ms", "how long requests left open at the end may finish")
    ledger: str | None = Field(
        None, description="sqlite:///PATH or redis://..., to keep the facts (default: temporary)"
    )
    sees: Sees = Field("all", description="whether every client's calls reach this proxy")
    fail_on: FailOn = Field("anomaly", description="fail on anomalies only, or on suspects too")

    @property
    def limits(self) -> Limits:
        return replace(super().limits, trusted=True)


class Options(GateOptions):
    """Run a command with AUDITOR_URL set to an auditing proxy, and report as `replay` does.

    Exits with 1 on anomalies (see --fail-on), else with the command's own code if it failed, else
    with 3 when nothing could be audited. Bad input is 2.
    """

    format: Format = Field("table", description="how to write the report")
    command: Annotated[list[str], Positional("-- COMMAND")] = Field(
        description="the command and its arguments"
    )


class Gate:
    """A running proxy, and the verdicts on what has passed through it."""

    def __init__(self, proxy: EmbeddedProxy, options: GateOptions) -> None:
        self._audit, self._options = proxy.audit, options
        self.url, self.admin_url = f"http://{proxy.listen}", f"http://{proxy.admin}"
        self.environment = {"AUDITOR_URL": self.url, "AUDITOR_ADMIN_URL": self.admin_url}

    async def settle(self) -> None:
        options = self._options
        await self._audit.settled(max(options.horizon, options.command_deadline) + options.settle)

    async def report(self) -> Report:
        report = await report_of_ledger(self._audit.ledger, self._options.fail_on)
        activity = self._audit.activity()
        report.requests, report.matched = activity.requests, activity.matched
        report.dropped.update({reason: n for reason, n in activity.drops.items() if n})
        report.about = {
            "profile": self._audit.profile.name,
            "upstream": redacted(self._options.upstream),
            "settle": format_duration(self._options.settle),
        }
        if self._options.ledger:
            report.notes.append(f"The ledger keeps these runs as --service {self._audit.name}.")
        if not activity.requests and not activity.claims:
            report.notes.append("Nothing came through the proxy. Is the client using AUDITOR_URL?")
        return report


@asynccontextmanager
async def open_gate(options: GateOptions) -> AsyncIterator[Gate]:
    with TemporaryDirectory(prefix="auditor-check-") as folder:
        own = {
            "ledger": options.ledger or f"sqlite:///{folder}/ledger.db",
            # In a ledger that is kept, an earlier check's runs must not pass or fail this one.
            "service": options.service
            or time.strftime(f"check-%Y%m%dT%H%M%S-{os.urandom(2).hex()}"),
        }
        async with serving(options.model_copy(update=own)) as proxy:
            yield Gate(proxy, options)


def _in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False


def _start(options: Options, environment: Mapping[str, str]) -> subprocess.Popen[bytes]:
    output = None if options.format == "table" else sys.stderr
    try:
        return subprocess.Popen(options.command, env={**os.environ, **environment}, stdout=output)
    except OSError as error:
        raise UsageError(f"cannot run {options.command[0]!r}: {error.strerror}") from None


async def _check(options: Options) -> tuple[Report, int]:
    """The report, and the command's exit code as a shell would give it."""
    loop = asyncio.get_running_loop()
    signalled: asyncio.Future[int] = loop.create_future()

    def forward(number: int) -> None:
        if not signalled.done():
            signalled.set_result(number)
        # A terminal sends its keys to the command too, and twice would cut its clean-up short.
        if number not in (signal.SIGINT, signal.SIGQUIT) or not _in_foreground():
            command.send_signal(number)

    async with open_gate(options) as gate:
        command = _start(options, gate.environment)
        for number in _FORWARDED:
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                loop.add_signal_handler(number, forward, number)
        code = await asyncio.to_thread(command.wait)
        _log.info("The command has ended; waiting for verdicts")
        settling = asyncio.create_task(gate.settle())
        signalled.add_done_callback(lambda _: settling.cancel())
        with suppress(asyncio.CancelledError):
            await settling
        report = await gate.report()

    if signalled.done():
        report.notes.append("The check was interrupted, so verdicts may be missing.")
        return report, 128 + signalled.result()
    code = code if code >= 0 else 128 - code
    if code:
        report.notes.append(f"The command failed, with exit code {code}.")
    return report, code


def run(options: Options) -> int:
    # The report tells of each anomaly and suspect, so the log need not.
    FINDINGS.disabled = True
    try:
        with Log("text" if options.log_format == "auto" else options.log_format):
            report, code = uvloop.run(_check(options))
    except LedgerError as error:
        raise UsageError(str(error)) from None
    write_report(report, options.format, sys.stdout)
    return 1 if report.failures else code or report.exit_code

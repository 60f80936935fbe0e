"""`auditor export`: a ledger's facts as JSON lines, on standard output."""

import asyncio
import sys
import time

from pydantic import Field

from auditor.ledger import open_ledger
from auditor.ledger.base import LedgerError
from auditor.ledger.newer import for_replay, has_unread_facts
from auditor.report.export_format import header_lines, run_lines
from auditor.service.options import LedgerOptions
from auditor.util.errors import UsageError


class Options(LedgerOptions):
    """Write a ledger's facts as JSON lines on standard output, for `auditor replay`."""

    # Any text, since the ledger may hold a default name that a proxy would not take as an option.
    service: str | None = Field(None, description="whose runs to write, if the ledger has several")


async def _export(options: Options) -> None:
    ledger = await open_ledger(options.ledger, options.service, create=False)
    try:
        described = await ledger.describe()
        if described is None:
            raise UsageError("the ledger is empty: no proxy or worker has used it")
        identity, fleet = described
        out = sys.stdout.buffer
        out.write(header_lines(identity, fleet, max(fleet.now or time.time(), fleet.watermark)))
        newer = 0
        async for run in ledger.scan():
            known = for_replay(run)
            newer += known != run or has_unread_facts(run)
            out.write(run_lines(identity, known))
        out.flush()
        if newer:
            print(
                f"auditor: left out what only a newer release can read, in {newer} of the runs; "
                "export with that release to keep it",
                file=sys.stderr,
            )
    finally:
        await ledger.close()


def run(options: Options) -> int:
    try:
        asyncio.run(_export(options))
    except LedgerError as error:
        raise UsageError(f"cannot read the ledger: {error}") from None
    return 0

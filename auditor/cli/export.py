"""`auditor export`: a ledger's facts as JSON lines, on standard output."""

import asyncio
import sys
import time

from auditor.ledger import open_ledger
from auditor.ledger.base import LedgerError
from auditor.report.export_format import header_lines, run_lines
from auditor.service.options import LedgerOptions
from auditor.util.errors import UsageError


class Options(LedgerOptions):
    """Write a ledger's facts as JSON lines on standard output, for `auditor replay`."""


async def _export(options: Options) -> None:
    ledger = await open_ledger(options.ledger, options.service, create=False)
    try:
        described = await ledger.describe()
        if described is None:
            raise UsageError("the ledger is empty: no proxy or worker has used it")
        identity, fleet = described
        out = sys.stdout.buffer
        out.write(header_lines(identity, fleet, max(fleet.now or time.time(), fleet.watermark)))
        async for run in ledger.scan():
            out.write(run_lines(identity, run))
        out.flush()
    finally:
        await ledger.close()


def run(options: Options) -> int:
    try:
        asyncio.run(_export(options))
    except LedgerError as error:
        raise UsageError(f"cannot read the ledger: {error}") from None
    return 0

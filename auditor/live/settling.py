"""Waits for the verdicts on traffic that has ended."""

import asyncio

from auditor.ledger.base import Ledger
from auditor.live.clock import Clock
from auditor.live.store_reader import StoreReader
from auditor.model.facts import Claim, Command, decode_facts
from auditor.model.rules import Limits
from auditor.model.statuses import FAILURE


async def verdicts(ledger: Ledger, reader: StoreReader, limits: Limits, clock: Clock) -> bool:
    """Wait until no run is pending, or until waiting has stopped teaching anything."""
    earliest = latest = clock.now()
    # So long is a pause waited out that the store or a client's quota has asked for.
    patience = earliest + limits.command_deadline
    async for run in ledger.scan():
        for fact in decode_facts(run.lines):
            if isinstance(fact, Claim) and not FAILURE.isdisjoint(fact.statuses):
                # Such an ending is the kind that a late worker overwrites: wait for its re-read.
                earliest = max(earliest, fact.end + 2.25 * limits.settle + 0.25)
            elif isinstance(fact, Command) and fact.verb in ("cancel", "suspend"):
                latest = max(latest, fact.end + limits.command_deadline)
    while True:
        now = clock.now()
        totals = await ledger.totals(now)
        if now >= earliest and not totals.runs.get("pending") and not totals.backlog:
            return True
        resumes = min(now + reader.budget.pause_left, patience)
        if (
            now > max(latest, reader.last_answer, resumes) + 3 * limits.settle + 1
            and not totals.backlog
        ):
            return False
        await asyncio.sleep(0.05)

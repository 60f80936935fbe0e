"""`--store`: reads each run of a history as the store holds it now."""

import asyncio
import time
from collections import Counter

from auditor.model.facts import RunKey
from auditor.model.source import Source
from auditor.replay.har_facts import Readings
from auditor.replay.history import History

_AT_ONCE = 8
#: Apart from every recorded caller, since "absent" is trusted for each credential on its own.
_CREDENTIAL = "--store"


async def read_present(
    history: History, source: Source, readings: Readings, rate: float
) -> list[str]:
    """Makes at most `rate` reads a second of a store on the network. Returns what went wrong."""
    keys = (key for key, _ in history.runs())
    problems: Counter[str] = Counter()
    next_slot = time.monotonic()

    async def read(key: RunKey) -> None:
        nonlocal next_slot
        if not source.local:
            slot = max(next_slot, time.monotonic())
            next_slot = slot + 1 / rate
            await asyncio.sleep(slot - time.monotonic())
        begin = time.time()
        fetched = await source.fetch(key, {})
        if fetched.detail and (fetched.detail in problems or len(problems) < _AT_ONCE):
            problems[fetched.detail] += 1
        history.add_present(readings.of(key, fetched, begin, time.time(), _CREDENTIAL))

    async def work() -> None:
        for key in keys:
            await read(key)

    try:
        await asyncio.gather(*(work() for _ in range(_AT_ONCE)))
    finally:
        await source.close()
    return [f"--store failed for {n} of the runs: {detail}." for detail, n in problems.items()]

"""Many runs through one auditor with the default limits, on the virtual clock."""

import asyncio
import inspect
from collections import Counter
from typing import NamedTuple

from auditor.model.rules import Limits
from tests.judge import virtual
from tests.judge.world import PROFILE, Exchange, World


class Read(NamedTuple):
    at: float
    run_id: str
    headers: dict
    #: How many were under way, this one included.
    at_once: int


class Crowd(World):
    def __init__(self, profile, options):
        super().__init__(profile)
        self.began, self.log, self._under_way = self.now(), [], 0
        #: How long a read takes, and what the store answers in place of the record, if anything.
        self.latency, self.refusal = lambda read: 0.002, lambda read: None
        self.proxy = self.add_proxy(**{"limits": Limits(), "max_reads": 200, **options})
        self.drops = self.proxy.metrics.dropped.counts

    async def fetch(self, key, borrowed):
        self._under_way += 1
        self.log.append(read := Read(self.now() - self.began, key[0], borrowed, self._under_way))
        await asyncio.sleep(self.latency(read))
        self._under_way -= 1
        return self.refusal(read) or await super().fetch(key, borrowed)

    def call(self, method, path, reply, headers=None):
        exchange = Exchange(self, self.proxy)
        exchange.begin(method, path, headers or {})
        exchange.reply(200, reply)

    def store(self, status, **fields):
        run_id = next(self.ids)
        self.records[run_id] = {"run_id": run_id, "status": status, "attempt": 1, **fields}
        return run_id

    def execute(self, stored="completed", headers=None, **fields):
        """A new run, which its client is told has completed."""
        run_id = self.store(stored, **fields)
        self.call("POST", "/runs/execute", {"run_id": run_id, "status": "completed"}, headers)
        return run_id

    def list(self, run_ids, status, headers=None):
        rows = [{"run_id": run_id, "status": status} for run_id in run_ids]
        self.call("GET", "/runs", {"runs": rows}, headers)

    async def steadily(self, rate, seconds, make):
        made = []
        for number in range(int(rate * seconds)):
            made.append(make(number))
            await asyncio.sleep(1 / rate)
        return made

    def verdicts(self, run_ids):
        rows = (self.tables.rows[run_id, ""] for run_id in run_ids)
        return Counter(f"{row.verdict} {row.reason}".strip() for row in rows)

    def between(self, begin, end):
        return [read for read in self.log if begin <= read.at < end]


def crowded(profile=PROFILE, **options):
    """Makes a test of a coroutine that takes a `Crowd`, and then any fixtures or parameters."""

    def decorate(script):
        async def main(arguments):
            crowd = Crowd(profile, options)
            await script(crowd, **arguments)
            crowd.assert_sound()

        def test(**arguments):
            virtual.play(main(arguments))

        signature = inspect.signature(script)
        test.__signature__ = signature.replace(parameters=[*signature.parameters.values()][1:])
        return test

    return decorate

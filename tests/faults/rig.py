"""What the fault tests set up, and what they all ask of a ledger afterwards."""

import asyncio
import time
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass

from auditor.ledger import open_ledger
from auditor.ledger.base import Fleet, StoredRun
from auditor.model.facts import decode_facts
from tests.faults.traffic import flowing
from tests.support.processes import auditor, eventually

#: Short limits, so that everything has its verdict within seconds.
QUICK = {"settle": "1s", "command_deadline": "3s", "horizon": "6s", "max_reads": 2000}
# Every client uses these proxies. A start that a fault loses would look like a partial view.
QUICK |= {"sees": "all"}


@contextmanager
def replicas(count, folder, upstream, **options):
    """Proxies that have all reached their ledger."""
    with ExitStack() as stack:
        proxies = [
            stack.enter_context(auditor(folder, upstream, **QUICK | options)) for _ in range(count)
        ]
        for proxy in proxies:
            wait_for_ledger(proxy)
        yield proxies


def urls(proxies):
    return [proxy.url for proxy in proxies]


def wait_for_ledger(proxy, up=True):
    state = "up" if up else "down"
    eventually(lambda: proxy.metric("auditor_ledger_up") == up, what=f"the ledger to be {state}")


@dataclass
class Audit:
    """A ledger's contents."""

    runs: dict[str, StoredRun]
    fleet: Fleet

    def kinds(self, run):
        stored = self.runs.get(run.id)
        return [anomaly.kind for anomaly in stored.anomalies] if stored else []

    def facts(self, run, kind):
        return [f for f in decode_facts(self.runs[run.id].lines) if isinstance(f, kind)]

    def has_gap(self, begin, end):
        return any(gap.begin <= end and begin <= gap.end for gap in self.fleet.gaps)

    def show(self, run):
        stored = self.runs.get(run.id)
        doubts = [suspect.doubt for suspect in stored.suspects] if stored else []
        found = stored and (stored.verdict, stored.reason, self.kinds(run), doubts)
        return f"{run}: {found}\n{stored and stored.lines.decode()}{self.fleet}"

    def assert_none_false(self, runs):
        for run in runs:
            assert self.kinds(run) in ([], [run.lie]), self.show(run)

    def assert_all_right(self, runs):
        """Every lie was caught, and every honest run was checked and cleared."""
        assert any(run.lie for run in runs)
        for run in runs:
            assert run.id in self.runs, self.show(run)
            assert self.kinds(run) == ([run.lie] if run.lie else []), self.show(run)
            if run.script == "executed":
                assert self.runs[run.id].verdict == "consistent", self.show(run)


def read(url):
    async def contents():
        ledger = await open_ledger(url, None, create=False)
        try:
            runs = {run.key[0]: run async for run in ledger.scan()}
            return Audit(runs, (await ledger.describe())[1])
        finally:
            await ledger.close()

    return asyncio.run(contents())


def finished(url):
    """The ledger, once nothing is left to wait for and a silence up to now has been noticed."""
    wait = time.time() + 2.5

    def is_open(run):
        """Time alone settles these doubts, at the command deadline."""
        doubts = {suspect.doubt for suspect in run.suspects}
        return run.verdict == "pending" or doubts & {"slow_client", "store_trails"}

    def probe():
        time.sleep(0.5)
        audit = read(url)
        pending = any(map(is_open, audit.runs.values()))
        return audit.fleet.watermark > wait and not pending and audit

    return eventually(probe, 60, "pending checks to finish")


def assert_recovers(proxies, earlier):
    """Without help, the proxies go back to catching every lie, and accused no one meanwhile."""
    ledger = proxies[0].ledger
    for proxy in proxies:
        wait_for_ledger(proxy)

    def clear_of_gaps():
        time.sleep(0.5)
        # A replica that is dead and has not yet lapsed is a gap to come.
        lately, audit = time.time() - 1, read(ledger)
        return audit.fleet.watermark > lately and not audit.has_gap(lately, float("inf"))

    eventually(clear_of_gaps, what="the last gap to end")
    with flowing(urls(proxies)) as later:
        time.sleep(1.5)
    audit = finished(ledger)
    audit.assert_none_false(earlier.runs)
    assert later.failures == []
    audit.assert_all_right(later.runs)
    return audit

"""Puts the audit together from its options, and takes it apart again in the right order."""

import asyncio
import os
import socket
from collections import Counter
from contextlib import AsyncExitStack
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version

from auditor.admin import Activity, Backend
from auditor.judge import origin
from auditor.ledger import default_path, open_ledger
from auditor.ledger.base import Identity, Ledger, Retention
from auditor.live import settling
from auditor.live.checker import Checker
from auditor.live.clock import Clock
from auditor.live.ledger_writer import LedgerWriter
from auditor.live.load_shedder import LoadShedder
from auditor.live.maintenance import LedgerMaintenance, warn_if_blind
from auditor.live.record_consumer import RecordConsumer
from auditor.live.recorder import Recorder
from auditor.live.store_reader import StoreReader
from auditor.live.task_supervisor import TaskSupervisor
from auditor.model.byte_records import RelayStatus
from auditor.model.facts import FORMAT, dialect
from auditor.profile import Extractor, Profile
from auditor.service.naming import fingerprint, service_name, store_location, store_mark
from auditor.service.options import ProxyOptions, WorkerOptions, revealed
from auditor.service.sinks import open_reporter, open_webhook
from auditor.signals.metrics import Metrics
from auditor.signals.relay_metrics import RelayMetrics
from auditor.store import open_source
from auditor.tap.tap_state import TapState
from auditor.util.address import HostPort
from auditor.util.text import redacted

#: How long start-up waits for the ledger, and shutdown for the last flush, in seconds.
_FIRST_FLUSH, _LAST_FLUSH = 0.5, 3.0


@dataclass(frozen=True, kw_only=True)
class Front:
    """The relay whose traffic is audited."""

    records: asyncio.StreamReader
    listen: HostPort
    pid: int
    #: As it is before the first batch of records.
    status: RelayStatus


class Audit:
    """All but the relay and the admin port. `stack` takes it apart."""

    ledger: Ledger

    def __init__(self, options: WorkerOptions, profile: Profile, stack: AsyncExitStack) -> None:
        self._options, self.profile, self._stack = options, profile, stack
        self.name = service_name(options, self.profile.name)
        self.clock = Clock()
        self.metrics = Metrics(
            {
                "version": version("status-auditor"),
                "profile": self.profile.name,
                "service": self.name,
                "public_url": redacted(options.public_url or "").rstrip("/"),
            }
        )
        self._front: Front | None = None
        self._traffic: RecordConsumer | None = None
        #: False if the relay may have passed traffic that never came here.
        self._saw_all = True
        self._tasks = TaskSupervisor(self.metrics)

    def activity(self) -> Activity:
        checks: Counter[str] = Counter()
        for (verdict, _), count in self.metrics.checks.counts.items():
            checks[verdict] += count
        return Activity(
            requests=self._traffic.taps.requests if self._traffic else 0,
            matched=self._traffic.extractor.matched if self._traffic else 0,
            claims=sum(self.metrics.claims.counts.values()),
            checks=checks,
            drops=dict(self.metrics.dropped.counts),
            store_reads=dict(self.metrics.reads.counts),
        )

    def ready(self) -> bool:
        return self._traffic is None or self._traffic.status.ready

    def switch(self, on: bool) -> None:
        self._shedder.switch(on)

    async def settled(self, timeout: float) -> bool:
        """Wait until the traffic so far has its verdicts. False if some run is still pending."""
        try:
            async with asyncio.timeout(timeout):
                now = self.clock.now()
                while self._traffic and self._traffic.watermark() < now:
                    await asyncio.sleep(0.01)
                self._recorder.release_repeats()
                await asyncio.shield(self._writer.flush())
                limits = self._options.limits
                return await settling.verdicts(self.ledger, self._reader, limits, self.clock)
        except TimeoutError:
            return False

    async def follow_traffic(self) -> None:
        """Until the relay stops."""
        assert self._traffic
        self._saw_all = False
        self._saw_all = await self._traffic.run(self.switch)

    async def start(self, front: Front | None) -> None:
        options, profile, clock, metrics = self._options, self.profile, self.clock, self.metrics
        location, limits = store_location(options), options.limits
        reporter = open_reporter(options, metrics, self._tasks, self._stack)
        webhook = open_webhook(options, self.name, metrics)
        source = open_source(
            location,
            profile.store,
            headers=revealed(options.store_headers),
            headers_file=options.store_headers_file,
            timeout=options.store_timeout,
            ca_file=options.ca_file,
        )
        self._stack.push_async_callback(source.close)
        ledger = self.ledger = await open_ledger(options.ledger, self.name)
        self._stack.push_async_callback(ledger.close)
        process = f"{socket.gethostname()[-24:]}.{os.urandom(3).hex()}"
        identity = Identity(
            replica=f"{process}@{fingerprint(store_mark(options))}",
            format=FORMAT,
            profile=profile.name,
            digest=profile.digest,
            profile_text=profile.text,
            limits=limits,
        )
        reader = self._reader = StoreReader(
            source,
            profile,
            rate=options.max_reads,
            own_credentials=bool(options.store_headers or options.store_headers_file),
            limits=limits,
            clock=clock,
            metrics=metrics,
        )
        stamp = origin(dialect(profile.digest), limits, identity.replica)
        recorder = self._recorder = Recorder(stamp, reader, limits, metrics)
        traffic = None
        if front:
            extractor = Extractor(profile, recorder, os.urandom(32), reader.quotas)
            traffic = self._traffic = self._consumer(front, extractor)
        self._front = front
        writer = self._writer = LedgerWriter(
            *(ledger, identity, recorder, reader, clock, metrics),
            watermark=traffic.watermark if traffic else None,
            relay_pid=front.pid if front else None,
            on_caller_key=traffic.extractor.rekey if traffic else None,
        )
        checker = self._checker = Checker(
            *(ledger, identity, profile.traits, writer, reader, reporter),
            read_timeout=options.store_timeout,
            clock=clock,
            metrics=metrics,
        )
        retention = Retention(
            runs=options.retention, anomalies=options.anomaly_retention, size=options.ledger_size
        )
        maintenance = LedgerMaintenance(ledger, writer, retention, clock, metrics)
        shedder = self._shedder = LoadShedder(
            *(recorder, reader, checker, traffic.taps if traffic else None),
            backlog=maintenance.backlog,
            limits=limits,
            metrics=metrics,
        )
        if front and front.status.paused:
            shedder.switch(False)
        self._stack.push_async_callback(self._stop_audit)
        await writer.start(_FIRST_FLUSH)
        for work in (writer.run, checker.run, shedder.run, maintenance.run):
            self._tasks.start(work)
        if webhook:
            self._tasks.start(partial(webhook.run, ledger, clock.now))

    async def _stop_audit(self) -> None:
        await self._tasks.stop()

        async def hand_over() -> None:
            await asyncio.gather(self._reader.finish(), self._checker.finish())
            await (self._writer.leave() if self._saw_all else self._writer.flush())

        last = asyncio.create_task(hand_over())
        await asyncio.wait([last], timeout=_LAST_FLUSH)
        last.cancel()

    def _consumer(self, front: Front, extractor: Extractor) -> RecordConsumer:
        metrics, profile = self.metrics, self.profile
        taps = TapState(extractor, minds_quotas=bool(profile.store.reused_headers))
        traffic = RecordConsumer(
            front.records, front.status, extractor, taps, self._recorder, self.clock
        )
        metrics.registry.register(RelayMetrics(front.pid, lambda: traffic.status, traffic.lag))
        metrics.open_connections.set_function(lambda: traffic.status.open_connections)
        metrics.sample("requests", "Requests seen.", lambda: taps.requests)
        metrics.sample("matched_requests", "Requests on a route.", lambda: extractor.matched)
        self._tasks.start(
            lambda: warn_if_blind(traffic, self._recorder, self._options.settle, profile.name)
        )
        return traffic

    def watching(self) -> dict[str, str]:
        options = self._options
        relayed = {}
        if isinstance(options, ProxyOptions) and self._front:
            relayed = {"upstream": redacted(options.upstream), "listen": str(self._front.listen)}
        ledger = redacted(options.ledger) if options.ledger else str(default_path())
        return relayed | {"store": redacted(store_location(options)), "ledger": ledger}

    def backend(self) -> Backend:
        options = self._options
        return Backend(
            ledger=self.ledger,
            profile=self.profile,
            sink=self._recorder,
            clock=self.clock.now,
            limits=options.limits,
            registry=self.metrics.registry,
            ready=self.ready,
            activity=self.activity,
            watching=self.watching(),
            read_token=revealed(options.read_token),
            write_token=revealed(options.write_token),
            trace_url=options.trace_url,
            public_url=options.public_url,
        )

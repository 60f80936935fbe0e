"""Puts a live auditor together from its options, and takes it apart again in the right order."""

import asyncio
import os
import socket
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from hashlib import blake2b
from importlib.metadata import version
from urllib.parse import urlsplit

from pydantic import SecretStr

from auditor.admin import Activity, Backend, serve_admin
from auditor.judge import origin
from auditor.ledger import default_path, open_ledger
from auditor.ledger.base import Identity, Ledger, Retention
from auditor.live import settling
from auditor.live.checker import Checker
from auditor.live.clock import Clock
from auditor.live.ledger_writer import LedgerWriter
from auditor.live.load_shedder import LoadShedder
from auditor.live.recorder import Recorder
from auditor.live.reporter import Reporter
from auditor.live.store_reader import StoreReader
from auditor.live.task_supervisor import TaskSupervisor
from auditor.model.facts import FORMAT, dialect
from auditor.profile import Extractor, load_profile
from auditor.relay import Relay
from auditor.service.options import ProxyOptions, WorkerOptions
from auditor.signals import traces_wanted
from auditor.signals.metrics import Metrics
from auditor.store import open_source
from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.text import redacted

#: How long start-up waits for the ledger, and shutdown for the last flush, in seconds.
_FIRST_FLUSH, _LAST_FLUSH = 0.5, 3.0


def _secret(value: SecretStr | None) -> str | None:
    return value.get_secret_value() if value else None


def _fingerprint(text: str) -> str:
    return blake2b(os.fsencode(text), digest_size=4).hexdigest()


def store_location(options: WorkerOptions) -> str:
    if location := options.store or getattr(options, "upstream", None):
        return location
    raise UsageError("--store is required, since a worker has no upstream to read")


def service_name(options: WorkerOptions, profile: str) -> str:
    """In the default ledger the store is part of the name, since unrelated proxies share it."""
    if options.service or options.ledger:
        return options.service or profile
    store = redacted(store_location(options))
    return f"{profile}@{urlsplit(store).netloc or _fingerprint(os.path.abspath(store))}"


class Service:
    """A running auditor."""

    ledger: Ledger
    admin: HostPort
    listen: HostPort | None = None

    def __init__(self, options: WorkerOptions, stack: AsyncExitStack) -> None:
        self._options, self._stack = options, stack
        self.profile = load_profile(options.profile)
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
        self._extractor: Extractor | None = None
        self._relay: Relay | None = None
        self._ready = False
        self._tasks = TaskSupervisor(self.metrics)

    def activity(self) -> Activity:
        checks: Counter[str] = Counter()
        for (verdict, _), count in self.metrics.checks.counts.items():
            checks[verdict] += count
        return Activity(
            requests=self._relay.requests if self._relay else 0,
            matched=self._extractor.matched if self._extractor else 0,
            claims=sum(self.metrics.claims.counts.values()),
            checks=checks,
            drops=dict(self.metrics.dropped.counts),
            store_reads=dict(self.metrics.reads.counts),
        )

    def switch(self, on: bool) -> None:
        self._shedder.switch(on)

    async def settled(self, timeout: float) -> bool:
        """Wait until the traffic so far has its verdicts. False if some run is still pending."""
        try:
            async with asyncio.timeout(timeout):
                self._recorder.release_repeats()
                await asyncio.shield(self._writer.flush())
                limits = self._options.limits
                return await settling.verdicts(self.ledger, self._reader, limits, self.clock)
        except TimeoutError:
            return False

    async def _start(self) -> None:
        reporter = self._reporter()
        await self._start_audit(reporter)
        if isinstance(self._options, ProxyOptions):
            await self._start_relay(self._options)
        admin = serve_admin(self._options.admin, self._backend())
        self.admin = await self._stack.enter_async_context(admin)
        if self._options.webhook:
            self._tasks.start(lambda: self._webhook.run(self.ledger, self.clock.now))
        if isinstance(self._options, ProxyOptions) and self._relay:
            self._stack.push_async_callback(self._relay.drain, self._options.drain)
        self._ready = True
        self._stack.callback(setattr, self, "_ready", False)

    def _reporter(self) -> Reporter:
        options, reporter = self._options, Reporter(self.metrics)
        if options.known_issues:
            from auditor.signals.known import KnownIssues

            known = KnownIssues(options.known_issues)
            reporter.known = known.reason

            async def reload() -> None:
                while True:
                    await asyncio.sleep(1)
                    await asyncio.to_thread(known.reload)

            self._tasks.start(reload)
        if traces_wanted():
            from auditor.signals.traces import Traces

            traces = Traces()
            reporter.trace = traces.checked
            self.metrics.sample("spans_lost", "Spans that were not exported.", lambda: traces.lost)
            self._stack.push_async_callback(asyncio.to_thread, traces.close)
        if options.webhook:
            from auditor.signals.events import Webhook

            self._webhook = Webhook(
                options.webhook,
                _secret(options.webhook_secret),
                service=self.name,
                public_url=options.public_url,
                count=self.metrics.events.starting_with("delivered", "failed").count,
            )
            reporter.outbox = True
        return reporter

    async def _start_audit(self, reporter: Reporter) -> None:
        options, profile, clock, metrics = self._options, self.profile, self.clock, self.metrics
        location, limits = store_location(options), options.limits
        source = open_source(
            location,
            profile.store,
            headers=_secret(options.store_headers),
            headers_file=options.store_headers_file,
            timeout=options.store_timeout,
            ca_file=options.ca_file,
        )
        self._stack.push_async_callback(source.close)
        ledger = self.ledger = await open_ledger(options.ledger, self.name)
        self._stack.push_async_callback(ledger.close)
        process = f"{socket.gethostname()[-24:]}.{os.urandom(3).hex()}"
        identity = Identity(
            replica=f"{process}@{_fingerprint(redacted(location))}",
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
        writer = self._writer = LedgerWriter(ledger, identity, recorder, reader, clock, metrics)
        checker = self._checker = Checker(
            *(ledger, identity, profile.traits, writer, reader, reporter),
            read_timeout=options.store_timeout,
            clock=clock,
            metrics=metrics,
        )
        retention = Retention(
            runs=options.retention, anomalies=options.anomaly_retention, size=options.ledger_size
        )
        shedder = self._shedder = LoadShedder(
            *(ledger, writer, recorder, reader, checker),
            retention=retention,
            limits=limits,
            clock=clock,
            metrics=metrics,
        )
        self._stack.push_async_callback(self._stop_audit)
        await writer.start(_FIRST_FLUSH)
        for work in (writer.run, checker.run, shedder.watch_load, shedder.watch_ledger):
            self._tasks.start(work)

    async def _stop_audit(self) -> None:
        await self._tasks.stop()

        async def hand_over() -> None:
            await asyncio.gather(self._reader.finish(), self._checker.finish())
            await self._writer.leave()

        last = asyncio.create_task(hand_over())
        await asyncio.wait([last], timeout=_LAST_FLUSH)
        last.cancel()

    async def _start_relay(self, options: ProxyOptions) -> None:
        metrics = self.metrics
        extractor = self._extractor = Extractor(
            self.profile, self._recorder, self._writer.caller_key
        )
        self._writer.on_caller_key = extractor.rekey
        relay = self._relay = self._shedder.relay = Relay(
            options.upstream,
            extractor,
            self.clock.now,
            rewrite_host=options.rewrite_host,
            ca_file=options.ca_file,
        )
        if options.paused:
            self.switch(False)
        self.listen = await relay.start(options.listen)
        self._stack.push_async_callback(relay.drain, 0.0)
        metrics.open_connections.set_function(lambda: relay.open_connections)
        metrics.sample("connections", "Client connections.", lambda: relay.connections)
        metrics.sample(
            "upstream_errors", "Failed connections to the engine.", lambda: relay.upstream_errors
        )
        metrics.sample("requests", "Requests seen.", lambda: relay.requests)
        metrics.sample("matched_requests", "Requests on a route.", lambda: extractor.matched)
        self._tasks.start(
            lambda: self._shedder.warn_if_blind(lambda: extractor.matched, self.profile.name)
        )

    def watching(self) -> dict[str, str]:
        options = self._options
        relayed = {}
        if isinstance(options, ProxyOptions):
            relayed = {"upstream": redacted(options.upstream), "listen": str(self.listen)}
        ledger = redacted(options.ledger) if options.ledger else str(default_path())
        return relayed | {"store": redacted(store_location(options)), "ledger": ledger}

    def _backend(self) -> Backend:
        options = self._options
        return Backend(
            ledger=self.ledger,
            profile=self.profile,
            sink=self._recorder,
            clock=self.clock.now,
            limits=options.limits,
            registry=self.metrics.registry,
            ready=lambda: self._ready,
            activity=self.activity,
            watching=self.watching(),
            read_token=_secret(options.read_token),
            write_token=_secret(options.write_token),
            trace_url=options.trace_url,
            public_url=options.public_url,
        )


@asynccontextmanager
async def serving(options: WorkerOptions) -> AsyncIterator[Service]:
    """A proxy, or with options that name no upstream a worker, running in this event loop."""
    async with AsyncExitStack() as stack:
        service = Service(options, stack)
        await service._start()
        yield service

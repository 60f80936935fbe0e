"""The parent process of `auditor proxy`. It relays, and nothing that the audit does can stop it."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import Sequence
from contextlib import AsyncExitStack
from pathlib import Path

import uvloop

from auditor.relay import Feed, Relay
from auditor.service.admin_port import AdminPort
from auditor.service.handshake import Bound, RelaySettings
from auditor.service.supervisor import AuditChild, Supervisor
from auditor.service.watchdog import default_memory
from auditor.util.garbage import collect_rarely
from auditor.util.logger import Log

_log = logging.getLogger(__name__)

#: How long traffic waits for the first audit to be ready, in seconds.
_FIRST_AUDIT = 10.0
#: The exit code for bad options. The audit process has said what is wrong with them.
_BAD_INPUT = 2


def build_relay(settings: RelaySettings) -> tuple[Relay, Feed]:
    feed = Feed()
    feed.status.paused = settings.paused
    ca_file = Path(os.fsdecode(settings.ca_file)) if settings.ca_file else None
    return Relay(settings.upstream, feed, rewrite_host=settings.rewrite_host, ca_file=ca_file), feed


def _switch(feed: Feed, on: bool) -> None:
    feed.flush()
    feed.status.paused = not on
    feed.flush()


async def _serve(command: Sequence[str], stack: AsyncExitStack) -> int:
    loop = asyncio.get_running_loop()
    handing, taking = map(stack.enter_context, socket.socketpair())
    first = await AuditChild.start(command, taking)
    stack.push_async_callback(first.end, 0.0)
    settings = await first.settings()
    if settings is None or not settings.profile:
        # It has printed the help, or why the options are bad.
        first.writer.close()
        code = await first.end(_FIRST_AUDIT)
        return code if code >= 0 else 128 - code
    stack.enter_context(Log(settings.log_format))
    relay, feed = build_relay(settings)
    stop = loop.create_future()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.cancel)
    loop.add_signal_handler(signal.SIGUSR1, _switch, feed, False)
    loop.add_signal_handler(signal.SIGUSR2, _switch, feed, True)

    listen = await relay.bind(settings.listen)
    admin = AdminPort(settings.admin, handing, feed.status)
    bound = Bound(
        listen=listen,
        admin=admin.address,
        admin_on_loopback=admin.on_loopback,
        status=feed.status,
        profile=settings.profile,
    )
    memory = settings.audit_memory or default_memory()
    supervisor = Supervisor(first, command, taking, feed, bound, memory)
    stack.push_async_callback(supervisor.stop)
    started = supervisor.started
    await asyncio.wait([started, stop], timeout=_FIRST_AUDIT, return_when=asyncio.FIRST_COMPLETED)
    if started.done() and started.result() == _BAD_INPUT:
        return _BAD_INPUT
    await relay.start()
    collect_rarely()
    await asyncio.wait([stop])
    _log.info("Stopping")
    await relay.drain(settings.drain)
    return 0


def run_relay(command: Sequence[str]) -> int:
    """`command` is the audit process's module, and the user's arguments."""

    async def serve() -> int:
        async with AsyncExitStack() as stack:
            return await _serve(command, stack)

    return uvloop.run(serve())

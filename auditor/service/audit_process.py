"""A process that audits: the child of a relay, or a worker on its own."""

import asyncio
import logging
import os
import signal
import socket
from contextlib import AsyncExitStack

import uvloop

from auditor.admin import serve_admin, serve_handed_over
from auditor.profile import Profile, load_profile, parse_profile
from auditor.service.assembly import Audit, Front
from auditor.service.handshake import HEARTBEAT, Bound, RelaySettings
from auditor.service.options import ProxyOptions, WorkerOptions
from auditor.util import channel
from auditor.util.address import HostPort
from auditor.util.errors import UsageError
from auditor.util.garbage import collect_rarely
from auditor.util.logger import Log

_log = logging.getLogger(__name__)


def relay_settings(options: ProxyOptions, profile: Profile | None) -> RelaySettings:
    same = {"upstream", "rewrite_host", "paused", "drain", "log_format"}
    return RelaySettings(
        **{name: getattr(options, name) for name in same},
        listen=options.listen,
        admin=options.admin,
        ca_file=os.fsencode(options.ca_file) if options.ca_file else None,
        audit_memory=int(options.audit_memory or 0),
        profile=profile.text if profile else "",
    )


async def _announce(audit: Audit, admin: HostPort, log: Log) -> None:
    audit.metrics.sample("log_lines_lost", "Lines that no one read in time.", lambda: log.lost)
    collect_rarely()
    while not audit.ready():
        await asyncio.sleep(0.01)
    fields = {"profile": audit.profile.name, "service": audit.name} | audit.watching()
    _log.info("Auditing; the page is at http://%s/", admin, extra={"fields": fields})


async def _beat(relay: asyncio.StreamWriter) -> None:
    while not relay.is_closing():
        relay.write(b".")
        await asyncio.sleep(HEARTBEAT)


async def _agree(
    options: ProxyOptions, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
) -> tuple[Bound, Profile] | None:
    """The handshake. A profile whose file has changed since the first audit began is not used."""
    profile, problem = None, None
    try:
        profile = load_profile(options.profile)
    except UsageError as error:
        problem = error
    channel.send(writer.transport, relay_settings(options, profile))
    bound = await channel.receive(reader, Bound)
    if bound is None:
        if problem:
            raise problem
        return None
    if profile is None or profile.text != bound.profile:
        profile = parse_profile(bound.profile, options.profile)
    return bound, profile


async def _serve_relay(
    options: ProxyOptions, relay: socket.socket, admin: socket.socket, log: Log
) -> None:
    reader, writer = await asyncio.open_connection(sock=relay)
    if not (agreed := await _agree(options, reader, writer)):
        return
    bound, profile = agreed
    async with AsyncExitStack() as stack:
        audit = Audit(options, profile, stack)
        await audit.start(
            Front(records=reader, listen=bound.listen, pid=os.getppid(), status=bound.status)
        )
        serving = serve_handed_over(admin, audit.backend(), bound.admin_on_loopback)
        await stack.enter_async_context(serving)
        for work in _beat(writer), _announce(audit, bound.admin, log):
            stack.callback(asyncio.create_task(work).cancel)
        await audit.follow_traffic()


async def _serve_alone(options: WorkerOptions, log: Log) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        loop.add_signal_handler(number, stop.set)
    async with AsyncExitStack() as stack:
        audit = Audit(options, load_profile(options.profile), stack)
        await audit.start(None)
        admin = await stack.enter_async_context(serve_admin(options.admin, audit.backend()))
        loop.add_signal_handler(signal.SIGUSR1, audit.switch, False)
        loop.add_signal_handler(signal.SIGUSR2, audit.switch, True)
        await _announce(audit, admin, log)
        await stop.wait()
        _log.info("Stopping")


def run_child(options: ProxyOptions, relay: socket.socket, admin: socket.socket) -> int:
    with Log(options.log_format) as log:
        uvloop.run(_serve_relay(options, relay, admin, log))
    return 0


def run_worker(options: WorkerOptions) -> int:
    with Log(options.log_format) as log:
        uvloop.run(_serve_alone(options, log))
    return 0

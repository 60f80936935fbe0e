"""Relay and audit in one event loop, joined as they are across processes."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass

from auditor.admin import serve_admin
from auditor.profile import load_profile
from auditor.service.assembly import Audit, Front
from auditor.service.audit_process import relay_settings
from auditor.service.options import ProxyOptions
from auditor.service.relay_process import build_relay
from auditor.util.address import HostPort


@dataclass(frozen=True)
class EmbeddedProxy:
    audit: Audit
    listen: HostPort
    admin: HostPort


@asynccontextmanager
async def serving(options: ProxyOptions) -> AsyncIterator[EmbeddedProxy]:
    profile = load_profile(options.profile)
    relay, feed = build_relay(relay_settings(options, profile))
    async with AsyncExitStack() as stack:
        ends = [await asyncio.open_connection(sock=end) for end in socket.socketpair()]
        for _, end in ends:
            stack.callback(end.close)
        (records, _), (_, writer) = ends
        listen = await relay.bind(options.listen)
        stack.push_async_callback(relay.drain, 0.0)
        audit = Audit(options, profile, stack)
        await audit.start(
            Front(records=records, listen=listen, pid=os.getpid(), status=feed.status)
        )
        admin = await stack.enter_async_context(serve_admin(options.admin, audit.backend()))
        following = asyncio.create_task(audit.follow_traffic())
        stack.push_async_callback(lambda: following)
        feed.attach(writer.transport)
        stack.callback(feed.close)
        await relay.start()
        stack.push_async_callback(relay.drain, options.drain)
        yield EmbeddedProxy(audit, listen, admin)

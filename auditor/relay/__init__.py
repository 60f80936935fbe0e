"""Carries bytes between clients and the engine unchanged, and queues a copy for the audit.

listener         the port: open while the engine is reachable, and drained on the way out
connection_pair  one client connection and its own upstream connection
read_buffer      how much is read at once
backpressure     notices a client that reads so slowly that the engine's bytes are seen late
turns            whether a connection is between exchanges
mirror, feed     one connection's byte records, and the bounded queue of them all
sockets          what asyncio's transports leave out: telling a reset from an end, and sending one
host             the one change ever made, and only when asked: `Host`

The relay never waits for the audit, and imports none of it. It invents no reply, and each side
sees the other end as it really did: cleanly, or by a reset.
"""

from auditor.relay.feed import Feed
from auditor.relay.listener import Relay

__all__ = ["Feed", "Relay"]

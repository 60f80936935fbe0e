"""Carries bytes between clients and the engine unchanged, and shows a copy to a tap.

server         the listening port: open while the engine is reachable, and drained on the way out
pair           one client connection and its own upstream connection
backpressure   notices a client that reads so slowly that the engine's bytes are seen late
sockets        what asyncio's transports leave out: telling a reset from an end, and sending one
host           the one change ever made, and only when asked: `Host`

Bytes are written before they are parsed, so auditing never delays or alters them. The relay
invents no reply, and each side sees the other end as it really did: cleanly, or by a reset.
"""

from auditor.relay.listener import Relay

__all__ = ["Relay"]

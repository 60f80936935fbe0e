"""Typed messages over a stream socket between the auditor's own processes."""

import asyncio
from typing import TypeVar

import msgspec

T = TypeVar("T")

_PREFIX = 4


def send(transport: asyncio.WriteTransport, message: object) -> None:
    """It never blocks. To a peer that is gone it sends nothing."""
    if not transport.is_closing():
        data = msgspec.msgpack.encode(message)
        transport.write(len(data).to_bytes(_PREFIX) + data)


async def receive(reader: asyncio.StreamReader, kind: type[T]) -> T | None:
    """The next message; None if the peer is gone."""
    try:
        size = int.from_bytes(await reader.readexactly(_PREFIX))
        return msgspec.msgpack.decode(await reader.readexactly(size), type=kind)
    except (asyncio.IncompleteReadError, ConnectionError):
        return None

"""A compressed WebSocket message may hold deflate blocks that are marked as final (RFC 7692)."""

import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.http.limits import MAX_HELD, Budget, Lost
from auditor.http.websocket import Messages

TAIL = b"\x00\x00\xff\xff"


def received(payloads, options="", budget=None):
    reader = Messages("server", "permessage-deflate" + options, lambda _: True, budget or Budget())
    frames = (b"\xc1\x7f" + len(payload).to_bytes(8) + payload for payload in payloads)
    return [message for frame in frames for message in reader.feed(frame, 0.0)]


def test_the_rfcs_final_block_and_then_its_reference_to_the_last_message():
    payloads = [bytes.fromhex("f348cdc9c9070000"), bytes.fromhex("f200110000")]
    assert received(payloads) == [b"Hello"] * 2


PIECES = st.sampled_from([b"", b'{"status": "running"}', bytes(range(256)), b"ab" * 20_000])
#: A message is pieces, each flushed with a final block or not, and whether it has the last octet.
MESSAGES = st.tuples(st.lists(st.tuples(PIECES, st.booleans()), min_size=1), st.booleans())


@settings(derandomize=True, deadline=None)
@given(st.lists(MESSAGES, max_size=5), st.booleans())
def test_any_mix_of_blocks(messages, forgets):
    payloads, history = [], b""
    for pieces, padded in messages:
        payload, history = b"", b"" if forgets else history
        for piece, final in pieces:
            sender = zlib.compressobj(wbits=-15, zdict=history)
            payload += sender.compress(piece)
            payload += sender.flush(zlib.Z_FINISH if final else zlib.Z_SYNC_FLUSH)
            history += piece
        payloads.append(payload + b"\x00" * padded if final else payload.removesuffix(TAIL))
    budget = Budget()
    found = received(payloads, "; server_no_context_takeover" * forgets, budget)
    assert found == [b"".join(piece for piece, _ in pieces) for pieces, _ in messages]
    assert budget.left == MAX_HELD


def test_millions_of_empty_final_blocks_are_too_much_work():
    with pytest.raises(Lost, match="too_large"):
        received([b"\x03\x00" * 4_000_000])

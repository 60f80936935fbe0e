"""What the audit is told when it is behind, or starts again. Traffic never notices."""

import pytest

from auditor.model.traffic import MAX_BODY
from auditor.relay import feed
from tests.relay.raw import Pipe, carry
from tests.tap.cases import GET, OK, told, whole
from tests.tap.messages import chunked, chunks, reply, request

HUGE = bytes(MAX_BODY + 1)


def exchange(client, server, asked=GET, answer=OK):
    carry(client, server, asked)
    carry(server, client, answer)


@pytest.fixture
def small_queue(monkeypatch):
    monkeypatch.setattr(feed, "MAX_QUEUED", 1 << 20)


def test_a_flood_is_let_go_before_other_traffic(small_queue, proxy, engine):
    flood, other = engine.pair(proxy.port), engine.pair(proxy.port)
    proxy.pipe.frozen = True
    exchange(*flood, request("/sse"), chunked() + chunks(*[bytes(100_000)] * 40))
    exchange(*other)
    proxy.call(proxy.pipe.thaw)
    assert proxy.seen.calls[0] == told(end=("lost", "shed"))
    assert set(proxy.seen.missed_for) == {("GET", "/sse", "shed")}
    assert proxy.seen.calls[1:] == [whole(b"{}")]


def test_a_full_queue_counts_each_request_and_leaves_a_gap(small_queue, proxy, engine):
    ends, total = engine.pair(proxy.port), 800
    proxy.pipe.frozen = True
    for _ in range(total):
        exchange(*ends, answer=reply(bytes(8000)))
    assert proxy.pipe.get_write_buffer_size() < 1.1 * feed.MAX_QUEUED
    proxy.call(proxy.pipe.thaw)
    assert "shed" in proxy.seen.blind_for
    assert len(proxy.seen.calls) + proxy.pipe.dropped["shed"] == total
    exchange(*ends)
    assert proxy.seen.calls[-1] == whole(b"{}")


def test_a_new_audit_picks_up_each_connection_at_its_next_exchange(proxy, engine):
    idle, streaming, pipelined = (engine.pair(proxy.port) for _ in range(3))
    exchange(*idle)
    exchange(*streaming, request("/sse"), chunked())
    exchange(*pipelined, GET * 2)
    proxy.call(proxy.feed.detach)
    exchange(*idle)
    proxy.pipe = Pipe()
    proxy.call(proxy.feed.attach, proxy.pipe)
    assert (proxy.seen.blind_for, proxy.pipe.dropped) == (["restart"], {"restart": 1})

    carry(*streaming[::-1], chunks(b"data: x\n\n", b""))
    exchange(*pipelined, answer=reply(b"the reply to an earlier request"))
    assert proxy.seen.missed_for == [("GET", "/sse", "restart")]
    assert proxy.seen.blind_for == ["restart"] * 2
    exchange(*idle)
    exchange(*streaming)
    assert proxy.seen.calls == [whole(b"{}")] * 2


def test_a_huge_body_is_not_queued_and_costs_only_its_own_exchange(proxy, engine):
    ends = engine.pair(proxy.port)
    proxy.pipe.frozen = True
    exchange(*ends, request("/other", method="POST", body=HUGE * 3), reply(HUGE * 3))
    exchange(*ends, GET, reply(HUGE))
    exchange(*ends, request("/sse"), reply(HUGE))
    exchange(*ends)
    assert proxy.pipe.get_write_buffer_size() < len(HUGE)
    proxy.call(proxy.pipe.thaw)
    assert proxy.seen.calls == [told(end=("lost", "too_large"))] * 2 + [whole(b"{}")]
    assert proxy.seen.blind_for == proxy.seen.missed_for == []

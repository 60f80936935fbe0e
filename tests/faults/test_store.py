"""The engine's store: down, slow, or answering garbage."""

import itertools
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.faults.rig import finished, replicas
from tests.faults.traffic import flowing
from tests.support.processes import fetch, free_port

pytestmark = pytest.mark.faults

GARBAGE = [
    b"HTTP/1.0 200 OK\r\n\r\n<html>Sign in</html>",
    b"HTTP/1.0 200 OK\r\n\r\n{}",
    b'HTTP/1.0 200 OK\r\n\r\n{"status": "fail',
    b'HTTP/1.0 200 OK\r\n\r\n{"run_id": "another", "status": "failed"}',
    b"HTTP/1.0 500 Oops\r\n\r\n",
    b"\x00\xff not HTTP",
]


@contextmanager
def store(fault):
    """The URL of a store with this fault."""
    garbage = itertools.cycle(GARBAGE)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if fault == "slow":
                time.sleep(2)
            with suppress(OSError):
                self.wfile.write(next(garbage))

    if fault == "down":
        yield f"http://127.0.0.1:{free_port()}"
        return
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("fault", ["down", "slow", "garbage"])
def test_checks_are_inconclusive_and_reads_back_off(tmp_path, upstream, fault):
    with (
        store(fault) as url,
        replicas(1, tmp_path, upstream, store=url, store_timeout="300ms") as (proxy,),
    ):
        with flowing([proxy.url], scripts=["executed", "wrong_outcome"]) as traffic:
            time.sleep(1)
        time.sleep(2)
        early = proxy.metric("auditor_store_reads_total")
        time.sleep(3)
        late = proxy.metric("auditor_store_reads_total") - early
        audit = finished(proxy.ledger)
        assert fetch(f"{proxy.admin}/readyz")[0] == 200
        assert proxy.metric("auditor_checks_total", verdict="inconclusive") >= len(traffic.runs)
        assert proxy.metric("auditor_store_reads_total") <= 12 * len(traffic.runs)
    assert traffic.failures == []
    assert late < early
    for run in traffic.runs:
        assert audit.runs[run.id].verdict == "inconclusive", audit.show(run)
    assert 1 <= len(proxy.log.read_text().splitlines()) < 15

import asyncio
import threading

import pytest
import uvloop

from auditor.relay import listener
from tests.relay.raw import PATIENCE, Engine, Running, certificate
from tests.support.processes import eventually


@pytest.fixture(params=[uvloop, asyncio], ids=["uvloop", "asyncio"])
def loop(request):
    """A running event loop on another thread, in which nothing may raise."""
    loop, errors = request.param.new_event_loop(), []
    loop.set_exception_handler(lambda _, context: errors.append(context))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    yield loop
    loop.call_soon_threadsafe(loop.stop)
    thread.join()
    loop.close()
    assert errors == []


@pytest.fixture
def engine():
    with Engine() as engine:
        yield engine


@pytest.fixture
def start(loop, engine, monkeypatch):
    """Starts a relay, which must hold no connection once the test's sockets are closed."""
    # A busy machine must not run out these clocks.
    monkeypatch.setattr(listener, "_FIRST_PROBE", PATIENCE)
    monkeypatch.setattr(listener, "_FIRST_REQUEST", PATIENCE)
    started = []

    def start(upstream=engine.url, **options):
        started.append(Running(loop, upstream, **options))
        if upstream.endswith(f":{engine.port}"):
            engine.accept_probe()
        return started[-1]

    yield start
    engine.close()
    for running in started:
        try:
            eventually(lambda status=running.status: not status.open_connections, 15, "no leak")
        finally:
            running.spawn(running.relay.drain(0)).result()


@pytest.fixture
def proxy(start):
    return start()


@pytest.fixture(scope="session")
def tls(tmp_path_factory):
    return certificate(tmp_path_factory.mktemp("tls"))

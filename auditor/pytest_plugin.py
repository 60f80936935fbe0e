"""The `auditor` fixture: `auditor check` for one test.

    def test_approval(auditor, engine_url):
        proxy = auditor(engine_url, "profile.yaml", settle="500ms")
        Client(proxy.url).approve()

pytest imports this module on every run, so the auditor itself is imported only on use.
"""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from auditor.cli.check import Gate
    from auditor.report.summary import Report

_PROXIES = pytest.StashKey[list["Proxy"]]()


class Proxy:
    """An auditing proxy on a thread of its own, so that it serves blocking and async tests."""

    def __init__(self, stack: ExitStack, settings: dict[str, Any]) -> None:
        import asyncio
        from concurrent.futures import Future
        from threading import Thread

        from auditor.cli.check import GateOptions, open_gate

        if unknown := settings.keys() - GateOptions.model_fields.keys():
            raise TypeError(f"auditor has no option {min(unknown)!r}")
        options = GateOptions(**settings)
        opened: Future[tuple[Gate, asyncio.AbstractEventLoop]] = Future()
        closing: Future[None] = Future()

        async def serve() -> None:
            try:
                async with open_gate(options) as gate:
                    opened.set_result((gate, asyncio.get_running_loop()))
                    await asyncio.wrap_future(closing)
            except Exception as error:
                if opened.done():
                    raise
                opened.set_exception(error)

        thread = Thread(target=asyncio.run, args=[serve()], name="auditor", daemon=True)
        thread.start()
        stack.callback(thread.join)
        stack.callback(closing.set_result, None)
        self._gate, self._loop = opened.result()
        self._asked = False
        #: Where the test's client should connect, in place of the engine.
        self.url = self._gate.url
        #: The API, for posting claims, and the page.
        self.admin_url = self._gate.admin_url

    def report(self) -> "Report":
        """Wait for the verdicts. A test that calls this judges them itself."""
        import asyncio

        self._asked = True
        asyncio.run_coroutine_threadsafe(self._gate.settle(), self._loop).result()
        return asyncio.run_coroutine_threadsafe(self._gate.report(), self._loop).result()

    def _complaint(self) -> str:
        """The report, if it fails the test."""
        from auditor.report.summary import write_report

        text = io.StringIO()
        if not self._asked and (report := self.report()).exit_code:
            write_report(report, "table", text)
        return text.getvalue()


@pytest.fixture
def auditor(
    request: pytest.FixtureRequest, monkeypatch: pytest.MonkeyPatch
) -> Iterator[Callable[..., Proxy]]:
    """auditor(upstream, profile, **options) starts an auditing proxy, with `url` and `admin_url`.

    The test fails if the proxy proves an anomaly or audits nothing. With
    `fail_on="suspect"`, it fails on a suspect too.
    """
    proxies = request.node.stash.setdefault(_PROXIES, [])

    def start(upstream: str, profile: str | PathLike[str], **options: Any) -> Proxy:
        proxy = Proxy(stack, {"upstream": upstream, "profile": fspath(profile), **options})
        proxies.append(proxy)
        for name, value in proxy._gate.environment.items():
            monkeypatch.setenv(name, value)
        return proxy

    with ExitStack() as stack:
        yield start
    proxies.clear()


# Judged here and not in the fixture's teardown: the result is then a failure rather than an
# error, and the engine's own fixture is still up for the last reads of its store. The wrapper is
# of the older style, since the newer would break every run of an old pytest, used or not.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, Any, None]:
    outcome = yield
    if outcome.excinfo is None:
        complaints = "".join(proxy._complaint() for proxy in item.stash.get(_PROXIES, ()))
        if complaints:
            outcome.force_exception(pytest.fail.Exception(complaints, pytrace=False))

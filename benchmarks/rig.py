"""Starts the engine, the auditor and its peers on loopback, and meters them."""

import ctypes
import os
import socket
import statistics
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path
from string import Template

from tests.support import processes
from tests.support.mitmproxy import mitmdump
from tests.support.processes import eventually, fetch, free_port, program, running

SERVERS = Path(__file__).parent / "servers"
DOWNLOAD_BYTES = 100_000_000
#: The auditor's default `--settle`. An ending is read again after two of these.
SETTLE = 5

_libc = ctypes.CDLL(None)


class _Config(Template):
    delimiter = "@"


def stolen():
    """The CPU seconds that a virtual machine's host has kept from it so far."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def _family(pid):
    yield pid
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            yield from _family(int(child))


class Server:
    """A process that listens. Its figures are summed over all its threads and children."""

    def __init__(self, process, port):
        self.process, self.port = process, port

    def cpu(self):
        total, clock = 0.0, ctypes.c_int()
        for pid in _family(self.process.pid):
            if _libc.clock_getcpuclockid(pid, ctypes.byref(clock)) == 0:
                total += time.clock_gettime(clock.value)
        return total

    def peak_mib(self):
        statuses = (Path(f"/proc/{pid}/status").read_text() for pid in _family(self.process.pid))
        return sum(int(text.split("VmHWM:")[1].split()[0]) for text in statuses) / 1024

    def cpu_each(self, work):
        """CPU seconds for each unit done by `work(port)`, which returns how many it did."""
        before = self.cpu()
        done = work(self.port)
        self.catch_up()
        return (self.cpu() - before) / done

    def catch_up(self):
        time.sleep(0.2)  # What was batched counts too.


class Auditor(Server):
    def __init__(self, handle):
        super().__init__(handle.process, handle.url and handle.port)
        self._handle = handle
        self.metric, self.admin, self.ledger = handle.metric, handle.admin, handle.ledger

    def catch_up(self):
        super().catch_up()
        self._handle.catch_up()

    def finish(self, runs, *, reads):
        """Wait until finished runs are read and checked, or have plainly fallen behind."""
        deadline = time.monotonic() + 3 * SETTLE
        while time.monotonic() < deadline and not self.metric("auditor_dropped_total"):
            time.sleep(1)
            read = self.metric("auditor_store_reads_total")
            if read >= reads * runs and self.metric("auditor_checks_total") >= runs:
                return

    def fault(self, *, claims=0, checked=0, reads=0):
        """Why this run does not count: empty if nothing was shed, left unchecked or accused."""
        seen = self.metric("auditor_claims_total")
        consistent = self.metric("auditor_checks_total", verdict="consistent")
        faults = {
            "dropped": self.metric("auditor_dropped_total"),
            "anomalies": self.metric("auditor_anomalies_total"),
            "inconclusive": self.metric("auditor_checks_total", verdict="inconclusive"),
            "claims not seen": claims - seen,
            "not checked": checked - consistent,
            "store reads missing": reads - self.metric("auditor_store_reads_total"),
        }
        return ", ".join(f"{count:.0f} {what}" for what, count in faults.items() if count > 0)


class Rig(ExitStack):
    """One engine, and whatever is started in front of it until the block ends."""

    def __enter__(self):
        self._root = self.enter_context(tempfile.TemporaryDirectory(prefix="auditor-bench-"))
        self.engine = self.enter_context(self._server(self._engine))
        return self

    def store_stats(self):
        return fetch(f"http://127.0.0.1:{self.engine.port}/stats")[1]

    @contextmanager
    def auditor(self, **options):
        options = {"settle": None, "max_reads": 1_000_000} | options
        upstream = f"http://127.0.0.1:{self.engine.port}"
        with processes.auditor(self.folder(), upstream, **options) as handle:
            yield Auditor(handle)

    @contextmanager
    def worker(self, **options):
        options = {
            "store": f"http://127.0.0.1:{self.engine.port}",
            "max_reads": 1_000_000,
        } | options
        with processes.auditor(self.folder(), **options) as handle:
            yield Auditor(handle)

    def peer(self, name):
        commands = {
            "nginx+Lua": self._nginx_lua,
            "HAProxy": self._haproxy,
            "aiohttp": self._aiohttp,
            "mitmproxy": self._mitmproxy,
        }
        return self._server(commands[name])

    @contextmanager
    def _server(self, command):
        folder, port = self.folder(), free_port()
        with running(command(folder, port), folder / "log") as process:

            def listening():
                assert process.poll() is None, (folder / "log").read_text()
                socket.create_connection(("127.0.0.1", port)).close()
                return True

            eventually(listening)
            yield Server(process, port)

    def folder(self):
        return Path(tempfile.mkdtemp(dir=self._root))

    def _engine(self, folder, port):
        with open(folder / "download", "wb") as file:
            file.truncate(DOWNLOAD_BYTES)
        return _nginx("engine.conf", folder, port=port)

    def _nginx_lua(self, folder, port):
        return _nginx("extract.conf", folder, port=port, engine=self.engine.port)

    def _haproxy(self, folder, port):
        _configure("haproxy.cfg", folder / "haproxy.cfg", port=port, engine=self.engine.port)
        return [program("haproxy"), "-f", folder / "haproxy.cfg"]

    def _aiohttp(self, _, port):
        return [sys.executable, SERVERS / "aiohttp_proxy.py", str(port), str(self.engine.port)]

    def _mitmproxy(self, folder, port):
        mode = f"reverse:http://127.0.0.1:{self.engine.port}@127.0.0.1:{port}"
        addon = SERVERS / "mitmproxy_addon.py"
        return [mitmdump(), "--quiet", "--mode", mode, "--set", f"confdir={folder}", "-s", addon]


def _configure(name, path, **values):
    path.write_text(_Config((SERVERS / name).read_text()).substitute(values))


def _nginx(site, folder, **values):
    _configure("nginx.conf", folder / "nginx.conf", servers=SERVERS)
    _configure(site, folder / "site.conf", folder=folder, **values)
    return [program("nginx"), "-e", "stderr", "-p", folder, "-c", "nginx.conf"]


def medians(servers, measure, rounds):
    """The median of `measure(server)` for each. They take turns, so that drift hits all alike."""
    results = [[measure(server) for server in servers] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]

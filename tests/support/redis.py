"""Real Redis servers on loopback, which a test may kill, freeze and restart."""

import signal
import subprocess
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from tests.support.processes import eventually, free_port, program

SLOTS = 16384


class RedisServer:
    """`url` is for --ledger, and `client` is a connection of the test's own."""

    def __init__(self, folder, password, options):
        self.port = free_port()
        self.folder = Path(folder) / f"redis-{self.port}"
        self.folder.mkdir(parents=True)
        self.url = f"redis://{f':{password}@' if password else ''}127.0.0.1:{self.port}"
        self.client = redis.Redis(
            "127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 1)
        )
        self.process = None
        options = {"bind": "127.0.0.1", "port": self.port, "save": "", "dir": self.folder} | options
        if password:
            options["requirepass"] = password
        self._command = [program("redis-server")]
        for name, value in options.items():
            self._command += ["--" + name.replace("_", "-"), str(value)]

    def start(self):
        """It comes back empty, or with what the last `client.save()` wrote."""
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)
        eventually(self._answers, what="Redis to start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def _answers(self):
        assert self.process.poll() is None, (self.folder / "log").read_text()
        with suppress(redis.ConnectionError):
            return self.client.ping()


class RedisCluster:
    def __init__(self, nodes):
        self.nodes = nodes
        self.url = nodes[0].url

    def wait_until_whole(self):
        def whole():
            states = (node.client.execute_command("CLUSTER INFO") for node in self.nodes)
            return all(state["cluster_state"] == "ok" for state in states)

        eventually(whole, what="the cluster to form")


@contextmanager
def redis_server(folder, *, password=None, **options):
    """One server. Options are those of redis.conf, with underscores."""
    server = RedisServer(folder, password, options)
    try:
        server.start()
        yield server
    finally:
        if server.process:
            server.kill()
        server.client.close()


@contextmanager
def redis_cluster(folder, *, password=None, size=3):
    """A Cluster of primaries that share the slots evenly."""
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(size)]
        for index, bus in enumerate(buses):
            node = stack.enter_context(
                redis_server(folder, password=password, cluster_enabled="yes", cluster_port=bus)
            )
            first, last = SLOTS * index // size, SLOTS * (index + 1) // size - 1
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, last)
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            for other, other_bus in zip(nodes, buses, strict=False):
                node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", other.port, other_bus)
            nodes.append(node)
        cluster = RedisCluster(nodes)
        cluster.wait_until_whole()
        yield cluster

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

    def __init__(self, folder, password, options, tls=None):
        self.port = free_port()
        self.folder = Path(folder) / f"redis-{self.port}"
        self.folder.mkdir(parents=True)
        scheme, login = "rediss" if tls else "redis", f":{password}@" if password else ""
        self.url = f"{scheme}://{login}127.0.0.1:{self.port}"
        trust = {"ssl": True, "ssl_ca_certs": tls.ca, "ssl_check_hostname": False} if tls else {}
        self.client = redis.Redis(
            "127.0.0.1", self.port, password=password, retry=Retry(NoBackoff(), 1), **trust
        )
        self.process = None
        options = {"bind": "127.0.0.1", "port": self.port, "save": "", "dir": self.folder} | options
        if password:
            options["requirepass"] = password
        if tls:
            options |= {"port": 0, "tls_port": self.port, "tls_auth_clients": "no"}
            options |= {"tls_cert_file": tls.file, "tls_key_file": tls.key}
            options |= {"tls_ca_cert_file": tls.ca, "tls_cluster": "yes", "tls_replication": "yes"}
        self._command = [program("redis-server")]
        if lines := options.pop("sentinel", None):
            conf = self.folder / "sentinel.conf"
            conf.write_text("".join(f"sentinel {line}\n" for line in lines))
            self._command += [conf, "--sentinel"]
            del options["save"], options["repl_diskless_sync_delay"]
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

    def follow(self, primary):
        """Become a replica, and wait until writes arrive."""
        self.client.replicaof("127.0.0.1", primary.port)
        self.wait_until_following(primary)

    def wait_until_following(self, primary):
        offset = primary.client.info("replication")["master_repl_offset"]

        def caught_up():
            state = self.client.info("replication")
            return state.get("master_link_status") == "up" and state["slave_repl_offset"] >= offset

        eventually(caught_up, what="the replica to catch up")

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
def redis_server(folder, *, password=None, tls=None, **options):
    """One server. Options are those of redis.conf, with underscores; `tls` is a `Certificate`."""
    server = RedisServer(folder, password, {"repl_diskless_sync_delay": 0} | options, tls)
    try:
        server.start()
        yield server
    finally:
        if server.process:
            server.kill()
        server.client.close()


@contextmanager
def redis_cluster(folder, *, password=None, size=3, **options):
    """A Cluster of primaries that share the slots evenly."""
    with ExitStack() as stack:
        nodes, buses = [], [free_port() for _ in range(size)]
        for index, bus in enumerate(buses):
            options |= {"cluster_enabled": "yes", "cluster_port": bus}
            node = stack.enter_context(redis_server(folder, password=password, **options))
            first, last = SLOTS * index // size, SLOTS * (index + 1) // size - 1
            node.client.execute_command("CLUSTER", "ADDSLOTSRANGE", first, last)
            node.client.execute_command("CLUSTER", "SET-CONFIG-EPOCH", index + 1)
            for other, other_bus in zip(nodes, buses, strict=False):
                node.client.execute_command("CLUSTER", "MEET", "127.0.0.1", other.port, other_bus)
            nodes.append(node)
        cluster = RedisCluster(nodes)
        cluster.wait_until_whole()
        yield cluster


@contextmanager
def redis_sentinel(folder, primary, *, password=None, primary_password=None, tls=None):
    """A sentinel that alone watches `primary`, under the name `ledger`."""
    lines = [f"monitor ledger 127.0.0.1 {primary.port} 1", "down-after-milliseconds ledger 2000"]
    lines += [f"auth-pass ledger {primary_password}"] if primary_password else []
    with redis_server(folder, password=password, tls=tls, sentinel=lines) as sentinel:
        yield sentinel


def fail_over(sentinel, new):
    """Have the sentinel promote `new`. For some seconds more, the old primary takes writes."""

    def begun():
        with suppress(redis.ResponseError):  # It has yet to find the replica.
            return sentinel.client.execute_command("SENTINEL", "FAILOVER", "ledger")

    def named():
        reply = sentinel.client.execute_command("SENTINEL", "GET-MASTER-ADDR-BY-NAME", "ledger")
        return int(reply[1]) == new.port

    eventually(begun, what="the failover to begin")
    eventually(named, what="the sentinel to name the new primary")

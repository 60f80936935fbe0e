"""Steady mixed traffic for ten minutes: python -m benchmarks.soak

It fails unless memory and the ledger are flat over the second half, with nothing dropped and no
honest run accused. On Redis it also prints what each run costs the server.
"""

import argparse
import statistics
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.faults.rig import read, replicas, urls
from tests.faults.traffic import ON_REQUEST, SCRIPTS, flowing
from tests.support.processes import engine
from tests.support.redis import redis_cluster, redis_server

MIB = 1 << 20
SAMPLES = 20
#: The most that the last quarter may exceed the third by.
GROWTH = 1.05


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--seconds", type=float, default=600)
    parser.add_argument("--rate", type=float, default=300, help="new runs a second")
    parser.add_argument("--replicas", type=int, default=1)
    parser.add_argument("--ledger", choices=["sqlite", "redis", "cluster"], default="sqlite")
    parser.add_argument("--script", choices=SCRIPTS, action="append", help="default: all in turn")
    return parser.parse_args()


def start_ledger(stack, folder, kind):
    """Its URL, and its Redis servers."""
    if kind == "redis":
        server = stack.enter_context(redis_server(folder))
        return server.url, [server]
    if kind == "cluster":
        cluster = stack.enter_context(redis_cluster(folder))
        return cluster.url, cluster.nodes
    return f"sqlite:///{folder}/ledger.db", []


def redis_counters(servers):
    counters = Counter()
    for server in servers:
        info = server.client.info("all")
        counters["script calls"] += info["cmdstat_evalsha"]["calls"]
        counters["commands"] += info["total_commands_processed"]
        counters["bytes in"] += info["total_net_input_bytes"]
        counters["bytes out"] += info["total_net_output_bytes"]
        counters["µs of CPU"] += (info["used_cpu_user"] + info["used_cpu_sys"]) * 1e6
    return counters


def stored_bytes(folder, servers):
    """As the disk or the server has it, rather than as the auditor reckons it."""
    if servers:
        return sum(server.client.info("memory")["used_memory"] for server in servers)
    return sum(file.stat().st_size for file in folder.glob("ledger.db*"))


def is_flat(samples):
    quarter = len(samples) // 4
    before, last = samples[-2 * quarter : -quarter], samples[-quarter:]
    return statistics.median(last) <= statistics.median(before) * GROWTH


def soak(arguments, stack):
    """Returns what went wrong."""
    folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="auditor-soak-")))
    url, servers = start_ledger(stack, folder, arguments.ledger)
    upstream = stack.enter_context(engine(folder, fault=ON_REQUEST))
    kept = f"{arguments.seconds / 4:.1f}s"
    defaults = dict.fromkeys(["settle", "command_deadline", "horizon"])
    options = defaults | {"retention": kept, "anomaly_retention": kept, "max_reads": 1_000_000}
    proxies = stack.enter_context(
        replicas(arguments.replicas, folder, upstream, ledger=url, **options)
    )
    empty, memory, stored = stored_bytes(folder, servers), [], []
    print("seconds      runs  memory MiB  ledger MiB")
    with flowing(urls(proxies), arguments.rate, arguments.script or SCRIPTS) as traffic:
        for sample in range(1, SAMPLES + 1):
            time.sleep(arguments.seconds / SAMPLES)
            memory.append(max(proxy.metric("process_resident_memory_bytes") for proxy in proxies))
            stored.append(stored_bytes(folder, servers))
            at, runs = sample * arguments.seconds / SAMPLES, len(traffic.runs)
            print(f"{at:7.0f}{runs:10}{memory[-1] / MIB:12.1f}{stored[-1] / MIB:12.1f}", flush=True)
            if sample == SAMPLES // 2:
                halfway, runs_by_then = redis_counters(servers), runs
        costs = redis_counters(servers) - halfway
    audit = read(url)
    if servers:
        print(f"for each run kept: {(stored[-1] - empty) / len(audit.runs):.0f} bytes")
    for name, amount in costs.items():
        print(f"for each run: {amount / (runs - runs_by_then):.1f} {name}")

    def total(name):
        return sum(proxy.metric(name) for proxy in proxies)

    lies, caught = sum(bool(run.lie) for run in traffic.runs), total("auditor_anomalies_total")
    print(f"{caught:.0f} of {lies} lies were caught by the end of the traffic")
    faults = {
        "memory grew": not is_flat(memory),
        "the ledger grew": not is_flat(stored),
        "requests failed": traffic.failures,
        "something was dropped": total("auditor_dropped_total"),
        "an honest run was accused": any(audit.kinds(r) not in ([], [r.lie]) for r in traffic.runs),
    }
    return [fault for fault, found in faults.items() if found]


if __name__ == "__main__":
    with ExitStack() as stack:
        faults = soak(parse_arguments(), stack)
    print(f"FAILED: {', '.join(faults)}" if faults else "Memory and ledger are flat.")
    sys.exit(bool(faults))

"""What tracing, each store source and the Redis ledger add to the audit of a finished run."""

import json
import sqlite3
import time
from contextlib import ExitStack, closing, contextmanager

from benchmarks import load
from benchmarks.figures import Figure
from tests.signals.receiver import receiving
from tests.support.postgres import postgres_server
from tests.support.redis import redis_server

_RATE, _RUNS = 400, 20_000
_IDS = [f"done-{number}" for number in range(1, _RUNS + 1)]
_TABLE = (
    "CREATE TABLE runs (id text PRIMARY KEY, status text); INSERT INTO runs VALUES "
    + ",".join(f"('{run}', 'completed')" for run in _IDS)
)
_PROFILE = """
routes:
  poll: {request: "GET /runs/{run_id}", role: snapshot, status: body.status}
store:
  http: GET /store/runs/{run_id}
  sql: SELECT status FROM runs WHERE id = {run_id}
  redis: run:{run_id}
  files: runs/{run_id}.json
  log: {run_id: id}
  status: record.status
"""
_SAMPLED = f"traceparent: 00-{'1' * 32}-{'2' * 16}-01"


def _cost(rig, effort, workers=0, header="Accept: */*", **options):
    """CPU for each run, summed over the proxy and its workers; and why it does not count."""
    profile = rig.folder() / "stores.yaml"
    profile.write_text(_PROFILE)
    options |= {"profile": profile, "settle": "1s"}
    with rig.auditor(**options) as proxy, ExitStack() as stack:
        fleet = [proxy, *(stack.enter_context(rig.worker(**options)) for _ in range(workers))]

        def total(metric, **labels):
            return sum(member.metric(metric, **labels) for member in fleet)

        before = sum(member.cpu() for member in fleet)
        seconds = 1 if effort.quick else 6
        line = "GET /runs/done-%d"
        runs = load.wrk(proxy.port, seconds, line, runs=_RUNS, rate=_RATE, header=header)
        time.sleep(3)
        used = sum(member.cpu() for member in fleet) - before
        done = total("auditor_checks_total", verdict="consistent") >= runs
        whole = done and total("auditor_store_reads_total") >= 2 * runs
        return used / runs * 1e6, "" if whole and not total("auditor_dropped_total") else "behind"


def _record(run):
    return json.dumps({"id": run, "status": "completed"})


@contextmanager
def _sqlite(folder):
    with closing(sqlite3.connect(folder / "store.db")) as connection:
        connection.executescript(_TABLE)
    yield f"sqlite:///{folder}/store.db"


@contextmanager
def _redis(folder):
    with redis_server(folder) as server:
        server.client.mset({f"run:{run}": _record(run) for run in _IDS})
        yield server.url


@contextmanager
def _files(folder):
    (folder / "runs").mkdir()
    for run in _IDS:
        (folder / "runs" / f"{run}.json").write_text(_record(run))
    yield folder


@contextmanager
def _log(folder):
    (folder / "runs.jsonl").write_text("".join(_record(run) + "\n" for run in _IDS))
    yield folder / "runs.jsonl"


def setups(rig, effort):
    """tracing, store sources and the Redis ledger, beside an HTTP store and the SQLite ledger"""
    plain, plain_fault = _cost(rig, effort)

    def figure(name, **options):
        cost, fault = _cost(rig, effort, **options)
        return Figure(name, cost, "µs CPU", "plain", plain, invalid=fault or plain_fault)

    with receiving() as collector:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url}
        yield figure("a span for each run", env=env, header=_SAMPLED)
    stores = {
        "SQLite": _sqlite,
        "PostgreSQL": lambda _: postgres_server(_TABLE),
        "Redis": _redis,
        "files": _files,
        "log": _log,
    }
    for name, start in stores.items():
        with start(rig.folder()) as store:
            yield figure(f"store: {name}", store=store)
    for workers in range(3):
        with redis_server(rig.folder()) as server:
            yield figure(f"Redis ledger, workers: {workers}", ledger=server.url, workers=workers)

"""Made the ledgers in this folder. Run it with release 0.1.0 as the working folder:

    PYTHONPATH=. python path/to/record.py

`answers.json` is what that release's API said of each run. In `redis.json`, each character of a
string stands for one byte.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support import processes
from tests.support.processes import auditor, engine, eventually, fetch
from tests.support.redis import redis_server

HERE = Path(__file__).parent
FAULTS = ["wrong_outcome", "stale_final", "stale_read", "not_persisted"]
RULE = "- {kind: not_persisted, reason: reported upstream, expiry: 2999-01-01}"

# A replica's name holds its host's.
RENAME = "import socket; socket.gethostname = lambda: 'pod-a'"
processes.AUDITOR[1:] = ["-c", f"{RENAME}; from auditor.cli import main; raise SystemExit(main())"]


def record(folder, ledger):
    (folder / "known.yaml").write_text(RULE)
    options = {"ledger": ledger, "known_issues": folder / "known.yaml"}
    with (
        engine(folder, fault=[f"{name}=0" for name in FAULTS]) as upstream,
        auditor(folder, upstream, **options) as proxy,
    ):
        fetch(f"{proxy.url}/runs/execute", {"run_id": "honest"})
        for name in FAULTS:
            fetch(f"{proxy.url}/runs/execute", {"run_id": name, "faults": [name], "delay": 0.05})

        def all_proven():
            fetch(f"{proxy.url}/runs/stale_read")
            return len(proxy.anomalies()) == len(FAULTS)

        eventually(all_proven)
        fetch(f"{proxy.url}/runs/execute", {"run_id": "pending", "faults": ["wrong_outcome"]})
        eventually(lambda: proxy.run("pending"))
        runs = {name: proxy.run(name) for name in ("honest", "pending", *FAULTS)}
    return {name: {key: run[key] for key in ("verdict", "anomalies")} for name, run in runs.items()}


def sql_of(path):
    with closing(sqlite3.connect(path)) as db:
        names = ("application_id", "user_version")
        marks = [f"PRAGMA {n} = {db.execute(f'PRAGMA {n}').fetchone()[0]};" for n in names]
        modes = ["PRAGMA auto_vacuum = INCREMENTAL;", "PRAGMA journal_mode = WAL;"]
        return "\n".join([*modes, *marks, *db.iterdump(), ""])


def commands_of(client):
    """The commands that write the same keys again."""
    for key in sorted(client.keys()):
        match client.type(key):
            case b"hash":
                yield from ([b"HSET", key, *pair] for pair in client.hgetall(key).items())
            case b"set":
                yield [b"SADD", key, *client.smembers(key)]
            case b"zset":
                for member, score in client.zrange(key, 0, -1, withscores=True):
                    yield [b"ZADD", key, repr(score).encode(), member]
            case b"stream":
                for at, fields in client.xrange(key):
                    yield [b"XADD", key, at, *fields.popitem()]


with TemporaryDirectory() as name, redis_server(name) as server:
    answers = {
        "sqlite": record(Path(name), f"sqlite:///{name}/ledger.db"),
        "redis": record(Path(name), server.url),
    }
    (HERE / "answers.json").write_text(json.dumps(answers) + "\n")
    (HERE / "sqlite.sql").write_text(sql_of(f"{name}/ledger.db"))
    rows = (json.dumps([w.decode("latin-1") for w in c]) for c in commands_of(server.client))
    (HERE / "redis.json").write_text("[\n" + ",\n".join(rows) + "\n]\n")

-- Format 1. Do not change it: add the next schema-N.sql, and raise SCHEMA in database.py.

CREATE TABLE services (
    id INTEGER PRIMARY KEY,  -- a hash of the name
    name TEXT NOT NULL,
    caller_key BLOB NOT NULL,
    identity BLOB NOT NULL,
    epoch REAL NOT NULL,  -- the ledger's time, less the machine's monotonic clock
    forgotten REAL NOT NULL DEFAULT 0,
    edition TEXT NOT NULL DEFAULT ''
);

CREATE TABLE replicas (
    service INTEGER NOT NULL,
    name TEXT NOT NULL,
    member TEXT NOT NULL,
    heard REAL NOT NULL,
    PRIMARY KEY (service, name)
) WITHOUT ROWID;

CREATE TABLE gaps (
    service INTEGER NOT NULL,
    span TEXT NOT NULL,
    PRIMARY KEY (service, span)
) WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    service INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    scope TEXT NOT NULL,
    verdict TEXT NOT NULL DEFAULT 'pending',
    reason TEXT NOT NULL DEFAULT '',
    touched REAL NOT NULL,
    due REAL,  -- while the run is leased, the end of the lease
    owner TEXT NOT NULL,  -- the replica that the run is pinned to, or ''
    lease INTEGER,
    wanted REAL,  -- the earliest due time appended since the run was last leased
    awaits INTEGER NOT NULL,  -- whether a claim has been appended since then
    memo BLOB NOT NULL DEFAULT x'',
    lines BLOB NOT NULL
);
CREATE UNIQUE INDEX runs_by_key ON runs (service, run_id, scope);
CREATE INDEX runs_due ON runs (service, due, owner) WHERE due IS NOT NULL;
CREATE INDEX ordinary_runs_by_age ON runs (service, touched) WHERE verdict != 'anomaly';
CREATE INDEX anomalous_runs_by_age ON runs (service, touched) WHERE verdict = 'anomaly';

CREATE TABLE anomalies (
    service INTEGER NOT NULL,
    id TEXT NOT NULL,
    run INTEGER NOT NULL,
    position TEXT NOT NULL,
    kind TEXT NOT NULL,
    route TEXT NOT NULL,
    client_status TEXT,
    persisted_status TEXT,
    known INTEGER NOT NULL,
    run_id TEXT NOT NULL,
    body BLOB NOT NULL
);
CREATE UNIQUE INDEX anomalies_by_id ON anomalies (service, id);
CREATE INDEX anomalies_by_run ON anomalies (run);
-- It holds every field that a list is filtered by, so that a search reads no bodies.
CREATE INDEX anomalies_listed ON anomalies (
    service, position, kind, route, client_status, persisted_status, known, run_id
);

CREATE TABLE outbox (
    service INTEGER NOT NULL,
    id TEXT NOT NULL,
    due REAL NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (service, id)
) WITHOUT ROWID;
CREATE INDEX outbox_due ON outbox (service, due);

-- Runs by verdict and reason; anomalies by kind and 'known' or ''.
CREATE TABLE counts (
    service INTEGER NOT NULL,
    name TEXT NOT NULL,
    detail TEXT NOT NULL,
    n INTEGER NOT NULL,
    PRIMARY KEY (service, name, detail)
) WITHOUT ROWID;

CREATE TRIGGER run_added AFTER INSERT ON runs BEGIN
    INSERT INTO counts VALUES (new.service, new.verdict, new.reason, 1)
    ON CONFLICT DO UPDATE SET n = n + 1;
END;

CREATE TRIGGER run_judged AFTER UPDATE OF verdict, reason ON runs
WHEN (old.verdict, old.reason) != (new.verdict, new.reason) BEGIN
    UPDATE counts SET n = n - 1
    WHERE (service, name, detail) = (old.service, old.verdict, old.reason);
    INSERT INTO counts VALUES (new.service, new.verdict, new.reason, 1)
    ON CONFLICT DO UPDATE SET n = n + 1;
END;

CREATE TRIGGER run_removed AFTER DELETE ON runs BEGIN
    UPDATE counts SET n = n - 1
    WHERE (service, name, detail) = (old.service, old.verdict, old.reason);
END;

CREATE TRIGGER anomaly_added AFTER INSERT ON anomalies BEGIN
    INSERT INTO counts VALUES (new.service, new.kind, iif(new.known, 'known', ''), 1)
    ON CONFLICT DO UPDATE SET n = n + 1;
END;

CREATE TRIGGER anomaly_removed AFTER DELETE ON anomalies BEGIN
    UPDATE counts SET n = n - 1
    WHERE (service, name, detail) = (old.service, old.kind, iif(old.known, 'known', ''));
END;

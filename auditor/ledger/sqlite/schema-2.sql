-- From format 1 to format 2, which adds suspects. They have the columns and indexes of anomalies.

CREATE TABLE suspects AS SELECT * FROM anomalies WHERE 0;
CREATE UNIQUE INDEX suspects_by_id ON suspects (service, id);
CREATE INDEX suspects_by_run ON suspects (run);
CREATE INDEX suspects_listed ON suspects (
    service, position, kind, route, client_status, persisted_status, known, run_id
);

CREATE TRIGGER suspect_added AFTER INSERT ON suspects BEGIN
    INSERT INTO counts VALUES (new.service, 'suspect:' || new.kind, iif(new.known, 'known', ''), 1)
    ON CONFLICT DO UPDATE SET n = n + 1;
END;

CREATE TRIGGER suspect_removed AFTER DELETE ON suspects BEGIN
    UPDATE counts SET n = n - 1
    WHERE (service, name, detail) = (old.service, 'suspect:' || old.kind, iif(old.known, 'known', ''));
END;

-- An id is a suspect's or an anomaly's, never both.
CREATE TRIGGER suspect_proven AFTER INSERT ON anomalies BEGIN
    DELETE FROM suspects WHERE service = new.service AND id = new.id;
END;

CREATE TRIGGER suspect_proven_earlier BEFORE INSERT ON suspects
WHEN EXISTS (SELECT 1 FROM anomalies WHERE service = new.service AND id = new.id) BEGIN
    SELECT RAISE(IGNORE);
END;

CREATE TRIGGER suspected_run_removed AFTER DELETE ON runs BEGIN
    DELETE FROM suspects WHERE run = old.id;
END;

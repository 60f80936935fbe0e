"""The log: one line for each record, readable on a terminal and JSON elsewhere."""

import json
import logging
import sys
from datetime import UTC, datetime
from logging.handlers import QueueHandler, QueueListener
from queue import Full, Queue
from typing import Any

from auditor.model.findings import Anomaly, Suspect
from auditor.util.text import printable

#: Anomalies and suspects, and nothing else.
FINDINGS = logging.getLogger("auditor.findings")


def _fields(record: logging.LogRecord) -> dict[str, Any]:
    fields: dict[str, Any] = getattr(record, "fields", {})
    return {name: value for name, value in fields.items() if value is not None and value != ""}


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        head = {"time": time, "level": record.levelname.lower(), "message": record.getMessage()}
        return json.dumps(head | _fields(record), default=str)


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = self.formatTime(record, "%H:%M:%S")
        fields = "".join(f"  {name}={value}" for name, value in _fields(record).items())
        return printable(f"{time} {record.levelname:7} {record.getMessage()}{fields}")


class Log(QueueHandler):
    """Writes from a thread, so that a reader who stalls standard error never stalls traffic."""

    def __init__(self, style: str) -> None:
        super().__init__(Queue(10_000))
        self.lost = 0
        readable = style == "text" or (style == "auto" and sys.stderr.isatty())
        out = logging.StreamHandler(sys.stderr)
        out.setFormatter(_Text() if readable else _Json())
        self._writer = QueueListener(self.queue, out)

    def enqueue(self, record: logging.LogRecord) -> None:
        try:
            self.queue.put_nowait(record)
        except Full:
            self.lost += 1

    def __enter__(self) -> "Log":
        self._writer.start()
        logging.getLogger().addHandler(self)
        logging.getLogger("auditor").setLevel(logging.INFO)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger().removeHandler(self)
        self._writer.stop()


def _about(finding: Anomaly) -> dict[str, Any]:
    return {
        "run_id": finding.run_id,
        "scope": finding.scope,
        "attempt": finding.attempt,
        "client_status": finding.client_status,
        "persisted_status": finding.persisted_status,
        "route": finding.route,
        "source": finding.source,
        "trace_id": finding.trace_id,
        "known": finding.known,
        "id": finding.id,
    }


def log_anomaly(anomaly: Anomaly) -> None:
    level = logging.INFO if anomaly.known else logging.WARNING
    fields = {"kind": anomaly.kind} | _about(anomaly)
    FINDINGS.log(level, "%s", anomaly.summary, extra={"fields": fields})


def log_suspect(suspect: Suspect) -> None:
    """It has no field `kind`, so that a search of the log for anomalies does not find it."""
    fields = {"suspect": suspect.kind, "doubt": suspect.doubt} | _about(suspect)
    text = "Suspect, not proven: %s %s"
    FINDINGS.info(text, suspect.summary, suspect.unproven, extra={"fields": fields})

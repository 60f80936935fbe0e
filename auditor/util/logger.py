"""The log: one line for each record, readable on a terminal and JSON elsewhere."""

import json
import logging
import os
import sys
from contextlib import suppress
from datetime import UTC, datetime
from logging.handlers import QueueHandler
from queue import SimpleQueue
from threading import Thread
from typing import Any

from auditor.util.text import printable

_MOST_QUEUED = 10_000
#: How long the last lines may take to be written, in seconds.
_LAST_LINES = 1.0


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
    """Writes from a thread, so that a reader who stalls standard error stalls nothing else."""

    def __init__(self, style: str) -> None:
        self._records: SimpleQueue[logging.LogRecord | None] = SimpleQueue()
        super().__init__(self._records)
        self.lost = 0
        readable = style == "text" or (style == "auto" and sys.stderr.isatty())
        self._style = _Text() if readable else _Json()
        self._writer = Thread(target=self._write, name="log", daemon=True)

    def enqueue(self, record: logging.LogRecord) -> None:
        if self._records.qsize() < _MOST_QUEUED:
            self._records.put(record)
        else:
            self.lost += 1

    def __enter__(self) -> "Log":
        self._writer.start()
        logging.getLogger().addHandler(self)
        logging.getLogger("auditor").setLevel(logging.INFO)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger().removeHandler(self)
        self._records.put(None)
        self._writer.join(_LAST_LINES)

    def _write(self) -> None:
        """Not through `sys.stderr`, whose lock a stalled write would hold while Python exits."""
        while record := self._records.get():
            line = f"{self._style.format(record)}\n".encode(errors="backslashreplace")
            with suppress(OSError):
                while line:
                    line = line[os.write(2, line) :]

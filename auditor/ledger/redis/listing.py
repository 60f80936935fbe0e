"""A list of findings: a sorted set of lines, which a script filters by plain text search.

A line is the finding's position, a row for each field that can be filtered by, and the run id.
"""

import msgspec

from auditor.ledger.base import Query
from auditor.ledger.common import position
from auditor.model.findings import Anomaly

_FIELDS = ("kind", "route", "client_status", "persisted_status", "known", "run_id")


def _row(name: str, value: object) -> str:
    return f"\n{name}={msgspec.json.encode(value).decode()}"


def line_of(anomaly: Anomaly) -> str:
    values = {name: getattr(anomaly, name) for name in _FIELDS}
    values["known"] = anomaly.known is not None
    rows = "".join(_row(name, value) for name, value in values.items())
    return f"{position(anomaly.at, anomaly.id)}{rows}\n\n{anomaly.run_id}"


def rows_wanted(query: Query) -> list[str]:
    values = {name: getattr(query, name) for name in _FIELDS}
    return [_row(name, value) + "\n" for name, value in values.items() if value is not None]

"""Running SQL in few steps."""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from sqlite3 import Connection
from typing import Any

import msgspec

_MAX_ROWS = 512


def execute_batch(db: Connection, sql: str, rows: Sequence[tuple[Any, ...]], *more: Any) -> None:
    """Run `sql` with `rows` in place of `{rows}`, and `more` for the parameters that follow.

    `executemany` gives up the interpreter's lock for each row, and then waits for a busy event
    loop to hand it back. Rows of NULL pad a batch to a power of two, so that a few prepared
    statements serve every size; `sql` must skip them.
    """
    for start in range(0, len(rows), _MAX_ROWS):
        batch = rows[start : start + _MAX_ROWS]
        width, height = len(batch[0]), 1 << (len(batch) - 1).bit_length()
        padding = [None] * (width * (height - len(batch)))
        db.execute(_with_rows(sql, width, height), [*chain.from_iterable(batch), *padding, *more])


@cache
def _with_rows(sql: str, width: int, height: int) -> str:
    row = f"({','.join('?' * width)})"
    return sql.format(rows="VALUES " + ",".join([row] * height))


def value(db: Connection, sql: str, *parameters: Any) -> Any:
    """The first column of the first row, or None."""
    row = db.execute(sql, parameters).fetchone()
    return row and row[0]


def format_of(db: Connection) -> int:
    """0 for a file that no auditor has set up."""
    number: int = value(db, "PRAGMA user_version")
    return number


def as_json(items: object) -> str:
    """A parameter for `json_each`."""
    return msgspec.json.encode(items).decode()


def used_bytes(db: Connection) -> int:
    size: int = value(
        db,
        "SELECT (page_count - freelist_count) * page_size"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
    )
    return size

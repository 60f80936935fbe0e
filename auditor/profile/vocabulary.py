"""Reading single values from untrusted JSON: statuses, names, ids and times."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from hashlib import blake2b

from auditor.model.facts import MAX_ID, MAX_NAME
from auditor.model.statuses import STATUSES, Status

#: What a message said: the statuses that it may mean (none if unmapped), and its own spelling.
ParsedStatus = tuple[tuple[Status, ...], str]

_NAME = re.compile(rf"[\w.:$-]{{1,{MAX_NAME}}}")
_ATTEMPT = re.compile(r"[\w.:+-]{1,40}", re.ASCII)
_SURROGATE = re.compile("[\ud800-\udfff]")


def as_name(value: object) -> str:
    """A status or error type fit to keep. Free text, which may hold anything, gives nothing."""
    text = str(value) if type(value) is int else value
    return text if isinstance(text, str) and _NAME.fullmatch(text) else ""


def as_id(value: object) -> str:
    """A run id or other part of a key; empty if the value cannot be one."""
    text = str(value) if type(value) is int else value
    if not isinstance(text, str) or len(text) > MAX_ID:
        return ""
    return text if text.isascii() or not _SURROGATE.search(text) else ""


def as_attempt(value: object) -> str:
    """A counter, time or id, or a list of them. Empty if any part is missing.

    Attempts are only compared, so whatever may be free text is kept as a hash.
    """
    parts = value if isinstance(value, list) else [value]
    if not all(type(part) in (str, int, float) and part != "" for part in parts):
        return ""
    text = " ".join(map(str, parts))
    if not text or _ATTEMPT.fullmatch(text):
        return text
    return blake2b(ascii(text).encode(), digest_size=8).hexdigest()


def as_time(value: object) -> float | None:
    """Epoch seconds, from ISO 8601 or from a count of seconds, milliseconds or finer."""
    try:
        if isinstance(value, str) and not value.isdigit():
            moment = datetime.fromisoformat(value)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        count = float(value) if isinstance(value, str | int | float) else 0.0
    except (ValueError, OverflowError):
        return None
    return next((count / unit for unit in (1, 1e3, 1e6, 1e9) if 1e8 < count / unit < 1e11), None)


class Vocabulary:
    """An engine's words, without regard to case. Canonical ones mean themselves unless remapped."""

    def __init__(self, *tables: Mapping[str, tuple[Status, ...] | None]) -> None:
        self._meanings: dict[str, tuple[Status, ...]] = {status: (status,) for status in STATUSES}
        for table in tables:
            self._meanings |= {native.lower(): means or () for native, means in table.items()}

    @property
    def words(self) -> tuple[str, ...]:
        return tuple(native for native, statuses in self._meanings.items() if statuses)

    def word(self, value: object) -> ParsedStatus | None:
        if value is None:
            return None
        if not isinstance(value, str):
            value = str(value).lower() if isinstance(value, int) else ""
        statuses = self._meanings.get(value.lower())
        return (statuses, value) if statuses else ((), as_name(value))

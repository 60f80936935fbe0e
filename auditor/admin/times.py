"""Times as callers write them."""

from contextlib import suppress
from datetime import datetime
from math import inf


def parse_time(value: object) -> float:
    """Epoch seconds from RFC 3339 text, or from a number of them."""
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        with suppress(ValueError, OverflowError):
            if 0 <= float(value) < inf:
                return float(value)
        with suppress(ValueError):
            moment = datetime.fromisoformat(str(value).strip().upper())
            if moment.tzinfo and moment.timestamp() >= 0:
                return moment.timestamp()
    raise ValueError("must be epoch seconds, or RFC 3339 with a zone, such as 2026-05-01T12:00:00Z")

"""The one JSON decoder for what engines send and store."""

import json
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode


class OutOfMemory(ValueError):
    """The text may well be JSON, but its value does not fit in memory."""


def loads(data: bytes) -> Any:
    """Decode JSON as leniently as clients do. Raises ValueError, also for very deep nesting."""
    try:
        try:
            return _decode(data)
        except ValueError:
            # msgspec refuses NaN, which Python engines emit, a BOM and lone surrogates.
            return json.loads(data.decode("utf-8-sig", "surrogateescape"))
    except RecursionError:
        raise ValueError("JSON is nested too deeply") from None
    except MemoryError:
        raise OutOfMemory("JSON is too large for the memory that is left") from None

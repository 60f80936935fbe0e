"""The one JSON decoder for what engines send and store."""

import json
from typing import Any

import msgspec

_decode = msgspec.json.Decoder().decode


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

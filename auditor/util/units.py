"""Durations, sizes and addresses, as options and profiles write them."""

import re
from typing import Annotated

from pydantic import BeforeValidator, PlainValidator, WithJsonSchema

from auditor.util.address import HostPort

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_DURATION = r"\s*(\d{1,9}(?:\.\d*)?|\.\d+)\s*(ms|s|m|h|d)\s*"


def parse_duration(text: object) -> float:
    match = re.fullmatch(_DURATION, str(text), re.IGNORECASE)
    if not match or not float(match[1]):
        raise ValueError(f"{text!r} is not a duration above zero, such as 500ms, 1.5s or 10m")
    return float(match[1]) * _SECONDS[match[2].lower()]


def format_duration(seconds: float) -> str:
    unit = next((u for u in ("d", "h", "m") if seconds >= 2 * _SECONDS[u]), None)
    unit = unit or ("s" if seconds >= 1 else "ms")
    return f"{round(seconds / _SECONDS[unit], 1):g}{unit}"


def parse_address(text: object) -> HostPort:
    match = re.fullmatch(r"(?:\[([^\]]+)\]|([^:\s/]+)):(\d{1,5})", str(text).strip())
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{text!r} is not HOST:PORT, such as 127.0.0.1:8080")
    return HostPort(match[1] or match[2], int(match[3]))


#: Seconds, written with a unit.
Duration = Annotated[
    float,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": "string", "pattern": f"^{_DURATION}$"}),
]
Address = Annotated[HostPort, PlainValidator(parse_address)]

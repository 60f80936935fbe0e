"""The ways in which the engine can be told to lie, and which runs they strike."""

import math
import random
from collections.abc import Mapping
from typing import Literal

from auditor.model.findings import KINDS, Kind

#: Each gives the anomaly that it is named after. The last is one more `step_contradiction`.
Fault = Kind | Literal["hidden_verification"]
FAULTS: tuple[Fault, ...] = (*KINDS, "hidden_verification")


def parse_fault(text: object) -> tuple[Fault, float]:
    """Read NAME or NAME=RATE."""
    name, has_rate, number = (part.strip() for part in str(text).partition("="))
    fault = next((fault for fault in FAULTS if fault == name.lower()), None)
    if fault is None:
        raise ValueError(f"no fault {name!r}; choose from {', '.join(FAULTS)}")
    try:
        rate = float(number) if has_rate else 1.0
    except ValueError:
        rate = math.nan
    if not 0 <= rate <= 1:
        raise ValueError(f"the rate of {fault} must be a number from 0 to 1, not {number!r}")
    return fault, rate


def draw(rates: Mapping[Fault, float]) -> list[Fault]:
    """At most one fault for a new run, since one lie can hide another."""
    struck = [fault for fault, rate in rates.items() if random.random() < rate]
    return [random.choice(struck)] if struck else []

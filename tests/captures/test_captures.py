"""Every capture of a real engine, replayed in process. `captures.py` does it by the command."""

import json
from pathlib import Path

import pytest

from tests.profile.support import CAPTURES, replayed

CASES = [
    pytest.param(table.parent, name, expected, id=f"{table.parent.name}/{name}")
    for table in sorted(CAPTURES.glob("*/expected.json"))
    for name, expected in json.loads(table.read_text()).items()
]


@pytest.mark.parametrize(("engine", "name", "expected"), CASES)
def test_capture_gets_its_expected_verdict(engine: Path, name, expected):
    report = replayed(engine / "captures" / f"{name}.har", engine.name)
    kinds = {anomaly["kind"] for anomaly in report["anomalies"]}
    if isinstance(expected, list):
        assert kinds
        assert kinds <= set(expected)
    else:
        assert not kinds
        assert expected == "quiet" or report["runs"]["consistent"]

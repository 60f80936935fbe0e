"""Every capture, replayed under its engine's built-in profile."""

import json
from collections import Counter

import pytest

from tests.profile.support import CAPTURES, replayed

CASES = {
    table.parent / "captures" / f"{name}.har": expected
    for table in sorted(CAPTURES.glob("**/expected.json"))
    for name, expected in json.loads(table.read_text()).items()
}


def verdict(report):
    """A report in the form of expected.json."""
    if report["anomalies"]:
        return sorted(anomaly["kind"] for anomaly in report["anomalies"])
    counts = {"consistent": report["runs"]["consistent"]}
    counts |= {reason: group["runs"] for reason, group in sorted(report["inconclusive"].items())}
    counts |= Counter(f"suspected {suspect['kind']}" for suspect in report["suspects"])
    return ", ".join(f"{count} {what}" for what, count in counts.items() if count) or "no run"


@pytest.mark.parametrize("har", CASES, ids=lambda har: f"{har.parents[1].name}/{har.stem}")
def test_capture_gets_its_expected_verdict(har):
    assert verdict(replayed(har, har.parents[1].name)) == CASES[har]

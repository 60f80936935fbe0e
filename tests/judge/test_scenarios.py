"""The conformance scenarios on a virtual clock."""

import random

import pytest

from auditor.judge import compact
from tests.conformance.scenarios import SCENARIOS
from tests.judge.world import LIMITS, played


def outcome(run):
    ids = ({finding.id for finding in found} for found in (run.anomalies, run.suspects))
    return run.verdict, run.reason, *ids


@pytest.mark.parametrize("scenario", SCENARIOS, ids=lambda scenario: scenario.script.__name__)
def test_verdict_live_and_in_hindsight(scenario):
    run = played(scenario.script)
    assert scenario.faults(run.report) == [], run.story()

    row = run.row
    doubled = row.facts * 2
    random.Random(1).shuffle(doubled)
    for facts in row.facts, doubled, compact(row.facts, LIMITS, row.anomalies + row.suspects):
        assert outcome(run.in_hindsight(facts)) == outcome(row), run.story()

"""The conformance scenarios on a virtual clock."""

import random

import pytest

from auditor.judge import compact
from tests.judge.world import LIMITS, Run, play, scenarios

every_scenario = pytest.mark.parametrize("scenario", scenarios(), ids=lambda s: s.script.__name__)


def played(scenario):
    run = play(scenario.script, Run())
    run.advance(9)
    return run


@every_scenario
def test_verdict(scenario):
    run = played(scenario)
    assert set(run.anomalies) == {scenario.kind} - {None}
    if scenario.kind:
        anomaly = run.anomalies[scenario.kind]
        assert anomaly.client_status == (scenario.told or anomaly.client_status)
        assert anomaly.persisted_status == (scenario.stored or anomaly.persisted_status)
    assert run.judgement.verdict == (scenario.verdict or run.judgement.verdict) != "pending"


@every_scenario
def test_hindsight_finds_the_same_in_any_order_doubled_or_compacted(scenario):
    run = played(scenario)
    live = {anomaly.id for anomaly in run.anomalies.values()}
    doubled = run.facts * 2
    random.Random(1).shuffle(doubled)
    for facts in (run.facts, doubled, compact(run.facts, LIMITS, run.anomalies.values())):
        assert {anomaly.id for anomaly in run.judge(facts).anomalies} == live

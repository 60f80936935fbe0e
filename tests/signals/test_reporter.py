"""What a suspect adds to the metrics and the log."""

import json

import pytest

from auditor.live.reporter import Reporter
from auditor.signals.metrics import Metrics
from auditor.util.logger import Log
from tests.signals.samples import suspected


def counted(metrics):
    samples = (sample for family in metrics.registry.collect() for sample in family.samples)
    return {
        (sample.name, *sample.labels.values()): sample.value
        for sample in samples
        if sample.value and sample.name.startswith("auditor_") and sample.name.endswith("_total")
    }


@pytest.mark.parametrize(
    ("known", "name"), [(None, "auditor_suspects_total"), ("bug", "auditor_known_suspects_total")]
)
def test_a_suspect_is_counted_and_logged_apart_from_anomalies(capfd, known, name):
    metrics, check = Metrics({}), suspected(known)
    assert metrics.registry.get_sample_value(name, {"kind": "wrong_outcome"}) == 0
    with Log("json"):
        Reporter(metrics).report([check], [], [check.suspect])
    assert counted(metrics) == {
        (name, "wrong_outcome"): 1,
        ("auditor_checks_total", "inconclusive", "suspect"): 1,
    }
    line = json.loads(capfd.readouterr().err)
    assert (line["level"], line["suspect"], line["doubt"]) == ("info", "wrong_outcome", "retry")
    assert line["message"].startswith("Suspect, not proven: Told completed")
    assert line["message"].endswith("It may be a retry.")
    assert ("kind" in line, line.get("known")) == (False, known)

"""A suspect's life, from a real engine through a real proxy to every signal."""

import json
import subprocess

import pytest

from tests.signals.receiver import attributes, receiving
from tests.signals.samples import SECRET
from tests.support.processes import AUDITOR, auditor, engine, eventually, fetch
from tests.support.redis import redis_server


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    with engine(tmp_path_factory.mktemp("engine"), fault="stale_final=0") as url:
        yield url


@pytest.fixture(params=["sqlite", "redis"])
def ledger(request, tmp_path):
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/ledger.db"
    else:
        with redis_server(tmp_path) as server:
            yield server.url


def leave_waiting(proxy):
    """A run whose client is told `running`, and may yet come back to ask."""
    body = {"faults": ["stale_final"], "delay": 0.05}
    return fetch(f"{proxy.url}/runs/execute", body)[1]["run_id"]


def suspects(proxy):
    return fetch(f"{proxy.admin}/api/suspects")[1]["suspects"]


def logged(proxy, finding_id):
    lines = [line for line in proxy.log.read_text().splitlines() if finding_id in line]
    return [json.loads(line)["level"] for line in lines]


def test_a_suspect_shows_everywhere_but_the_webhook_until_it_is_explained(
    tmp_path, upstream, ledger
):
    with receiving() as sink, receiving() as webhook:
        env = {"OTEL_EXPORTER_OTLP_ENDPOINT": sink.url, "OTEL_BSP_SCHEDULE_DELAY": "50"}
        options = {"webhook": webhook.url, "webhook_secret": SECRET, "command_deadline": "5m"}
        with auditor(tmp_path, upstream, ledger=ledger, env=env, **options) as proxy:
            run_id = leave_waiting(proxy)
            [suspect] = eventually(lambda: suspects(proxy))
            assert (suspect["kind"], suspect["doubt"]) == ("stale_final", "slow_client")
            assert proxy.run(run_id)["suspects"] == [suspect]
            assert f"suspect-{suspect['id']}" in fetch(f"{proxy.admin}/")[1]
            eventually(
                lambda: (
                    suspect["id"]
                    in [attributes(span).get("auditor.suspect_id") for span in sink.spans()]
                )
            )

            assert fetch(f"{proxy.url}/runs/{run_id}")[1]["status"] == "completed"
            eventually(lambda: proxy.run(run_id)["verdict"] == "consistent")
            assert suspects(proxy) == proxy.run(run_id)["suspects"] == proxy.anomalies() == []
            assert proxy.metric("auditor_suspects_total", kind="stale_final") == 1
        assert (logged(proxy, suspect["id"]), webhook.accepted) == (["info"], [])


def test_a_suspect_that_is_proven_becomes_an_anomaly_with_its_id(tmp_path, upstream, ledger):
    with receiving() as webhook:
        options = {"webhook": webhook.url, "webhook_secret": SECRET, "command_deadline": "4s"}
        with auditor(tmp_path, upstream, ledger=ledger, settle="500ms", **options) as proxy:
            leave_waiting(proxy)
            [anomaly] = eventually(proxy.anomalies)
            assert suspects(proxy) == []
            [event] = eventually(lambda: webhook.accepted)
            assert json.loads(event.body)["id"] == anomaly["id"]
            eventually(lambda: logged(proxy, anomaly["id"]) == ["info", "warning"])
            for name in "auditor_suspects_total", "auditor_anomalies_total":
                assert proxy.metric(name) == 1


def test_a_known_issue_marks_a_suspect(tmp_path, upstream):
    rules = tmp_path / "known.yaml"
    rules.write_text("- {kind: stale_final, reason: bug, expiry: 2999-01-01}")
    with auditor(tmp_path, upstream, known_issues=rules, sees="part") as proxy:
        leave_waiting(proxy)
        [suspect] = eventually(lambda: suspects(proxy))
        assert (suspect["known"], suspect["doubt"]) == ("bug", "partial_view")
        eventually(lambda: proxy.metric("auditor_known_suspects_total") == 1)
        assert proxy.metric("auditor_suspects_total") == 0


def test_an_export_replays_to_the_same_suspect(tmp_path, upstream, ledger):
    with auditor(tmp_path, upstream, ledger=ledger, sees="part") as proxy:
        leave_waiting(proxy)
        [suspect] = eventually(lambda: suspects(proxy))
    export = subprocess.check_output([*AUDITOR, "export", "--ledger", ledger])
    report = subprocess.check_output([*AUDITOR, "replay", "-", "--format=json"], input=export)
    [replayed] = json.loads(report)["suspects"]
    assert (replayed["id"], replayed["doubt"]) == (suspect["id"], suspect["doubt"])

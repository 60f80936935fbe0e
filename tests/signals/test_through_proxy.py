"""Spans, events and known issues, from a real engine through a real proxy."""

import json
import signal

import pytest
from standardwebhooks import Webhook as Verifier

from tests.signals.receiver import attributes, receiving
from tests.signals.samples import SECRET, SPAN, TRACE
from tests.support.processes import auditor, engine, eventually, fetch, free_port

pytestmark = pytest.mark.deploy

PLANTED = "hunter2"


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    with engine(tmp_path_factory.mktemp("engine"), fault="wrong_outcome=0") as url:
        yield url


def execute(proxy, run_id, *, lie=False, headers=None):
    body = {"run_id": run_id, "workflow": "failing", "faults": ["wrong_outcome"] * lie}
    planted = {"Authorization": f"Bearer {PLANTED}", "Cookie": PLANTED, "baggage": f"a={PLANTED}"}
    url = f"{proxy.url}/runs/execute?key={PLANTED}"
    code, reply = fetch(url, body | {"password": PLANTED}, headers=planted | (headers or {}))
    assert (code, reply["status"]) == (200, "completed" if lie else "failed")


def sinks(collector, webhook):
    return {
        "env": {"OTEL_EXPORTER_OTLP_ENDPOINT": collector, "OTEL_BSP_SCHEDULE_DELAY": "100"},
        "webhook": f"{webhook}/{PLANTED}",
        "webhook_secret": SECRET,
    }


def test_spans_and_events_tell_of_the_run_and_of_no_secret(tmp_path, upstream):
    with (
        receiving() as collector,
        receiving() as webhook,
        auditor(tmp_path, upstream, **sinks(collector.url, webhook.url)) as proxy,
    ):
        traced = {"traceparent": f"00-{TRACE}-{SPAN}-01", "tracestate": f"a={PLANTED}"}
        execute(proxy, "honest", headers=traced)
        execute(proxy, "sampled", lie=True, headers=traced)
        execute(proxy, "unsampled", lie=True, headers={"traceparent": f"00-{TRACE}-{SPAN}-00"})
        eventually(lambda: len(webhook.accepted) == 2 and len(collector.spans()) >= 3)
        proxy.settled("honest")
        anomalies = proxy.anomalies()
        metrics = fetch(
            f"{proxy.admin}/metrics", headers={"Accept": "application/openmetrics-text"}
        )

    spans = {attributes(span)["auditor.run_id"]: span for span in collector.spans()}
    assert len(collector.spans()) == len(spans) == 3
    assert attributes(spans["honest"])["auditor.matched"] is True
    assert attributes(spans["sampled"])["auditor.kind"] == "wrong_outcome"
    assert spans["honest"].parent_span_id.hex() == spans["sampled"].parent_span_id.hex() == SPAN
    assert not spans["unsampled"].parent_span_id
    assert spans["unsampled"].links[0].trace_id.hex() == TRACE
    assert any(f'# {{trace_id="{span.trace_id.hex()}"}}' in metrics[1] for span in spans.values())

    events = [Verifier(SECRET).verify(post.body, post.headers) for post in webhook.accepted]
    assert {event["id"] for event in events} == {anomaly["id"] for anomaly in anomalies}
    sent = b"".join(post.body for post in collector.accepted + webhook.accepted)
    for secret in (PLANTED, SECRET, "the card was declined"):
        assert secret.encode() not in sent + proxy.log.read_bytes()


@pytest.mark.parametrize("dead", ["refusing", "frozen"])
def test_dead_sinks_delay_nothing_and_events_arrive_later(tmp_path, upstream, dead):
    lies = {f"{dead}-{n}" for n in range(5)}
    with receiving(status=None) as frozen:
        url = frozen.url if dead == "frozen" else f"http://127.0.0.1:{free_port()}"
        options = sinks(url, url)
        options["env"]["OTEL_EXPORTER_OTLP_TIMEOUT"] = "200"
        with auditor(tmp_path, upstream, **options) as proxy:
            for run_id in lies:
                execute(proxy, run_id, lie=True)
            eventually(lambda: len(proxy.anomalies()) == len(lies))
            eventually(lambda: proxy.metric("auditor_events_total", outcome="failed"))
            for n in range(100):
                execute(proxy, f"{dead}-honest-{n}")
            assert proxy.settled(f"{dead}-honest-99")["verdict"] == "consistent"
            proxy.process.send_signal(signal.SIGTERM)
            assert proxy.process.wait(9) == 0
    assert PLANTED not in proxy.log.read_text()

    with (
        receiving() as webhook,
        auditor(tmp_path, upstream, webhook=webhook.url, webhook_secret=SECRET),
    ):
        eventually(lambda: {json.loads(post.body)["subject"] for post in webhook.accepted} == lies)


def test_a_known_issue_is_recorded_and_counted_apart_and_sends_no_event(tmp_path, upstream):
    rules = tmp_path / "known.yaml"
    rules.write_text("")
    with (
        receiving() as webhook,
        auditor(
            tmp_path, upstream, known_issues=rules, webhook=webhook.url, webhook_secret=SECRET
        ) as proxy,
    ):
        rules.write_text("- {kind: wrong_outcome, stored: failed, reason: bug, expiry: 2999-01-01}")
        eventually(lambda: "Known issues reloaded" in proxy.log.read_text())
        execute(proxy, "known", lie=True)
        assert proxy.settled("known")["anomalies"][0]["known"] == "bug"

        fetch(f"{proxy.url}/runs/execute", {"run_id": "new", "faults": ["wrong_outcome"]})
        eventually(lambda: webhook.accepted)
        assert [json.loads(post.body)["subject"] for post in webhook.accepted] == ["new"]
        assert proxy.metric("auditor_known_anomalies_total") == 1
        assert proxy.metric("auditor_anomalies_total") == 1
        assert proxy.metric("auditor_checks_total", verdict="anomaly", reason="known") == 1

import os
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from opentelemetry.proto.trace.v1.trace_pb2 import Status

from auditor.model.findings import Check
from auditor.signals.traces import Traces
from auditor.util.errors import UsageError
from tests.signals.receiver import attributes, receiving
from tests.signals.samples import NOW, SPAN, TRACE, honest, lie, suspected
from tests.support.processes import eventually

SAMPLED = {"trace_id": TRACE, "span_id": SPAN, "sampled": True}
UNSAMPLED = SAMPLED | {"sampled": False}


@pytest.fixture
def collector(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    with receiving() as receiver:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", receiver.url)
        monkeypatch.setenv("OTEL_BSP_SCHEDULE_DELAY", "10")
        yield receiver


def export(collector, *checks):
    traces = Traces()
    queued = [trace for check in checks if (trace := traces.checked(check))]
    traces.close()
    eventually(lambda: len(collector.spans()) == len(queued))
    assert [span.trace_id.hex() for span in collector.spans()] == queued
    return collector.spans()


def test_a_check_is_a_child_of_its_sampled_parent(collector, monkeypatch):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", "always_off")
    [span] = export(collector, honest(**SAMPLED))
    assert (span.trace_id.hex(), span.parent_span_id.hex()) == (TRACE, SPAN)
    assert (span.start_time_unix_nano, span.end_time_unix_nano) == (NOW * 1e9, (NOW + 0.5) * 1e9)
    assert span.status.code == Status.STATUS_CODE_UNSET
    assert attributes(span) == {
        "auditor.run_id": "r1",
        "auditor.route": "execute",
        "auditor.transition_source": "result",
        "auditor.prior_status": "running",
        "auditor.client_status": "completed",
        "auditor.persisted_status": "completed",
        "auditor.matched": True,
        "auditor.verdict": "consistent",
        "auditor.persist_lag_seconds": 0.5,
    }


@pytest.mark.parametrize("sampler", ["always_off", "parentbased_always_off", "always_on"])
def test_an_anomaly_with_no_sampled_parent_is_a_root_span(collector, monkeypatch, sampler):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
    linked, alone = export(collector, lie(**UNSAMPLED), lie())
    assert [(link.trace_id.hex(), link.span_id.hex()) for link in linked.links] == [(TRACE, SPAN)]
    assert linked.trace_id.hex() != TRACE
    assert not (linked.parent_span_id or alone.parent_span_id or alone.links)
    assert linked.status.code == Status.STATUS_CODE_ERROR
    expected = {
        "auditor.kind": "wrong_outcome",
        "auditor.anomaly_id": "a1",
        "auditor.persisted_status": "failed",
        "auditor.matched": False,
    }
    assert expected.items() <= attributes(linked).items()


@pytest.mark.parametrize(
    ("sampler", "claim", "spans"),
    [
        ("parentbased_always_on", {}, 1),
        ("parentbased_always_on", UNSAMPLED, 0),
        ("parentbased_always_off", {}, 0),
    ],
)
def test_other_checks_follow_the_sampler(collector, monkeypatch, sampler, claim, spans):
    monkeypatch.setenv("OTEL_TRACES_SAMPLER", sampler)
    assert len(export(collector, honest(**claim))) == spans


def test_known_issues_and_inconclusive_checks_are_no_errors(collector):
    unsure = Check(verdict="inconclusive", reason="gap", subject=honest(source="ui").subject)
    known, inconclusive = export(collector, lie(known="bug 12"), unsure)
    assert known.status.code == inconclusive.status.code == Status.STATUS_CODE_UNSET
    assert attributes(known)["auditor.known"] == "bug 12"
    assert attributes(inconclusive)["auditor.transition_source"] == "ui"
    assert "auditor.matched" not in attributes(inconclusive)


def test_a_suspects_check_is_an_ordinary_span_that_names_it(collector):
    [span] = export(collector, suspected(**SAMPLED), suspected(**UNSAMPLED))
    assert span.status.code == Status.STATUS_CODE_UNSET
    assert attributes(span) == {
        "auditor.run_id": "r1",
        "auditor.route": "execute",
        "auditor.transition_source": "result",
        "auditor.client_status": "completed",
        "auditor.persisted_status": "failed",
        "auditor.verdict": "inconclusive",
        "auditor.reason": "suspect",
        "auditor.suspect_kind": "wrong_outcome",
        "auditor.suspect_id": "a1",
        "auditor.doubt": "retry",
    }


@pytest.mark.parametrize("name", [None, "checkout"])
def test_the_standard_variables_apply(collector, monkeypatch, caplog, name):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=ops,Authorization: Bearer hunter2")
    if name:
        monkeypatch.setenv("OTEL_SERVICE_NAME", name)
    export(collector, honest())
    [post] = collector.accepted
    assert (post.path, post.headers["x-team"]) == ("/v1/traces", "ops")
    assert attributes(collector.exports()[0].resource)["service.name"] == (name or "auditor")
    assert "Header format invalid" in caplog.text
    assert "hunter2" not in caplog.text


def test_grpc(collector, monkeypatch):
    import grpc
    from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

    seen = []

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            seen.extend(request.resource_spans[0].scope_spans[0].spans)
            return trace_service_pb2.ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), server)
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{port}")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc")
    traces = Traces()
    try:
        traces.checked(lie(**SAMPLED))
        assert eventually(lambda: seen)[0].trace_id.hex() == TRACE
    finally:
        traces.close()
        server.stop(0).wait()


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json", "is not http/protobuf or grpc"),
        ("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "grpc", "pip install opentelemetry-exporter-otlp"),
        ("OTEL_TRACES_EXPORTER", "zipkin", "is not otlp or none"),
        ("OTEL_BSP_MAX_QUEUE_SIZE", "0", "OTEL_BSP_"),
    ],
)
def test_what_cannot_be_done_is_refused(collector, monkeypatch, name, value, message):
    monkeypatch.setitem(sys.modules, "opentelemetry.exporter.otlp.proto.grpc.trace_exporter", None)
    monkeypatch.setenv(name, value)
    with pytest.raises(UsageError, match=message):
        Traces()


def test_a_frozen_collector_holds_up_nothing_and_anomalies_keep_their_room(collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "200")
    monkeypatch.setenv("OTEL_BSP_MAX_QUEUE_SIZE", "512")
    collector.status = None
    traces = Traces()
    traces.checked(honest())
    eventually(lambda: collector.attempts)
    for _ in range(600):
        traces.checked(honest())
    assert traces.lost == 600 - 512
    assert traces.checked(lie())

    closing = threading.Thread(target=traces.close)
    closing.start()
    closing.join(15)
    collector.status = 200
    assert not closing.is_alive()


def test_an_outage_is_counted_and_logged_once(collector, caplog):
    collector.status = 401
    traces = Traces()
    for lost in (1, 2, 3):
        traces.checked(honest())
        eventually(lambda lost=lost: traces.lost == lost)
    assert caplog.text.count("401") == caplog.text.count("Spans are being lost") == 1

    collector.status = 200
    traces.checked(honest())
    assert eventually(collector.spans)
    traces.close()

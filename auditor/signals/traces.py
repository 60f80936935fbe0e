"""One span for each check, exported over OTLP as the standard OTEL_* variables say."""

import logging
import os
import threading
from collections.abc import Sequence
from importlib import import_module

from opentelemetry.context import Context
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_ON, Sampler
from opentelemetry.trace import (
    Link,
    NonRecordingSpan,
    SpanContext,
    StatusCode,
    TraceFlags,
    Tracer,
    format_trace_id,
    set_span_in_context,
)

from auditor.model.facts import Claim, Fact
from auditor.model.findings import Check
from auditor.util.errors import UsageError

_log = logging.getLogger(__name__)
_PROTOCOLS = {"http/protobuf": "http", "grpc": "grpc"}
#: How long the last spans get to leave at shutdown, in seconds.
_LAST_EXPORT = 1.0


def _variable(*names: str, default: str) -> tuple[str, str]:
    """The name and value of the first of these variables that is set."""
    values = ((name, os.environ.get(name, "").strip().lower()) for name in names)
    return next(((name, value) for name, value in values if value), (names[-1], default))


def _hide_arguments(record: logging.LogRecord) -> bool:
    record.args = tuple("..." for _ in record.args or ())
    return True


def _otlp_exporter() -> SpanExporter:
    name, exporter = _variable("OTEL_TRACES_EXPORTER", default="otlp")
    if exporter != "otlp":
        raise UsageError(f"{name}: {exporter!r} is not otlp or none")
    name, protocol = _variable(
        "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL", "OTEL_EXPORTER_OTLP_PROTOCOL", default="http/protobuf"
    )
    if protocol not in _PROTOCOLS:
        raise UsageError(f"{name}: {protocol!r} is not {' or '.join(_PROTOCOLS)}")
    transport = _PROTOCOLS[protocol]
    try:
        module = import_module(f"opentelemetry.exporter.otlp.proto.{transport}.trace_exporter")
    except ImportError:
        package = f"opentelemetry-exporter-otlp-proto-{transport}"
        raise UsageError(f"{name}: {protocol} needs `pip install {package}`") from None
    # The SDK logs a malformed entry of OTEL_EXPORTER_OTLP_HEADERS whole, token and all.
    logging.getLogger("opentelemetry.util.re").addFilter(_hide_arguments)
    made: SpanExporter = module.OTLPSpanExporter()
    return made


class _Watched(SpanExporter):
    """Counts what leaves the queue, and logs an outage once. It runs in the SDK's thread."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter
        self.taken = self.failed = 0
        self.down = False

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        self.taken += len(spans)
        result = self._exporter.export(spans)
        down = result is not SpanExportResult.SUCCESS
        self.failed += len(spans) if down else 0
        if down and not self.down:
            _log.warning("Spans are being lost: the trace collector does not take them")
        elif self.down and not down:
            _log.info("The trace collector takes spans again")
        self.down = down
        # The exporter has named the cause by now, and would repeat it for every batch.
        level = logging.CRITICAL if down else logging.NOTSET
        logging.getLogger("opentelemetry.exporter").setLevel(level)
        return result

    def shutdown(self) -> None:
        self._exporter.shutdown()


def _resource() -> Resource:
    resource = Resource.create()
    if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
        return resource.merge(Resource({SERVICE_NAME: "auditor"}))
    return resource


def _client_span(fact: Fact) -> SpanContext | None:
    if not (fact.trace_id and fact.span_id):
        return None
    flags = TraceFlags(TraceFlags.SAMPLED if fact.sampled else TraceFlags.DEFAULT)
    return SpanContext(int(fact.trace_id, 16), int(fact.span_id, 16), True, flags)


def _attributes(check: Check) -> dict[str, str | bool | float]:
    subject, anomaly, suspect, told = check.subject, check.anomaly, check.suspect, check.told
    stored = check.reading.status if check.reading else None
    if finding := anomaly or suspect:
        stored = finding.persisted_status
    source = type(subject).__name__.lower()
    if isinstance(subject, Claim):
        source = subject.source or subject.role
    matched = check.verdict == "consistent" or (told is not None and told == stored)
    values = {
        "auditor.run_id": subject.run_id,
        "auditor.scope": subject.scope,
        "auditor.route": subject.route,
        "auditor.transition_source": source,
        "auditor.prior_status": check.prior,
        "auditor.client_status": told,
        "auditor.persisted_status": stored,
        "auditor.matched": None if check.verdict == "inconclusive" else matched,
        "auditor.verdict": check.verdict,
        "auditor.reason": check.reason,
        "auditor.kind": anomaly.kind if anomaly else None,
        "auditor.anomaly_id": anomaly.id if anomaly else None,
        "auditor.suspect_kind": suspect.kind if suspect else None,
        "auditor.suspect_id": suspect.id if suspect else None,
        "auditor.doubt": suspect.doubt if suspect else None,
        "auditor.known": finding.known if finding else None,
        "auditor.persist_lag_seconds": check.persist_lag,
        "auditor.notify_lag_seconds": check.notify_lag,
    }
    return {name: value for name, value in values.items() if value is not None and value != ""}


class Traces:
    """Raises `UsageError` if the variables ask for something that cannot be done."""

    def __init__(self) -> None:
        self._exporter = _Watched(_otlp_exporter())
        self._queued = self._refused = 0
        try:
            self._room = int(_variable("OTEL_BSP_MAX_QUEUE_SIZE", default="2048")[1])
            # The second half is kept for anomalies, so that ordinary checks never push one out.
            self._processor = BatchSpanProcessor(self._exporter, max_queue_size=2 * self._room)
        except ValueError as error:
            raise UsageError(f"OTEL_BSP_*: {error}") from None
        resource = _resource()
        self._always = self._tracer(resource, ALWAYS_ON)
        self._as_configured = self._tracer(resource, None)

    def _tracer(self, resource: Resource, sampler: Sampler | None) -> Tracer:
        provider = TracerProvider(sampler, resource, shutdown_on_exit=False)
        provider.add_span_processor(self._processor)
        return provider.get_tracer("auditor")

    @property
    def lost(self) -> int:
        """Spans that found the queue full, or that the collector did not take."""
        return self._refused + self._exporter.failed

    def checked(self, check: Check) -> str | None:
        """Queue the check's span, and return the id of its trace; None if there is no span."""
        subject, anomaly = check.subject, check.anomaly
        parent, links = _client_span(subject), []
        if anomaly and parent and not subject.sampled:
            # The client's trace was not kept, so a child of it would be dropped or orphaned.
            links, parent = [Link(parent)], None
        tracer = self._always if anomaly or (parent and subject.sampled) else self._as_configured
        context = set_span_in_context(NonRecordingSpan(parent), Context()) if parent else Context()
        span = tracer.start_span(
            "auditor.check", context, links=links, start_time=int(subject.end * 1e9)
        )
        if not span.is_recording():
            return None
        if self._queued - self._exporter.taken >= self._room * (2 if anomaly else 1):
            self._refused += 1
            return None
        span.set_attributes(_attributes(check))
        if anomaly and not anomaly.known:
            span.set_status(StatusCode.ERROR, anomaly.summary)
        finding = anomaly or check.suspect
        settled = finding.at if finding else (check.reading or subject).end
        span.end(int(max(subject.end, settled) * 1e9))
        self._queued += 1
        return format_trace_id(span.get_span_context().trace_id)

    def close(self) -> None:
        """Export what is queued. This blocks for a moment, unless the collector is down."""
        # The SDK would wait 30 s for a collector that does not answer.
        closing = threading.Thread(target=self._processor.shutdown, daemon=True)
        closing.start()
        closing.join(0 if self._exporter.down else _LAST_EXPORT)

"""What each dashboard shows."""

from grafana_foundation_sdk.builders.dashboard import Dashboard
from grafana_foundation_sdk.builders.prometheus import Dataquery
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from dashboards.parts import board, graph, grid, number, page_link, query, rate, series, total

_CHECKS = "auditor_checks_total"
_AGREE = 'verdict="consistent"'
_DECIDED = 'verdict=~"consistent|anomaly"'
_NOT_KNOWN = 'reason!="known"'


def _quantiles(histogram: str) -> list[Dataquery]:
    buckets = rate(f"{histogram}_bucket", by="le")
    return [query(f"histogram_quantile({p / 100}, {buckets})", f"p{p}") for p in (50, 99)]


def _of_auditors(expression: str) -> str:
    """Every program that Prometheus scrapes has process metrics; this keeps the auditor's."""
    return f"{expression} and on (job, instance) {series('auditor_info')}"


def consistency() -> Dashboard:
    panels = [
        number(
            "Checks that agree",
            "Consistent checks among those that were decided, known issues aside.",
            "percentunit",
            f"{total(_CHECKS, _AGREE)} / {total(_CHECKS, _DECIDED, _NOT_KNOWN)}",
        ).decimals(3),
        number(
            "Coverage",
            "Checks that were decided. The rest were inconclusive, as for a suspect or a run that "
            "was left out.",
            "percentunit",
            f"{total(_CHECKS, _DECIDED)} / {total(_CHECKS)}",
        ).decimals(1),
        number(
            "Anomalies", "Known issues aside.", "short", total("auditor_anomalies_total")
        ).data_links([page_link("Evidence", "known=false")]),
        number(
            "Known issues",
            "Anomalies that a known-issue rule matched.",
            "short",
            total("auditor_known_anomalies_total"),
        ).data_links([page_link("Evidence", "known=true")]),
        graph(
            "Anomalies by kind",
            "Each dot is an exemplar, which links to the anomaly's trace.",
            "ops",
            query(rate("auditor_anomalies_total", by="kind"), "{{kind}}").exemplar(True),
        ).data_links([page_link("Evidence", "kind=${__field.labels.kind}")]),
        graph(
            "Checks by verdict",
            "An inconclusive check has its reason beside it.",
            "ops",
            query(rate(_CHECKS, by="verdict, reason"), "{{verdict}} {{reason}}"),
        ),
        grid(
            "Anomalies by kind and route",
            "Click a row for its runs.",
            total("auditor_route_anomalies_total", by="kind, route") + " > 0",
            "organize",
            excludeByName={"Time": True},
            renameByName={"Value": "anomalies"},
        ).data_links(
            [page_link("Evidence", "kind=${__data.fields.kind}&route=${__data.fields.route}")]
        ),
        grid(
            "Told against stored",
            "Anomalies by what the client was told (rows) and what the store held (columns).",
            total("auditor_mismatches_total", by="client_status, persisted_status") + " > 0",
            "groupingToMatrix",
            rowField="client_status",
            columnField="persisted_status",
            valueField="Value",
        ),
        graph(
            "Told before stored",
            "How long the store trailed what a client was told.",
            "s",
            *_quantiles("auditor_persist_lag_seconds"),
        ),
        graph(
            "Stored before told",
            "How long a waiting client trailed the store.",
            "s",
            *_quantiles("auditor_notify_lag_seconds"),
        ),
        graph(
            "Suspects by kind",
            "Disagreements that are not proven, counted when raised. They raise no alert.",
            "ops",
            query(rate("auditor_suspects_total", by="kind"), "{{kind}}").exemplar(True),
        )
        .span(24)
        .data_links([page_link("Evidence", "list=suspects&kind=${__field.labels.kind}")]),
    ]
    return board("auditor-consistency", "Auditor / Consistency", panels)


def health() -> Dashboard:
    def most(metric: str) -> str:
        return f"max by (namespace, job) ({series(metric)})"

    def of_both_processes(metric: str, expression: str = "{}") -> list[Dataquery]:
        audit, relay = (expression.format(series(p + metric)) for p in ("", "auditor_relay_"))
        return [
            query(_of_auditors(audit), "{{instance}} audit"),
            query(relay, "{{instance}} relay"),
        ]

    panels = [
        number(
            "Auditing", "Replicas that are auditing.", "short", f"sum({series('auditor_auditing')})"
        ),
        number(
            "Cut off from the ledger",
            "Replicas whose last write failed.",
            "short",
            f"sum(1 - {series('auditor_ledger_up')})",
        ),
        number(
            "Pending runs",
            "Runs that await a check.",
            "short",
            f"sum({most('auditor_pending_runs')})",
        ),
        number(
            "Ledger size",
            "What the ledgers hold.",
            "bytes",
            f"sum({most('auditor_ledger_size_bytes')})",
        ),
        graph(
            "Open connections",
            "Client connections being relayed.",
            "short",
            query(series("auditor_open_connections"), "{{instance}}"),
        ),
        graph(
            "Traffic",
            "Requests with no claims mean that the profile does not fit.",
            "ops",
            query(rate("auditor_connections_total"), "connections"),
            query(rate("auditor_upstream_errors_total"), "upstream errors"),
            query(rate("auditor_requests_total"), "requests"),
            query(rate("auditor_claims_total"), "claims"),
        ),
        graph(
            "Drops",
            "What went unaudited. Traffic itself is never dropped.",
            "ops",
            query(rate("auditor_dropped_total", by="reason"), "{{reason}}"),
        ),
        graph(
            "Backlog",
            "How long the most overdue run has waited.",
            "s",
            query(most("auditor_backlog_seconds"), "{{job}}"),
        ),
        graph(
            "Store reads",
            "The auditor's load on the engine's store.",
            "ops",
            query(rate("auditor_store_reads_total", by="outcome"), "{{outcome}}"),
        ),
        graph(
            "Buffered facts",
            "Facts not yet in the ledger.",
            "short",
            query(series("auditor_buffered_facts"), "{{instance}}"),
        ),
        graph(
            "Audit lag",
            "The age of the last traffic that the audit has read.",
            "s",
            query(series("auditor_audit_lag_seconds"), "{{instance}}"),
        ),
        graph(
            "Audit restarts",
            "Since the relay started. Each leaves a gap, and no request fails.",
            "short",
            query(f"sum by (cause) ({series('auditor_audit_restarts_total')})", "{{cause}}"),
        ),
        graph(
            "CPU",
            "Of one core.",
            "percentunit",
            *of_both_processes("process_cpu_seconds_total", "rate({}[$__rate_interval])"),
        ),
        graph("Memory", "Resident.", "bytes", *of_both_processes("process_resident_memory_bytes")),
    ]
    return board("auditor-health", "Auditor / Sidecar health", panels)


def rendered() -> dict[str, str]:
    """Each dashboard's JSON, by file name."""
    encoder = JSONEncoder(sort_keys=True, indent=2)
    return {
        f"{make.__name__}.json": encoder.encode(make().build()) + "\n"
        for make in (consistency, health)
    }

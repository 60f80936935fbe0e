"""Queries, panels and variables, as both dashboards use them."""

from grafana_foundation_sdk.builders import common, dashboard, prometheus, stat, table, timeseries
from grafana_foundation_sdk.models.common import DataSourceRef
from grafana_foundation_sdk.models.dashboard import (
    DashboardCursorSync,
    DashboardLinkType,
    DataTransformerConfig,
    FieldColorModeId,
    VariableHide,
    VariableRefresh,
)
from grafana_foundation_sdk.models.prometheus import PromQueryFormat

_SOURCE = DataSourceRef(type_val="prometheus", uid="${datasource}")


def series(metric: str, *matchers: str) -> str:
    return metric + "{" + ", ".join(('namespace=~"$namespace"', 'job=~"$job"', *matchers)) + "}"


def rate(metric: str, *matchers: str, by: str = "") -> str:
    return f"sum by ({by}) (rate({series(metric, *matchers)}[$__rate_interval]))"


def total(metric: str, *matchers: str, by: str = "") -> str:
    """The count over the time range. A new series counts whole: increase() misses its start."""
    counter = series(metric, *matchers)
    new = f"max_over_time({counter}[$__range]) unless {counter} offset $__range"
    return f"round(sum by ({by}) (({new}) or increase({counter}[$__range])))"


def query(expression: str, legend: str = "") -> prometheus.Dataquery:
    return prometheus.Dataquery().datasource(_SOURCE).expr(expression).legend_format(legend)


def _panel(panel, title: str, description: str, unit: str, queries: list[prometheus.Dataquery]):
    targets = [target.ref_id(chr(ord("A") + index)) for index, target in enumerate(queries)]
    panel.title(title).description(description).unit(unit)
    return panel.datasource(_SOURCE).targets(targets).span(12).height(8)


def number(title: str, description: str, unit: str, expression: str) -> stat.Panel:
    panel = _panel(stat.Panel(), title, description, unit, [query(expression).instant()])
    plain = dashboard.FieldColor().mode(FieldColorModeId.FIXED).fixed_color("text")
    last = common.ReduceDataOptions().calcs(["lastNotNull"])
    return panel.reduce_options(last).color_scheme(plain).span(6).height(4)


def graph(
    title: str, description: str, unit: str, *queries: prometheus.Dataquery
) -> timeseries.Panel:
    targets = [target.range() for target in queries]
    panel = _panel(timeseries.Panel(), title, description, unit, targets)
    return panel.legend(common.VizLegendOptions().show_legend(True)).min(0)


def grid(
    title: str, description: str, expression: str, shape: str, **options: object
) -> table.Panel:
    """A table, which the Grafana transformation named by `shape` lays out."""
    target = query(expression).instant().format(PromQueryFormat.TABLE)
    panel = _panel(table.Panel(), title, description, "short", [target])
    return panel.with_transformation(DataTransformerConfig(id_val=shape, options=options))


def page_link(title: str, filters: str = "") -> dashboard.DashboardLink:
    """A link to the auditor's own page, at its --public-url."""
    url = "${public_url:raw}/?" + filters
    return dashboard.DashboardLink(title).type(DashboardLinkType.LINK).url(url).target_blank(True)


def _variable(label: str, selector: str) -> dashboard.QueryVariable:
    variable = dashboard.QueryVariable(label).datasource(_SOURCE)
    variable.refresh(VariableRefresh.ON_TIME_RANGE_CHANGED)
    return variable.query(f"label_values({selector}, {label})")


def _filter(label: str, selector: str, everything: str) -> dashboard.QueryVariable:
    return _variable(label, selector).multi(True).include_all(True).all_value(everything)


def board(uid: str, title: str, panels: list) -> dashboard.Dashboard:
    others = dashboard.DashboardLink("Auditor").type(DashboardLinkType.DASHBOARDS).tags(["auditor"])
    made = (
        dashboard.Dashboard(title)
        .uid(uid)
        .tags(["auditor"])
        .time("now-6h", "now")
        .refresh("1m")
        .tooltip(DashboardCursorSync.CROSSHAIR)
        .link(page_link("Anomalies"))
        .link(others.include_vars(True).keep_time(True))
        .with_variable(dashboard.DatasourceVariable("datasource").type("prometheus"))
        # ".*" also matches a series with no namespace, as outside Kubernetes.
        .with_variable(_filter("namespace", "auditor_info", ".*"))
        .with_variable(_filter("job", 'auditor_info{namespace=~"$namespace"}', ".+"))
        .with_variable(
            _variable("public_url", series("auditor_info")).hide(VariableHide.HIDE_VARIABLE)
        )
    )
    for index, panel in enumerate(panels, 1):
        made.with_panel(panel.id(index))
    return made

"""A report for a terminal. Text from the traffic is made printable, and is never markup."""

from itertools import islice
from typing import IO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from auditor.model.findings import Anomaly
from auditor.replay.report import Report
from auditor.replay.timeline import timeline_lines
from auditor.text import printable

_SHOWN = 100


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _heading(anomaly: Anomaly, style: str) -> Text:
    scope = f" ({anomaly.scope})" if anomaly.scope else ""
    return Text.assemble((anomaly.kind, style), "  ", (printable(anomaly.run_id + scope), "bold"))


def _anomalies(report: Report, console: Console) -> None:
    found = ((a, run.lines) for run in report.flagged for a in run.anomalies if a.known is None)
    for anomaly, lines in islice(found, _SHOWN):
        told, stored = anomaly.client_status or "nothing", anomaly.persisted_status or "nothing"
        trace = f", trace {anomaly.trace_id}" if anomaly.trace_id else ""
        console.print(_heading(anomaly, "bold red"))
        console.print(printable(f"  told {told}, stored {stored}, route {anomaly.route}{trace}"))
        console.print(printable(f"  {anomaly.summary}"))
        for line in timeline_lines(anomaly, lines):
            console.print(f"  {line}", style="yellow" if line.startswith(">") else "dim")
        console.print()
    if report.known_count:
        console.print("Known issues, which do not fail the audit:", style="bold")
        for anomaly in islice(report.anomalies(known=True), _SHOWN):
            console.print(" ", _heading(anomaly, "yellow"), printable(f" {anomaly.known}"))
        console.print()
    if max(report.anomaly_count, report.known_count) > _SHOWN:
        console.print(f"Only the first {_SHOWN} are shown; --format json has all.\n")


def _totals(report: Report) -> Table:
    table = Table(box=None, pad_edge=False, header_style="bold")
    table.add_column("verdict", no_wrap=True)
    table.add_column("runs", justify="right", no_wrap=True)
    table.add_column("why, and what to do" if report.reasons else "")
    for verdict, style in (("consistent", "green"), ("anomaly", "red"), ("inconclusive", "yellow")):
        count = report.runs[verdict]
        table.add_row(Text(verdict, style if count else ""), f"{count:,}")
    for reason, count in report.reasons.most_common():
        table.add_row(printable(f"  {reason}"), f"{count:,}", printable(report.advice(reason)))
    return table


def _conclusion(report: Report) -> Text:
    coverage = f"Audited {report.audited:,} of {_count(sum(report.runs.values()), 'run')}"
    if report.requests:
        coverage += f"; {report.matched:,} of {_count(report.requests, 'request')} matched"
    found = _count(report.anomaly_count, "anomaly", "anomalies")
    result = {
        0: ("No anomalies.", "bold green"),
        1: (f"{found}.", "bold red"),
        3: ("Nothing could be audited.", "bold yellow"),
    }
    known = f" {_count(report.known_count, 'known issue')}." if report.known_count else ""
    return Text.assemble(f"{coverage}. ", result[report.exit_code], known)


def write_table(report: Report, out: IO[str]) -> None:
    console = Console(file=out, markup=False, emoji=False, highlight=False, soft_wrap=True)
    _anomalies(report, console)
    console.print(_totals(report), soft_wrap=False)
    console.print()
    for remark in report.remarks:
        console.print(printable(remark))
    console.print(_conclusion(report))

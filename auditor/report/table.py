"""A report for a terminal. Text from the traffic is made printable, and is never markup."""

from collections.abc import Iterable
from itertools import chain, islice
from typing import IO

from rich.console import Console
from rich.table import Table
from rich.text import Text

from auditor.model.findings import Anomaly, Suspect
from auditor.report.excerpt import timeline_lines
from auditor.report.summary import Report
from auditor.util.text import printable

_SHOWN = 100


def _count(number: int, one: str, many: str = "") -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def _heading(finding: Anomaly, style: str) -> Text:
    kind = f"suspect {finding.kind}" if isinstance(finding, Suspect) else finding.kind
    scope = f" ({finding.scope})" if finding.scope else ""
    return Text.assemble((kind, style), "  ", (printable(finding.run_id + scope), "bold"))


def _in_full(found: Iterable[tuple[Anomaly, bytes]], style: str, console: Console) -> None:
    new = ((finding, lines) for finding, lines in found if finding.known is None)
    for finding, lines in islice(new, _SHOWN):
        told, stored = finding.client_status or "nothing", finding.persisted_status or "nothing"
        about = f"told {told}, stored {stored}, route {finding.route}"
        about += f", attempt {finding.attempt}" if finding.attempt else ""
        about += f", trace {finding.trace_id}" if finding.trace_id else ""
        console.print(_heading(finding, style))
        console.print(printable(f"  {about}"))
        console.print(printable(f"  {finding.summary}"))
        if isinstance(finding, Suspect):
            console.print(printable(f"  Not proven: {finding.unproven}"))
        for line in timeline_lines(finding, lines):
            console.print(f"  {line}", style="yellow" if line.startswith(">") else "dim")
        console.print()


def _findings(report: Report, console: Console) -> None:
    anomalies = ((each, run.lines) for run in report.flagged for each in run.anomalies)
    _in_full(anomalies, "bold red", console)
    if report.suspect_count:
        runs = report.runs_with_findings()
        suspects = ((each, run.lines) for run in runs for each in run.suspects)
        _in_full(suspects, "bold yellow", console)
    if _known(report):
        console.print("Known issues, which do not fail the audit:", style="bold")
        known = chain(report.anomalies(known=True), report.suspects(known=True))
        for finding in islice(known, _SHOWN):
            console.print(" ", _heading(finding, "yellow"), printable(f" {finding.known}"))
        console.print()
    if max(report.anomaly_count, report.suspect_count, _known(report)) > _SHOWN:
        console.print(f"Only the first {_SHOWN} are shown; --format json has all.\n")


def _known(report: Report) -> int:
    return report.known_count + report.known_suspect_count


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
    text = Text(f"{coverage}. ")
    if report.anomaly_count:
        text.append(f"{_count(report.anomaly_count, 'anomaly', 'anomalies')}.", "bold red")
    elif report.audited:
        text.append("No anomalies.", "" if report.suspect_count else "bold green")
    else:
        text.append("Nothing could be audited.", "bold yellow")
    suspects = _count(report.suspect_count, "suspect")
    if report.suspect_count and report.fail_on == "suspect":
        text.append(f" {suspects}, and --fail-on is suspect.", "bold red")
    elif report.suspect_count:
        text.append(f" {suspects}, not proven.", "bold yellow")
    if _known(report):
        text.append(f" {_count(_known(report), 'known issue')}.")
    return text


def write_table(report: Report, out: IO[str]) -> None:
    console = Console(file=out, markup=False, emoji=False, highlight=False, soft_wrap=True)
    _findings(report, console)
    console.print(_totals(report), soft_wrap=False)
    console.print()
    for remark in report.remarks:
        console.print(printable(remark))
    console.print(_conclusion(report))

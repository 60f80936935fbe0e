"""A report as JSON, JUnit or HTML. The first two are written piece by piece, however long."""

import json
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec

from auditor.ledger.base import StoredRun
from auditor.model.facts import decode_facts
from auditor.model.findings import Anomaly, Suspect
from auditor.report.excerpt import timeline_lines
from auditor.report.summary import Report
from auditor.util.text import printable

#: The most runs whose whole timeline is drawn.
_PAGE_TIMELINES = 200


def _write_array(name: str, anomalies: Iterable[Anomaly], out: IO[str]) -> None:
    out.write(f',\n"{name}": [')
    for index, anomaly in enumerate(anomalies):
        out.write((",\n" if index else "\n") + json.dumps(msgspec.to_builtins(anomaly)))
    out.write("]")


def write_json(report: Report, out: IO[str]) -> None:
    summary = {
        "runs": report.runs,
        "inconclusive": {
            reason: {"runs": count, "advice": report.advice(reason)}
            for reason, count in sorted(report.reasons.items())
        },
        "requests": {"seen": report.requests, "matched": report.matched},
        "dropped": dict(sorted(report.dropped.items())),
        "notes": report.remarks,
    }
    out.write(json.dumps(summary).removesuffix("}"))
    _write_array("anomalies", report.anomalies(), out)
    _write_array("known", report.anomalies(known=True), out)
    _write_array("suspects", report.suspects(), out)
    _write_array("known_suspects", report.suspects(known=True), out)
    out.write("}\n")


def _case(group: str, run: StoredRun, attempt: str = "") -> Element:
    """`printable` leaves only characters that XML allows."""
    run_id, scope = run.key
    name = run_id + (f" ({scope})" if scope else "") + (f", attempt {attempt}" if attempt else "")
    return Element("testcase", classname=f"auditor.{group}", name=printable(name))


def _run_case(report: Report, run: StoredRun) -> Element:
    case = _case("runs", run)
    if run.verdict != "consistent":
        SubElement(case, "skipped", message=printable(f"{run.reason}: {report.advice(run.reason)}"))
    return case


def _finding_case(report: Report, run: StoredRun, finding: Anomaly) -> Element:
    kind: str = finding.kind
    message = finding.summary
    if isinstance(finding, Suspect):
        kind, message = f"suspect.{kind}", f"Suspect, not proven: {message} {finding.unproven}"
    case = _case(kind, run, finding.attempt)
    if report.fails(finding):
        failure = SubElement(case, "failure", type=kind, message=printable(message))
        failure.text = "\n".join(timeline_lines(finding, run.lines))
    else:
        why = message if finding.known is None else f"known issue: {finding.known}"
        SubElement(case, "skipped", message=printable(why))
    return case


def write_junit(report: Report, out: IO[str]) -> None:
    """A case for each anomaly, suspect and run with neither. Auditing nothing is an error."""

    def write(element: Element) -> None:
        out.write(tostring(element).decode("ascii") + "\n")

    errors = int(not report.audited)
    findings = report.anomaly_count + report.known_count
    findings += report.suspect_count + report.known_suspect_count
    skipped = report.runs["inconclusive"] - report.suspected.count + findings - report.failures
    tests = report.runs["consistent"] + report.failures + skipped + errors
    counts = f'tests="{tests}" failures="{report.failures}" errors="{errors}"'
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    out.write(f'<testsuites {counts}>\n<testsuite name="auditor" {counts} skipped="{skipped}">\n')
    for run in report.runs_with_findings():
        for finding in (*run.anomalies, *run.suspects):
            write(_finding_case(report, run, finding))
    for run in report.unflagged:
        write(_run_case(report, run))
    if errors:
        case = Element("testcase", classname="auditor", name="coverage")
        SubElement(case, "error", message="nothing could be audited")
        write(case)
    remarks = Element("system-out")
    remarks.text = "\n".join(map(printable, report.remarks))
    write(remarks)
    out.write("</testsuite>\n</testsuites>\n")


def write_html(report: Report, out: IO[str]) -> None:
    from auditor.report.page import render_report

    notes = report.remarks
    notes += [f"{reason}: {report.advice(reason)}." for reason in sorted(report.reasons)]
    drawn = islice(report.runs_with_findings(), _PAGE_TIMELINES)
    page = render_report(
        runs=report.runs,
        reasons=report.reasons,
        anomalies=chain(report.anomalies(), report.anomalies(known=True)),
        suspects=chain(report.suspects(), report.suspects(known=True)),
        timelines={run.key: decode_facts(run.lines) for run in drawn},
        about=report.about,
        notes=notes,
    )
    out.write(page)


WRITERS: dict[str, Callable[[Report, IO[str]], None]] = {
    "json": write_json,
    "junit": write_junit,
    "html": write_html,
}

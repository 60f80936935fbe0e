"""A report as JSON, JUnit or HTML. The first two are written piece by piece, however long."""

import json
from collections.abc import Callable, Iterable
from itertools import chain, islice
from typing import IO
from xml.etree.ElementTree import Element, SubElement, tostring

import msgspec

from auditor.ledger.base import StoredRun
from auditor.model.facts import decode_facts
from auditor.model.findings import Anomaly
from auditor.replay.report import Report
from auditor.replay.timeline import timeline_lines
from auditor.text import printable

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
    out.write("}\n")


def _case(report: Report, run: StoredRun, anomaly: Anomaly | None) -> Element:
    """`printable` leaves only characters that XML allows."""
    run_id, scope = run.key
    name = printable(f"{run_id} ({scope})" if scope else run_id)
    group = f"auditor.{anomaly.kind if anomaly else 'runs'}"
    case = Element("testcase", classname=group, name=name)
    if anomaly and anomaly.known is None:
        failure = SubElement(case, "failure", type=anomaly.kind, message=printable(anomaly.summary))
        failure.text = "\n".join(timeline_lines(anomaly, run.lines))
    elif anomaly:
        SubElement(case, "skipped", message=printable(f"known issue: {anomaly.known}"))
    elif run.verdict != "consistent":
        SubElement(case, "skipped", message=printable(f"{run.reason}: {report.advice(run.reason)}"))
    return case


def write_junit(report: Report, out: IO[str]) -> None:
    """One case for each anomaly, and for each run without one. Auditing nothing is an error."""

    def write(element: Element) -> None:
        out.write(tostring(element).decode("ascii") + "\n")

    errors = int(not report.audited)
    skipped = report.runs["inconclusive"] + report.known_count
    tests = report.runs["consistent"] + report.anomaly_count + skipped + errors
    counts = f'tests="{tests}" failures="{report.anomaly_count}" errors="{errors}"'
    out.write('<?xml version="1.0" encoding="UTF-8"?>\n')
    out.write(f'<testsuites {counts}>\n<testsuite name="auditor" {counts} skipped="{skipped}">\n')
    for run in report.flagged:
        for anomaly in run.anomalies:
            write(_case(report, run, anomaly))
    for run in report.unflagged:
        write(_case(report, run, None))
    if errors:
        case = Element("testcase", classname="auditor", name="coverage")
        SubElement(case, "error", message="nothing could be audited")
        write(case)
    remarks = Element("system-out")
    remarks.text = "\n".join(map(printable, report.remarks))
    write(remarks)
    out.write("</testsuite>\n</testsuites>\n")


def write_html(report: Report, out: IO[str]) -> None:
    from auditor.admin.page import render_report

    notes = report.remarks
    notes += [f"{reason}: {report.advice(reason)}." for reason in sorted(report.reasons)]
    timelines = {r.key: decode_facts(r.lines) for r in islice(report.flagged, _PAGE_TIMELINES)}
    page = render_report(
        runs=report.runs,
        reasons=report.reasons,
        anomalies=chain(report.anomalies(), report.anomalies(known=True)),
        timelines=timelines,
        about=report.about,
        notes=notes,
    )
    out.write(page)


WRITERS: dict[str, Callable[[Report, IO[str]], None]] = {
    "json": write_json,
    "junit": write_junit,
    "html": write_html,
}

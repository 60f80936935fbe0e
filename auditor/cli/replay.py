"""`auditor replay`: audit exports and HAR files."""

import sqlite3
import sys
import time
from contextlib import closing
from typing import Annotated

from pydantic import BeforeValidator, Field

from auditor.cli.parsing import Positional, comma_separated
from auditor.model.rules import Sees
from auditor.profile import Profile, load_profile
from auditor.replay.har_facts import Readings
from auditor.replay.history import History
from auditor.replay.load import Loader
from auditor.replay.verdicts import verdict_on
from auditor.report.summary import FailOn, Format, Report, write_report
from auditor.service.options import KnownOptions, StoreOptions
from auditor.util.errors import UsageError
from auditor.util.units import Duration, format_duration

_LIMITS = {"settle", "command_deadline", "horizon", "sees"}


class Options(StoreOptions, KnownOptions):
    """Audit exports and HAR files, as one history. It contacts nothing but a --store given to it.

    Exits with 0 when clean, 1 on anomalies (see --fail-on), 2 on bad input, and 3 when nothing
    could be audited.
    """

    files: Annotated[list[str], BeforeValidator(comma_separated), Positional("FILE")] = Field(
        description="exports and HAR files, gzipped or not; - is standard input"
    )
    profile: str | None = Field(
        None, description="a built-in profile's name, or a YAML file (default: an export's own)"
    )
    assume_settled: bool = Field(
        False, description="take each run's last reading as still true after the recording ends"
    )
    format: Format = Field("table", description="how to write the report")
    fail_on: FailOn = Field("anomaly", description="fail on anomalies only, or on suspects too")
    settle: Duration | None = Field(
        None, description="how long store and wire may differ (default: an export's own, or 5s)"
    )
    command_deadline: Duration | None = Field(
        None,
        description="how long a cancel, a trailing store or a slow poller may take "
        "(default: an export's own, or 60s)",
    )
    horizon: Duration | None = Field(
        None, description="how long a check is pursued (default: an export's own, or 10m)"
    )
    sees: Sees | None = Field(
        None,
        description="whether all clients were recorded (default: an export's own, or auto)",
    )
    max_reads: float = Field(200, gt=0, allow_inf_nan=False, description="store reads a second")


def _read_store(
    options: Options, profile: Profile, history: History, readings: Readings
) -> list[str]:
    import asyncio

    from auditor.replay.present import read_present
    from auditor.store import open_source

    assert options.store
    source = open_source(
        options.store,
        profile.store,
        headers=options.store_headers.get_secret_value() if options.store_headers else None,
        headers_file=options.store_headers_file,
        timeout=options.store_timeout,
        ca_file=options.ca_file,
    )
    return asyncio.run(read_present(history, source, readings, options.max_reads))


def _audit(options: Options, history: History, report: Report) -> None:
    limits = options.model_dump(include=_LIMITS, exclude_none=True)
    loader = Loader(
        history, report, load_profile(options.profile) if options.profile else None, limits
    )
    files = list(dict.fromkeys(options.files))
    for path in files:
        loader.load(path, progress=sys.stderr.isatty())
    latest = max(loader.recordings, key=lambda recording: recording.end)
    readings = loader.recorder.readings if loader.recorder else Readings(latest.profile)
    report.about = {
        "profile": latest.profile.name,
        "input": ", ".join(files),
        "settle": format_duration(latest.limits.settle),
    }
    if options.store:
        report.notes += _read_store(options, latest.profile, history, readings)
    for key, found in history.runs():
        judged = verdict_on(
            key,
            found,
            readings=readings,
            ruling=history.ruling(key),
            present=history.present(key) if options.store else None,
            settled=options.assume_settled,
        )
        report.add(judged)


def run(options: Options) -> int:
    known = None
    if options.known_issues:
        from auditor.signals.known import KnownIssues

        known = KnownIssues(options.known_issues)
    report = Report(replayed=True, known=known, now=time.time(), fail_on=options.fail_on)
    try:
        with closing(History()) as history:
            _audit(options, history, report)
    except (sqlite3.OperationalError, OSError) as error:
        raise UsageError(f"cannot write to the temporary folder (see TMPDIR): {error}") from None
    write_report(report, options.format, sys.stdout)
    return report.exit_code

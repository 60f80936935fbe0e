"""What all commands share: help, choices, and output that cannot be written."""

import os
import subprocess

import pytest

from auditor.cli import COMMANDS, replay
from auditor.cli.parsing import parse
from tests.docs.pages import blocks
from tests.support.processes import AUDITOR


def test_a_choice_may_be_in_any_case(monkeypatch):
    monkeypatch.setenv("AUDITOR_FORMAT", "JUnit")
    assert parse(replay.Options, "replay", ["File"]).format == "junit"
    options = parse(replay.Options, "replay", ["File", "--format", "JSON"])
    assert (options.format, options.files) == ("json", ["File"])


@pytest.mark.parametrize("command", COMMANDS)
def test_help_opens_with_what_is_required(command):
    shown = subprocess.check_output([*AUDITOR, command, "--help"], text=True)
    usage, blank, *_ = shown.splitlines()
    assert usage.startswith(f"usage: auditor {command} ") and not blank
    assert ("--upstream" in usage) == (command in ("proxy", "check", "doctor"))


@pytest.mark.parametrize(
    ("line", "code", "error"),
    [
        ("profile list >&-", 0, ""),
        ("replay - <&-", 2, "auditor: standard input is empty\n"),
        ("nonsense 2>&-", 2, ""),
    ],
)
def test_a_closed_standard_stream_is_an_empty_one(line, code, error):
    command = ["sh", "-c", f'"$@" {line}', "sh", *AUDITOR]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (code, "", error)


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("format", ["table", "json", "junit", "html"])
def test_a_full_disk_is_not_taken_for_an_anomaly(format):
    (export,) = blocks("replay.md", "json")
    with open("/dev/full", "w") as full:
        command = [*AUDITOR, "replay", "-", "--format", format]
        done = subprocess.run(command, input=export, stdout=full, stderr=subprocess.PIPE, text=True)
    (line,) = done.stderr.splitlines()
    assert done.returncode == 2 and "No space left" in line

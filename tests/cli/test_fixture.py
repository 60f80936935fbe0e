"""The pytest fixture, in a user's own test suite."""

import os
import subprocess
import sys
from xml.etree import ElementTree

import pytest

from tests.support.processes import engine

SUITE = """
import json, os, threading, urllib.request

ENGINE = os.environ["ENGINE"]

def execute(url, **start):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    opener.open(url + "/runs/execute", json.dumps(start).encode()).close()

def test_honest(auditor):
    proxy = auditor(ENGINE, "reference")
    assert os.environ["AUDITOR_URL"] == proxy.url
    execute(proxy.url)

def test_lie(auditor):
    execute(auditor(ENGINE, "reference", settle="500ms").url, faults=["wrong_outcome"])

def test_expected_lie(auditor):
    proxy = auditor(ENGINE, "reference", settle="500ms")
    execute(proxy.url, faults=["wrong_outcome"])
    assert [anomaly.kind for anomaly in proxy.report().anomalies()] == ["wrong_outcome"]

def test_suspect(auditor, **options):
    proxy = auditor(ENGINE, "reference", settle="500ms", sees="part", **options)
    execute(proxy.url, faults=["stale_final"], delay=0.05)

def test_strict(auditor):
    test_suspect(auditor, fail_on="suspect")

def test_bypassed(auditor):
    auditor(ENGINE, "reference")
    execute(ENGINE)

def test_own_failure(auditor):
    auditor(ENGINE, "reference")
    assert 1 == 2

def test_bad_profile(auditor):
    auditor(ENGINE, "no-such-profile")

def test_bad_option(auditor):
    auditor(ENGINE, "reference", setle="1s")

def test_nothing_is_left():
    assert "AUDITOR_URL" not in os.environ
    assert "auditor" not in [thread.name for thread in threading.enumerate()]
"""
UNUSED = """
import sys

def test_unused():
    loaded = {name for name in sys.modules if name.startswith(("auditor", "aiohttp", "pydantic"))}
    assert loaded == {"auditor", "auditor.pytest_plugin"}
"""


def failures(folder, suite, **env):
    """Each test's failure message, or None."""
    (folder / "test_suite.py").write_text(suite)
    command = [sys.executable, "-m", "pytest", "--junitxml=junit.xml"]
    subprocess.run(command, cwd=folder, env=os.environ | env, capture_output=True, timeout=200)
    report = ElementTree.parse(folder / "junit.xml")
    assert report.find(".//error") is None
    return {case.get("name"): case.findtext("failure") for case in report.iter("testcase")}


@pytest.mark.slow
def test_the_fixture_judges_each_test(tmp_path):
    with engine(tmp_path, fault=["wrong_outcome=0", "stale_final=0"]) as url:
        failed = failures(tmp_path, SUITE, ENGINE=url)
    for name, words in {
        "test_lie": "wrong_outcome",
        "test_strict": "suspect stale_final",
        "test_bypassed": "Nothing could be audited",
        "test_own_failure": "assert 1 == 2",
        "test_bad_profile": "no-such-profile",
        "test_bad_option": "no option 'setle'",
    }.items():
        assert words in failed.pop(name)
    passed = ["test_honest", "test_expected_lie", "test_suspect", "test_nothing_is_left"]
    assert failed == dict.fromkeys(passed)


def test_unused_it_imports_nothing(tmp_path):
    assert failures(tmp_path, UNUSED) == {"test_unused": None}

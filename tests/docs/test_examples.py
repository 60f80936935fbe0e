"""The examples that can run on the reference engine do what their pages say."""

import json
import re

import pytest

from tests.docs.pages import blocks
from tests.support.processes import engine, eventually, fetch

FIXTURES = """
import pytest
from urllib.request import urlopen

class Client:
    def __init__(self, url):
        self.url = url

    def submit_expense(self, amount):
        urlopen(self.url + "/runs/execute", b'{{"workflow": "approval"}}').read()

@pytest.fixture
def engine_url():
    return {url!r}

"""


@pytest.mark.slow
def test_a_lie_is_followed_from_the_proxy_to_the_api_and_an_export(shell):
    start_engine, start_proxy, call = blocks("reference-engine.md", "sh")[0].splitlines()
    shell.run(f"{start_engine} &")
    eventually(lambda: fetch(shell.local("http://127.0.0.1:8000/healthz"))[0] == 200)
    shell.run(f"AUDITOR_SETTLE=1s {start_proxy} &")
    eventually(lambda: fetch(shell.local("http://127.0.0.1:9464/readyz"))[0] == 200)
    assert '"completed"' in shell.run(call)

    list_anomalies, list_suspects, post_claim = blocks("api.md", "sh")
    eventually(lambda: '"suspended"' in shell.run(list_anomalies))
    assert re.search(r'"suspects": ?\[\]', shell.run(list_suspects))
    assert re.search(r'"accepted": ?1', shell.run(post_claim))

    export = blocks("replay.md", "sh")[0].split("\n\n")[0]
    assert "told completed, stored suspended, route execute" in shell.run(export, code=1)


@pytest.mark.slow
def test_check_fails_on_a_lie(shell):
    (script,) = blocks("check.md", "sh")
    assert "1 anomaly" in shell.run(script, code=1)


@pytest.mark.slow
def test_doctor_prints_what_its_page_shows(shell):
    command, shown = blocks("doctor.md", "console")[0].removeprefix("$ ").split("\n", 1)
    with engine(shell.home, listen=shell.local("127.0.0.1:8000")) as url:
        fetch(f"{url}/runs/execute", {"run_id": "r-17"})
        assert shell.run(command) == shell.local(shown)


@pytest.mark.slow
def test_the_pytest_fixture(shell):
    test, own_verdict = blocks("check.md", "python")
    (shell.home / "profile.yaml").write_text("extends: reference\n")
    with engine(shell.home, fault="wrong_outcome") as url:
        expecting = test.replace("test_approval", "test_expecting") + f"    {own_verdict}"
        (shell.home / "test_it.py").write_text(FIXTURES.format(url=url) + test + expecting)
        printed = shell.run("pytest -q", code=1)
    assert "FAILED test_it.py::test_approval" in printed
    assert "1 failed, 1 passed" in printed


def test_the_known_issue_sets_a_lie_apart(shell):
    (rules,) = blocks("known-issues.md", "yaml")
    (shell.home / "known.yaml").write_text(re.sub(r"expiry: \d{4}", "expiry: 2999", rules))
    (export,) = blocks("replay.md", "json")
    (shell.home / "facts.jsonl").write_text(export.replace('"failed"', '"suspended"'))
    report = json.loads(
        shell.run("auditor replay facts.jsonl --known-issues known.yaml --format json")
    )
    assert (len(report["known"]), report["anomalies"]) == (1, [])

import os
import re
import socket
import subprocess

import pytest

from tests.support.processes import AUDITOR, auditor, engine, fetch, flags, free_port

CREDENTIAL = {"AUDITOR_STORE_HEADERS": "Authorization: Bearer hunter2"}
PROFILE = """
store:
  http: GET /store/runs/{{run_id}}{query}
  status: record.{field}
routes:
  poll: {{request: "GET /{{thread}}/{{run_id}}", role: snapshot, status: body.status}}
"""


@pytest.fixture(scope="module")
def upstream(tmp_path_factory):
    with engine(tmp_path_factory.mktemp("engine"), token="hunter2") as url:
        headers = {"Authorization": "Bearer hunter2"}
        assert fetch(f"{url}/runs/execute", {"run_id": "real"}, headers=headers)[0] == 200
        yield url


@pytest.fixture
def doctor(upstream, tmp_path):
    def run(env=CREDENTIAL, **options):
        """The result, with `findings`: each subject's level and all that was said of it."""
        ports = {"listen": "127.0.0.1:0", "admin": "127.0.0.1:0"}
        options = {"upstream": upstream, "profile": "reference"} | ports | options
        env = os.environ | {"XDG_STATE_HOME": str(tmp_path / "state")} | env
        command = [*AUDITOR, "doctor", *flags(**options)]
        result = subprocess.run(command, capture_output=True, text=True, env=env, timeout=60)
        assert "Traceback" not in result.stderr and "hunter2" not in result.stdout + result.stderr
        found = re.findall(r"^(\w+) +(\w+) +(.*(?:\n .*)?)", result.stdout, re.MULTILINE)
        assert all(level == "ok" or "\n" in text for level, _, text in found), "it says no mend"
        result.findings = {subject: f"{level} {text}" for level, subject, text in found}
        return result

    return run


def assert_finds(result, code, **patterns):
    assert result.returncode == code, result
    for subject, pattern in patterns.items():
        assert re.match(pattern, result.findings[subject], re.DOTALL), result.stdout


def profile(folder, field="status", query=""):
    (folder / "own.yaml").write_text(PROFILE.format(field=field, query=query))
    return folder / "own.yaml"


def test_a_sound_set_up_passes_and_nothing_is_created(doctor, tmp_path):
    result = doctor(run_id="real")
    assert_finds(result, 0, profile="ok", upstream="ok", store="ok.*completed", ledger="ok")
    assert not list(tmp_path.iterdir())


def test_a_profile_that_rules_out_no_retry_is_a_warning(doctor, tmp_path):
    assert_finds(doctor(profile=profile(tmp_path)), 0, profile="warn.*`store.attempt`.*suspects")


def test_every_fault_is_told_in_one_go(doctor, tmp_path):
    (notes := tmp_path / "notes.txt").write_text("not a ledger: [")
    nowhere = f"http://user:hunter2@127.0.0.1:{free_port()}"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = doctor(
            {"AUDITOR_WEBHOOK_SECRET": "!"},
            webhook=nowhere,
            upstream=nowhere,
            ledger=f"sqlite:///{notes}",
            known_issues=notes,
            listen=f"127.0.0.1:{taken.getsockname()[1]}",
            admin="0.0.0.0:0",
        )
    assert_finds(
        result,
        1,
        upstream="FAIL.*refused.*--upstream",
        store="FAIL.*--store",
        ledger="FAIL.*--ledger",
        listen="warn.*in use",
        admin="warn.*AUDITOR_READ_TOKEN",
        known="FAIL",
        webhook="FAIL",
    )
    assert notes.read_text() == "not a ledger: ["


def test_known_issues_that_can_match_nothing(doctor, tmp_path):
    rule = "- {{kind: wrong_outcome, reason: reported, route: {}, expiry: {}-01-01}}\n".format
    rules = [rule("Execute", 2999), rule("claims", 2999), rule("exec", 2999), rule("poll", 2001)]
    (tmp_path / "known.yaml").write_text("".join(rules))
    result = doctor(known_issues=tmp_path / "known.yaml")
    assert_finds(result, 0, known="warn.*yaml: rule 3 .*'exec'.*; rule 4 has expired.*execute")


@pytest.mark.slow
def test_the_store_and_its_credential(doctor, upstream):
    assert_finds(doctor(), 0, store="warn.*--run-id")
    assert_finds(doctor(run_id="imagined"), 1, store="FAIL.*no such run")
    wrong = {"AUDITOR_STORE_HEADERS": "Authorization: Bearer not-hunter2"}
    assert_finds(doctor(wrong), 1, store="FAIL.*401.*AUDITOR_STORE_HEADERS")
    assert_finds(doctor(store="/no/such/folder"), 1, store="FAIL.*must be an http")


@pytest.mark.slow
def test_the_profile_against_a_real_record(doctor, tmp_path):
    assert_finds(doctor(profile="refrence"), 1, profile="FAIL.*reference", upstream="ok")
    wrong_field = profile(tmp_path, field="state")
    assert_finds(doctor(profile=wrong_field, run_id="real"), 1, store="FAIL.*store.status")
    unmapped = profile(tmp_path, field="run_id")
    assert_finds(doctor(profile=unmapped, run_id="real"), 1, store="FAIL.*'real'.*statuses")

    scoped = profile(tmp_path, query="?thread={thread}")
    unnamed = doctor(profile=scoped, run_id="real")
    assert (unnamed.returncode, "--key thread=VALUE" in unnamed.stderr) == (2, True)
    assert_finds(doctor(profile=scoped, run_id="real", key="thread=t"), 0, store="ok")


@pytest.mark.slow
def test_ledgers(doctor, upstream, tmp_path):
    down = f"redis://:hunter2@127.0.0.1:{free_port()}"
    assert_finds(doctor(ledger=down), 1, ledger="FAIL")
    with auditor(tmp_path, upstream) as proxy:
        assert_finds(doctor(ledger=proxy.ledger), 0, ledger="ok.*is there")
    before = (tmp_path / "ledger.db").read_bytes()
    other = doctor(ledger=proxy.ledger, profile=profile(tmp_path), service="reference")
    assert_finds(other, 0, ledger="warn.*--service")
    assert (tmp_path / "ledger.db").read_bytes() == before

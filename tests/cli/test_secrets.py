"""No password in a location reaches the terminal, the log, the page or the metrics."""

import os
import subprocess

import pytest

from tests.support.processes import AUDITOR, auditor, eventually, fetch, flags, free_port

PROFILE = "extends: reference\nstore:\n  sql: SELECT status FROM runs WHERE id = {run_id}\n"
QUERY = "password=p@hunter2"


@pytest.fixture
def profile(tmp_path):
    (tmp_path / "p.yaml").write_text(PROFILE)
    return tmp_path / "p.yaml"


@pytest.mark.parametrize("form", ["host=127.0.0.1 password=hunter2", "u:hunter2@127.0.0.1/db"])
def test_doctor_hides_a_connection_string(profile, form):
    ports = dict.fromkeys(["listen", "admin"], "127.0.0.1:0")
    upstream = f"http://u:hunter2@127.0.0.1:{free_port()}/?{QUERY}"
    options = flags(upstream=upstream, profile=profile, store=form, ledger=form, **ports)
    done = subprocess.run(
        [*AUDITOR, "doctor", *options], capture_output=True, text=True, timeout=60
    )
    assert done.stdout.count("FAIL") == 3
    assert "hunter2" not in done.stdout + done.stderr


def test_a_running_auditor_hides_a_password_in_a_query(tmp_path, profile):
    place = f"127.0.0.1:{free_port()}"
    store = f"postgresql://u@{place}/db?{QUERY}"
    env = {"XDG_STATE_HOME": os.fspath(tmp_path)}
    with auditor(tmp_path, profile=profile, store=store, ledger=None, env=env) as worker:
        claim = {"run_id": "r", "status": "completed", "source": "test"}
        assert fetch(f"{worker.admin}/api/claims", claim)[0] == 202
        eventually(lambda: "unreadable" in str(worker.run("r")), what="a read of the store")
        page, metrics = fetch(f"{worker.admin}/")[1], fetch(f"{worker.admin}/metrics")[1]
    assert place in page
    assert "hunter2" not in page + metrics + worker.log.read_text()

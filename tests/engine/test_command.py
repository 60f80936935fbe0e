"""`auditor engine` as a command."""

import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from auditor.cli.engine import Options
from auditor.cli.parsing import parse
from auditor.util.errors import UsageError
from tests.support.processes import AUDITOR, eventually, fetch, running


def test_faults_come_from_flags_or_a_variable(monkeypatch):
    expected = [("stale_read", 1), ("wrong_outcome", 0.01)]
    flags = ["--fault", "stale_read", "--fault", "wrong_outcome=0.01"]
    assert parse(Options, "engine", flags).fault == expected
    monkeypatch.setenv("AUDITOR_FAULT", "STALE_READ, wrong_outcome = 0.01")
    assert parse(Options, "engine", []).fault == expected


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("stale", "no fault 'stale'; choose from wrong_outcome"),
        *((f"stale_read={rate}", "from 0 to 1") for rate in ("2", "-1", "nan", "often", "")),
    ],
)
def test_a_bad_fault_is_named(fault, message):
    with pytest.raises(UsageError, match=f"^--fault: .*{message}"):
        parse(Options, "engine", ["--fault", fault])


def test_a_busy_port_exits_2_with_one_line():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        address = f"127.0.0.1:{busy.getsockname()[1]}"
        done = subprocess.run([*AUDITOR, "engine", "--listen", address], capture_output=True)
    assert done.returncode == 2
    [line] = done.stderr.decode().splitlines()
    assert f"cannot listen on {address}" in line


def test_sigterm_lets_a_call_finish(tmp_path):
    log = tmp_path / "log"
    command = [*AUDITOR, "engine", "--listen", "127.0.0.1:0"]
    with running(command, log) as process, ThreadPoolExecutor() as pool:
        [url] = eventually(lambda: [w for w in log.read_text().split() if w.startswith("http")])
        call = pool.submit(fetch, f"{url}/runs/execute", {"run_id": "r", "delay": 0.3})
        eventually(lambda: fetch(f"{url}/runs/r")[0] == 200)
        process.terminate()
        assert call.result() == (200, {"run_id": "r", "status": "completed"})
        assert process.wait(30) == 0

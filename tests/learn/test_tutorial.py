"""The tutorial's commands work as written, and print what it shows."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.rig import _mitmdump
from tests.support.processes import ROOT, free_port, program

PAGE = (ROOT / "docs" / "tutorial.md").read_text()


def blocks(language):
    return "".join(re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL))


@pytest.mark.slow
def test_the_tutorial(tmp_path):
    ports = {port: str(free_port()) for port in ("8000", "8001", "8080", "9464")}
    script = re.sub("|".join(ports), lambda match: ports[match[0]], blocks("sh"))
    folders = [Path(sys.executable).parent, _mitmdump().parent, Path(program("curl")).parent]
    env = {
        "PATH": os.pathsep.join([*map(str, folders), os.defpath]),
        "HOME": str(tmp_path),
        # Doctor tries the default addresses, which may be in use here.
        "AUDITOR_LISTEN": "127.0.0.1:0",
        "AUDITOR_ADMIN": "127.0.0.1:0",
    }
    with (tmp_path / "output").open("w+") as output:
        shell = subprocess.Popen(
            ["bash", "-ec", script],
            cwd=tmp_path,
            env=env,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        try:
            code = shell.wait(240)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)
        output.seek(0)
        printed = output.read()
    assert code == 0, printed
    assert "No anomalies." in printed
    for line in blocks("text").splitlines():
        assert re.search(re.escape(line).replace("RUN", r"\S+"), printed), (line, printed)

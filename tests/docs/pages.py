"""The README and the pages under docs/, and a shell that runs their commands."""

import os
import re
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from tests.support.processes import ROOT, free_port, program

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}

_FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)

# The pages rely on default addresses, which may be in use here.
_AUDITOR = """#!/bin/sh
case $1 in
  engine) export AUDITOR_LISTEN=127.0.0.1:8000 ;;
  proxy | worker | doctor) export AUDITOR_LISTEN=127.0.0.1:8080 AUDITOR_ADMIN=127.0.0.1:9464 ;;
esac
"""


def blocks(page, *languages):
    found = _FENCED.findall(PAGES[page].read_text())
    return [code for language, code in found if language in languages]


def prose(page):
    return _FENCED.sub("", PAGES[page].read_text())


class Shell:
    """A user's shell in an empty home, with a free port for each one that the pages name."""

    def __init__(self, home):
        self.home = home
        self._ports = {port: str(free_port()) for port in ("8000", "8001", "8080", "9464")}
        self._started = []
        self.path = [home, Path(sys.executable).parent, Path(program("curl")).parent]
        command = home / "auditor"
        command.write_text(f'{self.local(_AUDITOR)}exec "{sys.executable}" -m auditor "$@"\n')
        command.chmod(0o755)

    def local(self, text):
        return re.sub(rf"\b({'|'.join(self._ports)})\b", lambda port: self._ports[port[0]], text)

    def run(self, script, code=0):
        """What a script printed. Whatever it leaves in the background lives until `close`."""
        log = self.home / f"output-{len(self._started)}"
        path = os.pathsep.join([*map(str, self.path), os.defpath])
        with log.open("w") as output:
            shell = subprocess.Popen(
                ["bash", "-ec", self.local(script)],
                cwd=self.home,
                env={"PATH": path, "HOME": str(self.home)},
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        self._started.append(shell)
        assert shell.wait(240) == code, log.read_text()
        return log.read_text()

    def close(self):
        for shell in self._started:
            with suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGKILL)

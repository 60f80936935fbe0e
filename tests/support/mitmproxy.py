"""mitmproxy, whose pinned dependencies clash with the auditor's, in an environment of its own."""

import subprocess
import sys

from tests.support.processes import ROOT

REQUIREMENT = "mitmproxy==11.0.2"  # The last that runs on Python 3.11.


def mitmdump():
    home = ROOT / ".cache" / "bench" / "mitmproxy"
    if not (home / "bin" / "mitmdump").exists():
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin" / "pip", "install", "--quiet", REQUIREMENT], check=True)
    return home / "bin" / "mitmdump"

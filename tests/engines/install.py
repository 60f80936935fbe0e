"""Installs the real engines under .cache/engines, each on first use.

`python -m tests.engines.install [NAME...]` does it ahead of time.
"""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from tests.support.processes import ROOT, missing, program

APPS = Path(__file__).parent / "apps"
CACHE = ROOT / ".cache" / "engines"
NO_TELEMETRY = {"DO_NOT_TRACK": "1", "NPM_CONFIG_UPDATE_NOTIFIER": "false"}


@dataclass(frozen=True)
class Build:
    app: str
    #: The app's file that pins the engine's version.
    manifest: str
    #: Whether the app is compiled, and so must be installed again when its sources change.
    compiled: bool = False


BUILDS = {
    "voltagent-2.1.16": Build("voltagent", "package-2.1.16.json"),
    "voltagent-2.1.20": Build("voltagent", "package-2.1.20.json"),
    "conductor": Build("conductor", "package.json"),
    "a2a-0.3.26": Build("a2a", "requirements-0.3.26.txt"),
    "a2a-1.4.1": Build("a2a", "requirements-1.4.1.txt"),
    "langgraph": Build("langgraph", "requirements.txt"),
    "relayflows": Build("relayflows", "package.json"),
    "temporal": Build("temporal", "requirements.txt"),
    "prefect": Build("prefect", "requirements.txt"),
    "vercel-workflow-beta.53": Build("vercel-workflow", "package-beta.53.json", compiled=True),
    "vercel-workflow-5.1.0": Build("vercel-workflow", "package-5.1.0.json", compiled=True),
}


@contextmanager
def _locked(name):
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / f"{name}.lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield CACHE / name


def _run(command, folder, env):
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    if done.returncode:
        missing(f"{' '.join(map(str, command))} failed: {(done.stdout + done.stderr)[-1000:]}")


def _from_conda_forge(name, package):
    """The folder that holds the program."""
    with _locked(f"{name}-program") as prefix:
        if not (prefix / "bin" / name).exists():
            create = [program("micromamba"), "create", "--yes", "--quiet", "--prefix", prefix]
            _run([*create, "-c", "conda-forge", package], CACHE, os.environ)
        return prefix / "bin"


@cache
def node_folder():
    node = shutil.which("node")
    if node and subprocess.check_output([node, "--version"]).startswith(b"v22."):
        return Path(node).parent
    return _from_conda_forge("node", "nodejs=22")


@cache
def temporal_folder():
    temporal = shutil.which("temporal")
    return Path(temporal).parent if temporal else _from_conda_forge("temporal", "temporalio-cli")


@dataclass(frozen=True)
class Installed:
    """A copy of an app, beside its dependencies."""

    folder: Path
    #: The app's own `node` or `python` comes first on the PATH.
    env: dict[str, str]


def _environment(build, folder):
    first = [node_folder()] if build.manifest.endswith(".json") else [folder / "venv" / "bin"]
    if build.app == "temporal":
        first.append(temporal_folder())
    path = os.pathsep.join(map(str, [*first, os.environ["PATH"]]))
    return os.environ | NO_TELEMETRY | {"PATH": path}


def _install_dependencies(build, folder, env):
    if build.manifest.endswith(".json"):
        shutil.copy(APPS / build.app / build.manifest, folder / "package.json")
        quietly = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund"]
        _run(["npm", "install", *quietly], folder, env)
    else:
        _run([sys.executable, "-m", "venv", "--clear", "venv"], folder, env)
        _run(["venv/bin/pip", "install", "--quiet", "-r", build.manifest], folder, env)
    if build.compiled:
        _run(["npm", "run", "build"], folder, env)


@cache
def installed(name):
    build = BUILDS[name]
    app = APPS / build.app
    inputs = sorted(app.rglob("*.*")) if build.compiled else [app / build.manifest]
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in inputs)).hexdigest()
    with _locked(name) as folder:
        shutil.copytree(app, folder, dirs_exist_ok=True)
        env = _environment(build, folder)
        stamp = folder / ".installed"
        if not stamp.exists() or stamp.read_text() != digest:
            _install_dependencies(build, folder, env)
            stamp.write_text(digest)
    return Installed(folder, env)


if __name__ == "__main__":
    for name in sys.argv[1:] or BUILDS:
        print(name, "is in", installed(name).folder, flush=True)

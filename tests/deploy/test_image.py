"""The Dockerfile's steps and entry point, run without Docker in a folder, and not as root."""

import json
import os
import pwd
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from tests.support.processes import ROOT, engine, eventually, fetch, flags, free_port, running

pytestmark = pytest.mark.deploy


def unprivileged():
    if os.getuid():
        return {}
    nobody = pwd.getpwnam("nobody")
    return {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}


class Image:
    """Both stages share one folder, since a virtual environment cannot be moved."""

    def __init__(self, root):
        self.root, self.workdir, self.kept = root, root, []
        self.variables = os.environ | {"HOME": "/nonexistent"}
        self.settings = {}

    def build(self):
        self._own(self.root)
        for line in (ROOT / "Dockerfile").read_text().splitlines():
            if line and not line.startswith("#"):
                instruction, _, rest = line.partition(" ")
                rest = re.sub(r"(?<![\w}/])/(?=src|opt|state|var)", f"{self.root}/", rest)
                self._step(
                    instruction, re.sub(r"\$\{(\w+)\}", lambda m: self.variables[m[1]], rest)
                )
        for path in self.root.iterdir():
            if not any(kept.is_relative_to(path) for kept in self.kept):
                shutil.rmtree(path)
        subprocess.run(["chmod", "-R", "a-w", self.root], check=True)
        subprocess.run(["chmod", "u+w", self.settings["VOLUME"]], check=True)

    def _step(self, instruction, rest):
        match instruction, rest.split():
            case "ARG" | "ENV", pairs:
                self.variables |= dict(pair.split("=", 1) for pair in pairs)
            case "WORKDIR", [path]:
                self.workdir = Path(path)
                self.workdir.mkdir()
                self._own(path)
            case "COPY", ["--from=build", *_, source, target]:
                self.kept.append(Path(target))
                if source != target:
                    self._own(shutil.copytree(source, target))
            case "COPY", [*sources, target]:
                for source in sources:
                    assert f"!{source}" in (ROOT / ".dockerignore").read_text().split()
                    copy = shutil.copytree if (ROOT / source).is_dir() else shutil.copy
                    self._own(copy(ROOT / source, self.workdir / target))
            case "RUN", _:
                options = {"cwd": self.workdir, "env": self.variables, **unprivileged()}
                subprocess.run(rest, shell=True, check=True, **options)
            case _:
                self.settings[instruction] = rest

    def _own(self, path):
        if user := unprivileged():
            subprocess.run(["chown", "-R", str(user["user"]), path], check=True)


@pytest.fixture
def image():
    # Not tmp_path, which another user cannot enter.
    with tempfile.TemporaryDirectory() as folder:
        image = Image(Path(folder))
        image.build()
        yield image


def test_the_image_catches_a_lie_with_only_its_volume_writable(image, tmp_path):
    assert re.fullmatch(r"[1-9]\d*:[1-9]\d*", image.settings["USER"])
    listen, admin = (f"127.0.0.1:{free_port()}" for _ in range(2))
    with engine(tmp_path, fault="wrong_outcome") as upstream:
        options = flags(
            upstream=upstream, profile="reference", listen=listen, admin=admin, settle="500ms"
        )
        command = [*json.loads(image.settings["ENTRYPOINT"]), "proxy", *options]
        log = tmp_path / "auditor.log"
        with running(command, log, cwd="/", env=image.variables, **unprivileged()) as process:
            eventually(lambda: fetch(f"http://{listen}/runs/execute", {}))
            [anomaly] = eventually(lambda: fetch(f"http://{admin}/api/anomalies")[1]["anomalies"])
            assert anomaly["kind"] == "wrong_outcome"
            assert anomaly["run_id"] in fetch(f"http://{admin}/")[1]
    assert process.returncode == 0, log.read_text()
    assert (Path(image.settings["VOLUME"]) / "ledger.db").exists()

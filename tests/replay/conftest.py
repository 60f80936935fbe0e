import json
import sys
from dataclasses import dataclass
from itertools import count

import pytest

from auditor.cli import main


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    @property
    def kinds(self):
        return sorted((a["run_id"], a["kind"]) for a in self.json["anomalies"])

    @property
    def reasons(self):
        return {reason: about["runs"] for reason, about in self.json["inconclusive"].items()}


@pytest.fixture
def file(tmp_path):
    numbers = count()

    def write(content, name=None):
        path = tmp_path / (name or f"input-{next(numbers)}")
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def replay(capsys, monkeypatch):
    """The command, in this process. The format is JSON unless another is given."""

    def run(*arguments):
        monkeypatch.setattr(
            sys, "argv", ["auditor", "replay", "--format=json", *map(str, arguments)]
        )
        return Result(main(), *capsys.readouterr())

    return run


@pytest.fixture
def replay_har(replay, file):
    from tests.replay.hars import har

    def run(*entries, settled=True, flags=()):
        assume = ["--assume-settled"] if settled else []
        return replay(file(har(*entries)), "--profile", "reference", *assume, *flags)

    return run

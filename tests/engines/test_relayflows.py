"""The real Relayflows library, which posts claims to `auditor worker` with the documented hook."""

import json
import re
from contextlib import contextmanager

import pytest

from tests.engines.install import installed
from tests.engines.live import assert_quiet, audited, caught, drive
from tests.support.processes import ROOT

pytestmark = pytest.mark.engines

HONEST = (
    "completes",
    "fails",
    "cancelled",
    "fails-then-resume",
    "continue-past-failure",
    "needs-human",
)


@contextmanager
def after(folder, *scenarios):
    """The worker, and the run that each scenario returned."""
    hook = folder / "audit.mjs"
    hook.write_text(re.search(r"```js\n(.*?)```", (ROOT / "docs/engines.md").read_text(), re.S)[1])
    # The engine writes through a link, which a scenario can break.
    store = folder / "store.jsonl"
    store.touch()
    (folder / ".agent-relay").mkdir()
    (folder / ".agent-relay/workflow-runs.jsonl").symlink_to(store)
    with audited(folder, None, "relayflows", store=store) as worker:
        calls = [f"{scenario} {folder} {hook}" for scenario in scenarios]
        app = installed("relayflows")
        lines = drive(app, ["node", "run.mjs"], *calls, AUDITOR_ADMIN_URL=worker.admin)
        yield worker, [json.loads(line) for line in lines]


def test_honest_runs_are_quiet(tmp_path):
    with after(tmp_path, *HONEST) as (worker, runs):
        assert_quiet(worker, confirmed=len(runs))
        for run in runs:
            facts = worker.settled(run["id"])["timeline"]
            for kind in ("claim", "reading"):
                assert run["status"] in [fact["native"] for fact in facts if fact["fact"] == kind]


def test_a_run_that_loses_its_store_is_still_announced_as_completed(tmp_path):
    with after(tmp_path, "loses-its-store") as (worker, _):
        assert caught(worker) == [("not_persisted", "completed", "running")]

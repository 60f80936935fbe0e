"""The wall clock steps by an hour, for one process only."""

import time
import urllib.request
from email.utils import parsedate_to_datetime
from pathlib import Path

import pytest

from tests.faults.rig import finished, replicas, urls
from tests.faults.traffic import flowing
from tests.support.processes import missing

pytestmark = pytest.mark.faults


class WallClock:
    """libfaketime, told its offset through a file. As in a real step, monotonic time runs on."""

    def __init__(self, file):
        library = next(Path("/usr/lib").glob("**/faketime/libfaketimeMT.so.1"), None)
        self.file = file
        self.step_to(0)
        self.env = {
            "LD_PRELOAD": str(library or missing("libfaketime is not installed")),
            "FAKETIME_TIMESTAMP_FILE": str(file),
            "FAKETIME_NO_CACHE": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }

    def step_to(self, seconds):
        draft = self.file.with_suffix(".new")
        draft.write_text(f"{seconds:+d}")
        draft.replace(self.file)


def offset_of(proxy):
    """How far the proxy's wall clock is from ours, by the Date on its replies."""
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(f"{proxy.admin}/metrics") as response:
        return parsedate_to_datetime(response.headers["Date"]).timestamp() - time.time()


def test_steps_either_way_change_no_verdict(tmp_path, upstream, ledger):
    clock = WallClock(tmp_path / "offset")
    with replicas(1, tmp_path, upstream, ledger=ledger) as steady:
        # The second replica starts an hour ahead of the first.
        clock.step_to(3600)
        with replicas(1, tmp_path, upstream, ledger=ledger, env=clock.env) as (stepped,):
            with flowing(urls([*steady, stepped])) as traffic:
                for offset in 3600, 7200, 3600, 0, -3600:
                    clock.step_to(offset)
                    assert offset_of(stepped) == pytest.approx(offset, abs=30)
                    time.sleep(1.2)
            audit = finished(ledger)
    assert traffic.failures == []
    audit.assert_all_right(traffic.runs)

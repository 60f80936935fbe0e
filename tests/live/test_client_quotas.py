"""Reads with a client's own credentials, which spend that client's quota."""

import asyncio
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from auditor.model.rules import Limits
from auditor.model.source import Fetched
from auditor.profile import load_profile
from tests.live.crowd import crowded

ANN, BOB = {"authorization": "ann"}, {"authorization": "bob"}

with TemporaryDirectory() as folder:
    (path := Path(folder, "borrowing.yaml")).write_text(
        "extends: reference\n"
        "store: {http: {request: 'GET /store/runs/{run_id}', reuse_headers: [authorization]}}"
    )
    BORROWING = load_profile(str(path))


def reads_as(crowd, client):
    return [read for read in crowd.log if read.headers == client]


@crowded(BORROWING)
async def test_reads_never_outnumber_calls_and_suspicions_come_first(crowd):
    def make(number):
        assert len(crowd.log) <= number
        return crowd.execute("failed" if number % 50 == 20 else "completed", ANN)

    runs = await crowd.steadily(5, 60, make)
    await asyncio.sleep(200)
    assert len(reads_as(crowd, ANN)) == len(crowd.log) <= 300
    assert crowd.verdicts(runs[20::50]) == {"anomaly": 6}
    left_out = crowd.drops["client_quota"]
    assert crowd.verdicts(runs) == {
        "anomaly": 6,
        "inconclusive no_reading": left_out,
        "consistent": 294 - left_out,
    }
    assert left_out < 30


@pytest.mark.parametrize("honest_calls", [0, 1, 10])
@crowded(BORROWING)
async def test_a_lie_in_a_clients_last_call_is_proved(crowd, honest_calls):
    await crowd.steadily(1, honest_calls, lambda _: crowd.execute("completed", ANN))
    lie = crowd.execute("failed", ANN)
    await asyncio.sleep(100)
    assert crowd.verdicts([lie]) == {"anomaly": 1}
    assert len(crowd.log) <= honest_calls + 1


@crowded(BORROWING)
async def test_a_control_read_is_paid_for_too(crowd):
    await crowd.steadily(1, 5, lambda _: crowd.execute("completed", ANN))
    crowd.call("POST", "/runs/execute", {"run_id": "lost", "status": "completed"}, ANN)
    calls = await crowd.steadily(2, 70, lambda _: crowd.execute("completed", ANN))
    assert crowd.verdicts(["lost"]) == {"anomaly": 1}
    assert len(crowd.log) <= 6 + len(calls)


@crowded(BORROWING)
async def test_no_row_is_read_with_the_clients_credentials(crowd):
    runs = [crowd.store("completed") for _ in range(20)]
    await crowd.steadily(1, 30, lambda _: crowd.list(runs, "completed", ANN))
    await asyncio.sleep(5)
    assert crowd.log == []
    assert crowd.verdicts(runs) == {"inconclusive no_reading": 20}
    assert crowd.drops["list_row"] == 20


@pytest.mark.parametrize("who", ["client", "auditor"])
@pytest.mark.parametrize(("retry_after", "pause"), [("30", 30), (None, 10)])
@crowded(BORROWING)
async def test_the_first_429_stops_that_clients_reads_alone(crowd, who, retry_after, pause):
    def both(number):
        if who == "client" and number == 10:
            crowd.proxy.extractor.throttled(ANN, {"retry-after": retry_after})
        crowd.execute("completed", ANN)
        crowd.execute("completed", BOB)

    def refusal(read):
        if who == "auditor" and read.headers == ANN and 4.9 < read.at < 6:
            return Fetched("unreadable", reason="throttled", retry_after=retry_after)
        return None

    crowd.refusal = refusal
    await crowd.steadily(2, 40, both)
    assert {read.headers["authorization"] for read in crowd.between(5.1, 4.9 + pause)} == {"bob"}
    assert reads_as(crowd, ANN)[-1].at > 39


@crowded(BORROWING)
async def test_saved_reads_are_not_spent_in_a_burst(crowd):
    runs = [crowd.store("running") for _ in range(30)]
    for run in runs:
        crowd.call("GET", f"/runs/{run}", crowd.records[run], ANN)
        await asyncio.sleep(0.25)
        crowd.proxy.reader.paused_until = crowd.began + 20
    await asyncio.sleep(100)
    assert len(crowd.log) > 25
    assert max(len(crowd.between(second, second + 1)) for second in range(110)) <= 4


@crowded(BORROWING, limits=Limits(trusted=True))
async def test_a_check_gets_its_verdicts_after_the_calls_have_ended(crowd):
    lie, row = crowd.execute("failed", ANN), crowd.store("failed")
    crowd.list([row], "completed", ANN)
    await asyncio.sleep(4)
    assert not crowd.reads[row]
    await asyncio.sleep(10)
    assert crowd.verdicts([lie, row]) == {"anomaly": 2}


@crowded(BORROWING, limits=Limits(command_deadline=10, horizon=20))
async def test_credentials_are_forgotten_once_no_check_can_need_them(crowd):
    run = crowd.execute("completed", ANN)
    await asyncio.sleep(30)
    assert crowd.proxy.reader.pins((run, ""))
    await asyncio.sleep(120)
    assert not crowd.proxy.reader.pins((run, ""))
    assert crowd.verdicts([run]) == {"consistent": 1}

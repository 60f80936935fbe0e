"""The page shows what a newer release found."""

from tests.ledger.samples import anomaly, judged, suspect


async def test_new_kinds_doubts_and_statuses_are_drawn(bench):
    words = {"kind": "new_kind", "client_status": "new_status"}
    found, suspected = anomaly("r", **words), suspect("s", doubt="new_doubt", **words)
    found.evidence.append({"fact": "callback", "run_id": "r", "begin": 2.0, "end": 3.0})
    await judged(bench.ledger, ["r", "s"], anomalies=[found], suspects=[suspected])
    for path in "/", "/?list=suspects", "/runs/r", "/runs/s":
        reply = await bench.call(path)
        assert reply.status == 200 and "new_kind" in reply.body, path

import asyncio
import json
from collections import Counter
from contextlib import asynccontextmanager, suppress

import pytest
from cloudevents.core.bindings.http import HTTPMessage, from_http_event
from standardwebhooks import Webhook as Verifier

from auditor.ledger import open_ledger
from auditor.ledger.base import Commit, Entry
from auditor.model.facts import encode_facts
from auditor.signals.events import Webhook, back_off
from auditor.util.errors import UsageError
from tests.ledger.samples import identity
from tests.signals.receiver import receiving
from tests.signals.samples import NOW, SECRET, anomaly
from tests.support.processes import eventually, free_port


class Outbox:
    """A SQLite ledger and a webhook on a clock that the test moves."""

    def __init__(self, folder):
        self.now, self.counts = NOW, Counter()
        self._ledger = f"sqlite:///{folder}/ledger.db"

    @asynccontextmanager
    async def sending(self, url, *anomalies):
        ledger = await open_ledger(self._ledger, "shop")
        await ledger.join(identity("a", "d1"), 60)
        for found in anomalies:
            lines = encode_facts(found.evidence)
            await ledger.append([Entry((found.run_id, found.scope), lines, NOW)], [], NOW)
            [lease] = await ledger.lease(NOW, NOW + 9, 1)
            commit = Commit(lease, b"", False, b"", "anomaly", "", None, [found])
            await ledger.commit([commit], NOW, outbox=True)
        webhook = Webhook(
            url,
            SECRET,
            service="shop",
            public_url="https://audit.example/",
            count=lambda outcome: self.counts.update([outcome]),
        )
        task = asyncio.create_task(webhook.run(ledger, lambda: self.now))
        try:
            yield ledger
        finally:
            task.cancel()
            with suppress(asyncio.CancelledError):
                await task
            await ledger.close()

    async def until(self, **counts):
        await asyncio.to_thread(eventually, lambda: self.counts == Counter(counts))


@pytest.fixture
def outbox(tmp_path):
    return Outbox(tmp_path)


async def test_an_anomaly_is_a_signed_cloud_event_and_is_sent_once(outbox):
    with receiving() as receiver:
        async with outbox.sending(receiver.url, anomaly(run_id="é/\n1")) as ledger:
            await outbox.until(delivered=1)
            assert await ledger.take_events(NOW + 9999, NOW + 9999, 9) == []
    [post] = receiver.accepted
    assert Verifier(SECRET).verify(post.body, post.headers)["id"] == post.headers["webhook-id"]
    event = from_http_event(HTTPMessage(post.headers, post.body))
    assert (event.get_specversion(), event.get_id()) == ("1.0", "a1")
    assert (event.get_type(), event.get_source()) == ("auditor.anomaly", "/auditor/shop")
    assert (event.get_subject(), event.get_time().timestamp()) == ("é/\\n1", NOW + 5)
    data = event.get_data()
    assert (data["kind"], data["run_id"]) == ("wrong_outcome", "é/\n1")
    assert [fact["fact"] for fact in data["evidence"]] == ["claim", "reading"]
    assert data["url"] == "https://audit.example/runs/%C3%A9%2F%0A1?scope="


@pytest.mark.parametrize("status", [307, 500])
async def test_a_refusal_or_redirect_is_tried_again_later(outbox, caplog, status):
    with receiving(status=status) as receiver:
        async with outbox.sending(f"{receiver.url}/hook", anomaly()) as ledger:
            await outbox.until(failed=1)
            assert await ledger.take_events(NOW + 0.5, NOW + 0.5, 9) == []
            outbox.now += 1
            await outbox.until(failed=2)
            receiver.status = 204
            outbox.now += 2
            await outbox.until(failed=2, delivered=1)
    assert {(post.path, post.body) for post in receiver.attempts} == {
        ("/hook", receiver.accepted[0].body)
    }
    assert caplog.text.count("takes no events") == 1


async def test_events_outlast_a_restart_and_the_url_stays_secret(outbox, caplog):
    port = free_port()
    url = f"http://me:hunter2@127.0.0.1:{port}/hunter2?key=hunter2"
    many = [anomaly(id=f"a{n}", run_id=f"r{n}") for n in range(20)]
    async with outbox.sending(url, *many):
        await outbox.until(failed=20)
    [record] = caplog.records
    assert record.fields["host"] == f"127.0.0.1:{port}"
    assert "hunter2" not in repr(vars(record))

    outbox.now += 60
    with receiving(port) as receiver:
        async with outbox.sending(url):
            await outbox.until(failed=20, delivered=20)
    assert {post.headers["webhook-id"] for post in receiver.accepted} == {a.id for a in many}


@pytest.mark.parametrize("login", ["", "u:hunter2@"])
async def test_a_secret_after_an_at_sign_is_not_taken_for_the_host(outbox, caplog, login):
    async with outbox.sending(f"http://{login}127.0.0.1:{free_port()}/a@hunter2/b", anomaly()):
        await outbox.until(failed=1)
    [warning] = [record for record in caplog.records if "webhook" in record.message]
    assert "hunter2" not in str(warning.fields)


async def test_a_newer_releases_kind_is_delivered_with_the_rest(outbox):
    found = anomaly(id="a", run_id="a", kind="new_kind"), anomaly(id="b", run_id="b")
    with receiving() as receiver:
        async with outbox.sending(receiver.url, *found):
            await outbox.until(delivered=2)
    kinds = {json.loads(post.body)["data"]["kind"] for post in receiver.accepted}
    assert kinds == {"new_kind", "wrong_outcome"}


def test_the_wait_doubles_up_to_five_minutes():
    for attempts, longest in [(0, 1), (1, 2), (5, 32), (9, 300), (10**6, 300)]:
        assert longest * 0.75 <= back_off(attempts) <= longest


@pytest.mark.parametrize("secret", [None, "", "whsec_", "whsec_hunter2!", "hünter22"])
def test_a_secret_that_cannot_sign_is_refused(secret):
    with pytest.raises(UsageError, match="--webhook-secret") as error:
        Webhook("http://127.0.0.1", secret, service="s", public_url=None, count=print)
    assert "nter2" not in str(error.value)

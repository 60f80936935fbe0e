"""Whose certificate the Redis ledger accepts."""

import pytest

from auditor.ledger import open_ledger
from auditor.ledger.base import LedgerError
from auditor.util.errors import UsageError
from tests.ledger.samples import judged
from tests.support.certificates import Certificate
from tests.support.redis import redis_cluster, redis_sentinel, redis_server


@pytest.fixture
def url():
    return None


async def assert_works(ledger):
    await judged(ledger, [f"r{n}" for n in range(50)])
    assert (await ledger.totals(1)).runs["consistent"] == 50


async def test_one_server_must_be_trusted_and_have_the_name_in_the_url(tmp_path, replica):
    tls = Certificate(tmp_path, "IP:127.0.0.1")
    with redis_server(tmp_path, tls=tls) as server:
        trusting = f"{server.url}/2?ssl_ca_certs={tls.ca}"
        for bad in server.url, trusting.replace("127.0.0.1", "localhost"):
            with pytest.raises(UsageError, match="CERTIFICATE_VERIFY_FAILED"):
                await open_ledger(bad, None, create=False)
        await assert_works(await replica("a", url=trusting))
        assert list(server.client.info("keyspace")) == ["db2"]


@pytest.mark.parametrize("name", ["DNS:localhost", "IP:127.0.0.1", "DNS:stranger.test"])
async def test_a_primary_has_its_own_address_or_a_sentinels_name(tmp_path, replica, name):
    tls = Certificate(tmp_path, "DNS:localhost")
    own = tls if name == "DNS:localhost" else Certificate(tmp_path, name)
    with (
        redis_server(tmp_path, tls=own) as primary,
        redis_sentinel(tmp_path, primary, tls=tls) as sentinel,
    ):
        url = f"rediss+sentinel://localhost:{sentinel.port}/ledger"
        with pytest.raises(LedgerError, match="CERTIFICATE_VERIFY_FAILED"):
            await replica("a", url=url)
        if "stranger" in name:
            with pytest.raises(LedgerError, match="CERTIFICATE_VERIFY_FAILED"):
                await replica("a", url=f"{url}?ssl_ca_certs={tls.ca}")
        else:
            await assert_works(await replica("a", url=f"{url}?ssl_ca_certs={tls.ca}"))


@pytest.mark.faults
async def test_a_cluster_may_announce_addresses_but_not_strangers(tmp_path, replica):
    tls, stranger, by_address = (
        Certificate(tmp_path, name) for name in ("DNS:localhost", "DNS:other.test", "IP:127.0.0.1")
    )
    with redis_cluster(tmp_path, tls=tls, password="hunter2") as cluster:
        url = f"{cluster.url.replace('127.0.0.1', 'localhost')}?ssl_ca_certs={tls.ca}"
        await assert_works(await replica("a", url=url))

        def present(own):
            command = "CONFIG", "SET", "tls-cert-file", str(own.file), "tls-key-file", str(own.key)
            cluster.nodes[1].client.execute_command(*command)

        present(by_address)
        await assert_works(await replica("a", url=url, service="other"))
        present(stranger)
        with pytest.raises(LedgerError, match="CERTIFICATE_VERIFY_FAILED"):
            await replica("b", url=url)

import uuid

import pytest

from auditor.ledger import open_ledger
from tests.ledger.samples import identity
from tests.support.redis import redis_cluster, redis_server


@pytest.fixture(scope="session")
def redis_url(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def cluster_url(tmp_path_factory):
    with redis_cluster(tmp_path_factory.mktemp("cluster")) as cluster:
        yield cluster.url


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path}/ledger.db"


@pytest.fixture(params=["sqlite", "redis", pytest.param("cluster", marks=pytest.mark.faults)])
def url(request):
    """Each kind of ledger in turn. A module for one kind overrides it."""
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def service():
    return f"engine-{uuid.uuid4().hex[:8]}"


@pytest.fixture
async def replica(url, service):
    """Opens the ledger and joins it. What `join` gave is left in the ledger's `joined`."""
    opened = []

    async def start(name, *, lapse=60.0, digest="d1", service=service, limits=None, url=url):
        ledger = await open_ledger(url, service)
        opened.append(ledger)
        ledger.joined = await ledger.join(identity(name, digest, limits), lapse)
        return ledger

    yield start
    for ledger in opened:
        await ledger.close()


@pytest.fixture
async def ledger(replica):
    return await replica("a")

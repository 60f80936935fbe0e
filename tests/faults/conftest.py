import pytest

from tests.faults.traffic import ON_REQUEST
from tests.support.processes import engine
from tests.support.redis import redis_server

pytest.register_assert_rewrite("tests.faults.rig")


@pytest.fixture
def upstream(tmp_path):
    with engine(tmp_path, fault=ON_REQUEST) as url:
        yield url


@pytest.fixture
def redis(tmp_path):
    with redis_server(tmp_path) as server:
        yield server


@pytest.fixture(params=["sqlite", "redis"])
def ledger(request, tmp_path):
    """The URL of each kind of ledger in turn."""
    if request.param == "redis":
        return request.getfixturevalue("redis").url
    return f"sqlite:///{tmp_path}/ledger.db"

"""Each name that a proxy gives itself can be given back to it, and to `export`."""

import pytest

from auditor.cli import export
from auditor.ledger import open_ledger
from auditor.service.naming import service_name
from auditor.service.options import WorkerOptions
from tests.ledger.samples import judged

#: A store, and its name since release 0.1.0.
NAMES = {
    "http://127.0.0.1:8000/api": "p@127.0.0.1:8000",
    "http://[::1]:8000": "p@[::1]:8000",
    "http://[fe80::1%25eth0]": "p@[fe80::1%25eth0]",
    "https://u:pw@Bücher_1.example?key=secret": "p@Bücher_1.example",
    "postgresql://u:a/b#c@one:5432,two:5432/db": "p@one:5432,two:5432",
    "postgresql://%2Frun%2Fpostgresql/db": "p@%2Frun%2Fpostgresql",
}


def name_of(store):
    return service_name(WorkerOptions(profile="p", store=store), "p")


async def test_default_names_keep_their_runs_apart_and_can_be_exported(replica, url):
    assert {store: name_of(store) for store in NAMES} == NAMES
    names = [*NAMES.values(), name_of("/var/my runs"), name_of("sqlite:///runs.db")]
    for name in names:
        await judged(await replica("a", service=name), [name])
    for name in names:
        reader = await open_ledger(url, export.Options(service=name).service, create=False)
        assert [run.key[0] async for run in reader.scan()] == [name]
        await reader.close()


@pytest.mark.parametrize("name", NAMES.values())
def test_a_worker_takes_a_default_name(name):
    assert WorkerOptions(profile="p", service=name).service == name

import pytest

from auditor.model.store_spec import StoreSpec
from auditor.store import open_source


@pytest.fixture
async def source():
    """source(location, http=...) opens a store, and gives a function that reads one run."""
    opened = []

    def open_one(location, *, timeout=20.0, headers=None, headers_file=None, **spec):
        store = open_source(
            str(location),
            StoreSpec.model_validate(spec),
            headers=headers,
            headers_file=headers_file,
            timeout=timeout,
        )
        opened.append(store)

        async def read(run_id, scope="", borrowed=None):
            return await store.fetch((run_id, scope), borrowed or {})

        return read

    yield open_one
    for store in opened:
        await store.close()

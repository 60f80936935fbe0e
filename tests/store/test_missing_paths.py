"""A --store that is taken for a path, and is not there, may be a connection string."""

import pytest

from auditor.model.store_spec import StoreSpec
from auditor.store import open_source


@pytest.mark.parametrize(
    "spec", [{"files": "runs/{run_id}.json"}, {"log": {"run_id": "id", "record": ""}}]
)
async def test_it_is_not_shown(spec):
    source = open_source("password=hunter2 host=db", StoreSpec.model_validate(spec))
    fetched = await source.fetch(("r", ""), {})
    await source.close()
    assert (fetched.reason, "--store" in fetched.detail) == ("missing", True)
    assert "hunter2" not in fetched.detail

"""The examples in the pages on replay and stores work as shown."""

import pytest

from auditor.profile import parse_profile
from tests.docs.pages import blocks

ROUTES = "routes:\n  poll: {request: 'GET /runs/{run_id}', role: snapshot, status: body.status}\n"


def test_the_export_example_holds_a_lie(replay, file):
    (export,) = blocks("replay.md", "json")
    assert replay(file(export)).kinds == [("r", "wrong_outcome")]


@pytest.mark.parametrize("store", blocks("stores.md", "yaml"), ids=lambda text: text.split()[1])
def test_each_store_example_is_a_valid_profile(store):
    assert store.split()[1].rstrip(":") in parse_profile(ROUTES + store, "example").store.kinds

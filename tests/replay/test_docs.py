"""The examples in the pages on replay and stores work as shown."""

import re

import pytest

from auditor.profile import parse_profile
from tests.support.processes import ROOT

ROUTES = "routes:\n  poll: {request: 'GET /runs/{run_id}', role: snapshot, status: body.status}\n"


def examples(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


def test_the_export_example_holds_a_lie(replay, file):
    (export,) = examples("replay.md", "json")
    assert replay(file(export)).kinds == [("r", "wrong_outcome")]


@pytest.mark.parametrize("store", examples("stores.md", "yaml"), ids=lambda text: text.split()[1])
def test_each_store_example_is_a_valid_profile(store):
    assert store.split()[1].rstrip(":") in parse_profile(ROUTES + store, "example").store.kinds

"""Describing a store, choosing a source, and knowing a read in a recording."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from auditor.model.facts import scope_of
from auditor.model.store_spec import HttpRead, StoreSpec
from auditor.store.http_reads import recognise, request_of
from auditor.util.errors import UsageError

RPC = {"jsonrpc": "2.0", "id": 1, "method": "Get", "params": {"id": "{run_id}"}}


@pytest.mark.parametrize(
    ("spec", "problem"),
    [
        ({}, "say where the record is"),
        ({"http": "/runs/{run_id}"}, "not a method and a path"),
        ({"http": "GET http://elsewhere.test/{run_id}"}, "not a method and a path"),
        ({"http": "GET /runs"}, "must hold"),
        ({"http": "GET /runs/{run_id"}, "unmatched brace"),
        ({"redis": "{run_id.__class__}"}, "bad placeholder"),
        ({"http": {"request": "GET /{run_id}", "headers": {"X-Api-Key": "k"}}}, "STORE_HEADERS"),
        ({"sql": "SELECT 1 WHERE id = '{run_id}'"}, "without quotes"),
        ({"sql": "COMMIT; DELETE FROM runs WHERE id = {run_id}"}, "one statement"),
        ({"files": "../{run_id}.json"}, "inside the store's folder"),
        ({"files": "/{run_id}.json"}, "inside the store's folder"),
        ({"files": "{run_id}-*.json"}, "only a pattern under gather"),
    ],
)
def test_a_bad_description_says_what_is_wrong(spec, problem):
    with pytest.raises(ValidationError, match=problem):
        StoreSpec.model_validate(spec)


@pytest.mark.parametrize(
    ("location", "problem"),
    [
        ("http://me:hush@127.0.0.1", "no `http` store"),
        ("/some/folder", "no `files` store"),
        ("postgresql://me:hush@127.0.0.1:port/db", "not a database URL"),
        ("mongodb://me:hush@127.0.0.1", "not supported"),
        ("sqlite://", "needs a file"),
        ("redis://:hush@127.0.0.1:port", "not a Redis URL"),
        ("redis://:hush@127.0.0.1?colour=red", "not a Redis URL"),
    ],
)
async def test_a_location_that_the_profile_cannot_read(source, location, problem):
    with pytest.raises(UsageError, match=problem) as error:
        source(location, sql="SELECT {run_id}", redis="{run_id}")
    assert "hush" not in str(error.value)


def key_of(spec, method, target, body=None, headers=None):
    reads = StoreSpec.model_validate({"http": spec}).http
    found = recognise(reads, method, target, headers or {}, json.dumps(body).encode())
    return found and found[1]


def test_a_recorded_request_is_the_read_only_if_every_stated_part_fits():
    spec = "GET /ns/{ns}/runs?run.id={run_id}&view=full"
    assert key_of(spec, "GET", "/ns/a%2Fb/runs?x=1&view=full&run.id=r") == ("r", "ns=a%2Fb")
    assert not key_of(spec, "POST", "/ns/a/runs?view=full&run.id=r")
    assert not key_of(spec, "GET", "/ns/a/runs?view=full")
    assert not key_of(spec, "GET", "/ns/a/runs?view=brief&run.id=r")
    assert not key_of(spec, "GET", "/ns/a/b/runs?view=full&run.id=r")


def test_only_the_auditors_own_read_may_have_a_prefix():
    assert not key_of("GET /runs/{run_id}", "GET", "/v2/runs/r")
    own = {"x-auditor-read": "1"}
    assert key_of("GET /runs/{run_id}", "GET", "/v2/runs/r", headers=own) == ("r", "")


def test_a_json_body_may_have_another_call_id():
    spec = {"request": "POST /", "body": RPC}
    call = RPC | {"id": "abc", "params": {"id": "r", "history": 0}}
    assert key_of(spec, "POST", "/", call) == ("r", "")
    assert not key_of(spec, "POST", "/", call | {"method": "Cancel"})
    assert not key_of(spec, "POST", "/", call | {"params": {"id": "\ud800"}})
    assert not key_of(spec, "POST", "/", [call])


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text(min_size=1), st.text(min_size=1))
def test_any_request_is_recognised_as_its_own_key(run_id, space):
    read = HttpRead(request="POST /ns/{space}/{run_id}?id={run_id}", body=RPC)
    target, headers, body = request_of(read, {"run_id": run_id, "space": space})
    key = run_id, scope_of({"space": space})
    assert recognise([read], "POST", target, headers, body) == (read, key)

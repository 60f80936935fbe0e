"""A recording that would take too much memory is refused, by the name of the limit."""

import io
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.har import jsonstream
from auditor.har.entries import read_har
from auditor.har.inputs import Input
from auditor.ledger.base import Fleet
from auditor.replay import load
from auditor.report.export_format import header_lines
from auditor.util.errors import UsageError
from tests.profile.support import command
from tests.replay import hars
from tests.replay.generate import identity


def test_an_entry_of_very_many_empty_lists(tmp_path, monkeypatch):
    monkeypatch.setattr(jsonstream, "MAX_PARTS", 20_000)
    monkeypatch.setattr(jsonstream, "_CHUNK", 10_000)
    path = tmp_path / "wide.har"
    path.write_text('{"log":{"entries":[{"x":[' + "[]," * 20_000 + "[]]}]}}")
    with pytest.raises(UsageError, match="more than 20,000 JSON values"):
        list(read_har(path))


def test_values_inside_a_recorded_body_are_not_counted(tmp_path):
    path, body = tmp_path / "text.har", '"[[,{\\' * 1_000_000
    path.write_text(json.dumps({"log": {"entries": [hars.entry(0, "GET /runs/r", body)] * 2}}))
    assert [entry.body for entry in read_har(path)] == [body.encode()] * 2


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text('"\\,[{a', max_size=30), max_size=40), st.integers(1, 9))
def test_the_count_is_right_wherever_the_text_is_cut(texts, chunk):
    source = Input("test", None, "", io.StringIO(json.dumps(texts)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(jsonstream, "_CHUNK", chunk)
        patch.setattr(jsonstream, "MAX_PARTS", len(texts) + 1)
        assert jsonstream.JsonStream(source).value() == texts
        source.rest = io.StringIO(json.dumps([*texts, 0, 0, 0, "x" * 2000]))
        with pytest.raises(UsageError, match="JSON values"):
            jsonstream.JsonStream(source).value()


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_EXPORTS", "2 exports"), ("MAX_PROFILES", "2 different profiles")]
)
def test_too_many_exports_in_one_file(tmp_path, monkeypatch, limit, message):
    monkeypatch.setattr(load, limit, 2)
    header = json.loads(header_lines(identity(), Fleet(watermark=1, gaps=[]), 1))
    headers = (header | {"profile_text": f"extends: reference\nabout: a{n}"} for n in range(3))
    (tmp_path / "export").write_text("\n".join(map(json.dumps, headers)))
    with pytest.raises(UsageError, match=f"more than {message}"):
        command("replay", tmp_path / "export")

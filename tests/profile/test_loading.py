"""Profile files: what they may look like, and what a mistake is answered with."""

import pytest

from auditor.profile import load_profile, parse_profile
from auditor.util.errors import UsageError
from tests.profile.support import Wire

SIMPLE = """\
statuses:
  error: failed
routes:
  execute:
    request: POST /flows/{flow}/execute
    role: result
    run: body.id
    status: body.status
  state:
    request: GET /flows/{flow}/runs/{run_id}
    role: snapshot
    status: body.status
store:
  http: GET /flows/{flow}/runs/{run_id}
  status: record.status
"""


def test_a_simple_engine_takes_fifteen_lines():
    profile = parse_profile(SIMPLE, "conf/my engine.yaml")
    assert (profile.name, profile.key_parts, profile.builtin) == ("my-engine", ("flow",), False)
    assert (profile.claimed("Error"), profile.claimed("odd")) == (("failed",), ())
    facts = Wire(SIMPLE).call("POST /flows/a%26b/execute", {"id": 1, "status": "error"})
    assert facts[0] == "1?flow=a%26b result failed"


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + SIMPLE,
        SIMPLE.replace("failed", "FAILED").replace("result", "Result"),
        SIMPLE.replace("\n", "\r\n"),
        "---\n# a note\n\n" + SIMPLE.replace("\n", "  \n\n"),
    ],
)
def test_a_file_as_people_save_it_is_the_same_profile(text, tmp_path):
    (tmp_path / "mine.yaml").write_bytes(text.encode())
    assert load_profile(str(tmp_path / "mine.yaml")).digest == parse_profile(SIMPLE, "x").digest


def test_words_that_yaml_would_take_for_something_else():
    profile = parse_profile(SIMPLE.replace("error:", "off: cancelled\n  01: running\n  null:"), "x")
    for again in (profile, parse_profile(profile.text, "x")):
        assert [again.claimed(word)[0] for word in ("OFF", "01", "null")] == [
            "cancelled",
            "running",
            "failed",
        ]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("routes:", "route:", "route: unknown key; did you mean routes?"),
        ("    run:", "    runs:", "routes.execute.runs: unknown key; did you mean run?"),
        ("  http:", "  htp:", "store.htp: unknown key; did you mean http?"),
        (
            "GET /flows/{flow}/runs/{run_id}\n  s",
            "{reqest: x}\n  s",
            "http.reqest: unknown key; did",
        ),
        (
            "role: result",
            "role: reslt",
            "routes.execute.role: 'reslt' is not known; did you mean result?",
        ),
        (
            "error: failed",
            "error: Faild",
            "statuses.error: 'faild' is not known; did you mean failed?",
        ),
        ("    role: result\n", "", "routes.execute.role: a status needs a role"),
        ("    run: body.id\n", "", "routes.execute: no run id"),
        ("body.id", "id", "did you mean body.id"),
        ("body.id", "path.id", "routes.execute.run: the request's path has no {id}"),
        ("body.id", "body.my-id", "routes.execute.run: 'body.my-id' is not JMESPath"),
        ("body.id", "body.a[?b == true]", "write `true` in backticks"),
        ("body.id", "body.a && !body.b", "write !(a.b)"),
        ("body.id", "lowr(body.id)", "did you mean lower?"),
        ("body.id", "lower(body.a, body.b)", "lower takes 1 argument(s), not 2"),
        ("body.id", "capture(body.id, '(')", "capture has a bad pattern"),
        ("body.id", "[body.id]", "routes.execute.run: write text here"),
        ("body.id", "body.id\n    when: body.ok", "routes.execute.when: an expression here starts"),
        ("body.id", "body.id\n    key: {flw: body.f}", "key.flw: the store read has no {flw}; did"),
        ("body.id", "body.id\n    strict: true", "strict: this goes only with `command: resume`"),
        ("body.id", "body.id\n    lag: 5", "routes.execute.lag: 5 is not a duration"),
        (
            "body.id",
            "body.id\n    replies: [{cod: 1}]",
            "replies[0].cod: unknown key; did you mean code?",
        ),
        ("POST /flows/{flow}", "POST /flows", "routes.execute: the store read needs {flow}"),
        (
            "POST /flows",
            "/flows",
            "routes.execute.request: '/flows/{flow}/execute' is not a method",
        ),
        ("/execute", "/execute?x=1", "leave the query out"),
        ("  state:", "  execute:", "line 9: execute is given twice"),
        ("    role: result", "\trole: result", "line 6: "),
        ("statuses:", "extends: voltagnt\nstatuses:", "extends: no built-in profile voltagnt; did"),
        ("statuses:", "prefix: api\nstatuses:", "prefix: write a path"),
        ("  execute:", "  my route:", "routes.my route: use letters"),
        ("statuses:", "x: &x [*x]\nstatuses:", "more than 50000 values"),
        ("statuses:", "x: !!python/object:os.system {}\nstatuses:", "line 1: "),
        (SIMPLE, "", "a profile is a mapping"),
        (SIMPLE, "a: " + "[" * 600, "nested too deeply"),
        (SIMPLE, "#" * 300_000, "at most 256 KiB"),
        (SIMPLE, "a: \0", "not YAML"),
    ],
    ids=lambda text: text[:30].encode("unicode_escape").decode(),
)
def test_a_mistake_is_one_line_with_the_file_the_key_and_advice(old, new, expected):
    with pytest.raises(UsageError) as error:
        parse_profile(SIMPLE.replace(old, new, 1), "mine.yaml")
    assert str(error.value).startswith("mine.yaml: ")
    assert expected in str(error.value)
    assert "\n" not in str(error.value)


def test_a_file_that_cannot_be_read(tmp_path):
    (tmp_path / "wide.yaml").write_text(SIMPLE, encoding="utf-16")
    for name, expected in [
        ("voltagnt", "did you mean voltagent?"),
        (str(tmp_path), "cannot read the profile"),
        (str(tmp_path / "wide.yaml"), "save the profile as UTF-8"),
    ]:
        with pytest.raises(UsageError, match=expected):
            load_profile(name)


def test_extends_adds_changes_and_removes():
    text = """
    extends: reference
    prefix: /engine
    statuses: {shipped: completed}
    routes:
      list: null
      poll: {status: body.state}
      preview:
        request: POST /runs/execute
        when: query.dry == 'yes'
        run: body.run_id
    """
    wire = Wire(text)
    assert wire.call("GET /engine/runs/a", {"state": "shipped"}) == ["a snapshot completed"]
    assert wire.call("GET /engine/runs") == wire.call("GET /runs/a") == []
    reply = {"run_id": "a", "status": "failed"}
    assert wire.call("POST /engine/runs/execute?dry=yes", reply) == ["a mentioned"]
    assert wire.call("POST /engine/runs/execute", reply)[0] == "a result failed"
    profile = parse_profile(text, "mine")
    assert profile.store.http[0].target == "/engine/store/runs/{run_id}"
    assert "extends" not in profile.text
    assert parse_profile(profile.text, "other").digest == profile.digest
    assert profile.digest != load_profile("reference").digest


def test_the_most_literal_path_wins_whatever_the_order():
    wire = Wire("""
    routes:
      any: {request: "POST /jobs/{run_id}/{rest*}", command: set}
      verb: {request: "POST /jobs/{run_id}:cancel", command: cancel}
      plain: {request: "POST /jobs/{run_id}", command: resume}
      retry: {request: "post /jobs/{run_id}/retry", command: retry}
    ignore: POST /jobs/search
    store: {redis: "job:{run_id}"}
    """)
    verbs = {"a/retry": "retry", "a/x/y": "set", "a:cancel": "cancel", "a": "resume"}
    for path, verb in verbs.items():
        assert wire.call(f"POST /jobs/{path}")[0] == f"a {verb} sent"
    assert wire.ask("POST /jobs/search") is None

"""Compiled expressions, and the functions added to JMESPath."""

import base64
import gzip
import json

import jmespath
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditor.model.traffic import MAX_BODY
from auditor.profile.expressions import Compiler


def value(source, body):
    return Compiler(["body"]).compile(source).get({"body": body})


DATA = st.recursive(
    st.sampled_from([None, True, False, 0, 1, 0.0, "", "x", "y"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=8,
)
TERMS = st.sampled_from(["a", "b", "a.b", "b.a.a", "a[0]", "a[-1].b", "a[*].b", "a[:1]", "@"])
LITERALS = st.sampled_from(["'x'", "''", "`0`", "`1`", "`true`", "`false`", "`null`", "`[]`"])
FORMS = [
    *(f"({{}}) {sign} ({{}})" for sign in ("==", "!=", ">", "&&", "||", "|")),
    "({}) == 'x' || !({})",
    "({}) != 'x' && ({})",
    "({})[?{}]",
    "({})[?{}].a",
    "length({}) == ({})",
    "[{}, {}]",
]
SOURCES = st.recursive(
    TERMS | LITERALS,
    lambda inner: st.builds(str.format, st.sampled_from(FORMS), inner, inner),
    max_leaves=5,
)


@settings(derandomize=True, deadline=None, max_examples=600)
@given(SOURCES, st.fixed_dictionaries({"a": DATA, "b": DATA}))
def test_a_compiled_expression_equals_the_librarys(source, data):
    source = f"body | ({source})".replace("(!", "(@ && !")
    try:
        expected = jmespath.search(source, {"body": data})
    except (TypeError, ValueError):
        expected = None
    assert json.dumps(value(source, data)) == json.dumps(expected)


def test_an_expression_knows_what_it_reads():
    compiler = Compiler(["body", "query", "headers", "code"])
    expression = compiler.compile("body.rows[?code == 'x'].headers || lower(query.id)")
    assert expression.reads == {"body", "query"}


def test_header_names_may_have_any_case():
    expression = Compiler(["headers"]).compile('headers."Content-Location"')
    assert expression.get({"headers": {"content-location": "/a"}}) == "/a"


def packed(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize(
    ("source", "body", "expected"),
    [
        ("lower(body)", "ABC", "abc"),
        ("capture(body, '/runs/([^/]+)')", "/t/runs/7/x", "7"),
        ("capture(body, 'b+')", "abbc", "bb"),
        ("after(body, 'run.')", "run.7", "7"),
        ("after(body, 'run.')", "task.7", None),
        ("json(body).a", '{"a": 1}', 1),
        ("json(base64(body))", "WzFd", [1]),
        ("json(base64(body))", "WzEyXQ", [12]),
        ("json(gzip(base64(body)))", packed(gzip.compress(b"[1]")), [1]),
        ("gzip(base64(body))", packed(gzip.compress(b"[1]")[:-9]), None),
        ("json(zstd(base64(body)))", "KLUv/SADGQAAWzFd", [1]),
        (
            "devalue(body)",
            '[{"a":1,"b":-1,"c":2},"x",[1,1]]',
            {"a": "x", "b": None, "c": ["x", "x"]},
        ),
        ("devalue(body)", '[["Oops",1],{"cause":0}]', {"tag": "Oops", "value": {"cause": None}}),
        ("ends_with(body, 'x')", 7, None),
    ],
)
def test_functions(source, body, expected):
    assert value(source, body) == expected


@pytest.mark.parametrize("name", ["base64", "gzip", "zstd", "devalue", "json"])
@pytest.mark.parametrize("argument", ["body", "base64(body)"])
@pytest.mark.parametrize("body", [None, 7, {}, "é", "x"])
def test_a_decoder_gives_null_for_what_it_cannot_read(name, argument, body):
    assert value(f"{name}({argument})", body) is None


def test_decoders_are_bounded(monkeypatch):
    monkeypatch.setattr("auditor.profile.functions.MAX_DEVALUED", 10_000)
    assert value("gzip(base64(body))", packed(gzip.compress(bytes(MAX_BODY + 1), 1))) is None
    doubling = [[index + 1, index + 1] for index in range(60)]
    assert value("devalue(body)", json.dumps(doubling)) is None
    assert value("devalue(body)", json.dumps([[index + 1] for index in range(5000)])) is None

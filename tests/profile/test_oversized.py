"""A small profile that stands for a huge one is refused, by the name of the limit."""

import pytest

from auditor.profile import parse_profile
from auditor.util.errors import UsageError


def doubling(count):
    lines = (f"  f{n}: f{n - 1}(@) || f{n - 1}(@)\n" for n in range(1, count))
    return "define:\n  f0: a\n" + "".join(lines)


def routes(count, status):
    first = f"r0: &r {{request: 'GET /a/{{run_id}}', role: snapshot, status: {status}}}"
    return f"routes: {{{first}, {', '.join(f'r{n}: *r' for n in range(1, count))}}}\n"


CASES = {
    "defines": (doubling(40), r"define\.f10: an expression may have 5,000 parts"),
    "calls": (doubling(9) + routes(100, "f8(body)"), "and a profile 100,000"),
    "text": (f"about: &a {'x' * 10_000}\nwrappers: [{'*a,' * 200}]", "1 MiB of text"),
    "keys": (f"about: &a {'x' * 10_000}\nx: [{'{*a : 1},' * 200}]", "1 MiB of text"),
    "loop": (f"x: &a [{'*a,' * 5_000}]", "more than 50000 values"),
    "prefix": (f"prefix: /{'x' * 10_000}\n" + routes(100, "body"), "128 KiB"),
    "key": (
        "store: {http: 'GET /{run_id}" + "".join(f"/{{p{n}}}" for n in range(40)) + "'}",
        "32 placeholders",
    ),
    "repeats": ("store: {status: \"capture(record, '((a{999}){999}){999}')\"}", "20,000 parts"),
}


@pytest.mark.parametrize(("text", "message"), CASES.values(), ids=CASES)
def test_it_is_refused(text, message):
    with pytest.raises(UsageError, match=message):
        parse_profile(f"extends: reference\n{text}", "test.yaml")

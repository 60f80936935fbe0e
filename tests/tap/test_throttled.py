"""A 429 is reported with the request that it answers, on any route."""

import pytest

from tests.tap.cases import OK, client, server
from tests.tap.messages import reply, request
from tests.tap.recorder import pieces_of, play


@pytest.mark.parametrize("size", [1, 1000])
@pytest.mark.parametrize("target", ["/whole", "/unmatched"])
def test_a_429(target, size):
    steps = [
        *(client(request(target, "Authorization: a")), server(OK)),
        client(request(target, "Authorization: b")),
        server(reply(b"{}", "Retry-After: 3", code=429)),
    ]
    assert play(steps, pieces_of(size)).throttled_for == [("b", "3")]

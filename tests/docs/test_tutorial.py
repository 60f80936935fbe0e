"""The tutorial's commands work as written, and print what it shows."""

import re

import pytest

from tests.docs.pages import blocks
from tests.support.mitmproxy import mitmdump


@pytest.mark.slow
def test_the_tutorial(shell):
    shell.path.append(mitmdump().parent)
    printed = shell.run("".join(blocks("tutorial.md", "sh")))
    assert "No anomalies." in printed
    for line in "".join(blocks("tutorial.md", "text")).splitlines():
        assert re.search(re.escape(line).replace("RUN", r"\S+"), printed), (line, printed)

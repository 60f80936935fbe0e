"""An engineer finds a file or a class by its name, so no two share one."""

import ast
from collections import Counter

from tests.support.processes import ROOT

SOURCES = [path for path in (ROOT / "auditor").rglob("*.py") if not path.name.startswith("__")]


def repeated(names):
    return [name for name, count in Counter(names).items() if count > 1]


def test_no_two_files_share_a_name():
    assert repeated(path.name for path in SOURCES) == []


def test_no_two_classes_share_a_name_but_each_command_has_its_options():
    nodes = (node for path in SOURCES for node in ast.parse(path.read_text()).body)
    assert repeated(node.name for node in nodes if isinstance(node, ast.ClassDef)) == ["Options"]

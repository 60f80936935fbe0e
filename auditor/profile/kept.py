"""What an open exchange keeps of its request and of its reply's head.

A request may hold megabytes, and wait for hours. So each part of an expression that reads only
the request, or only the reply's headers, is worked out early. Its value is kept in their place.
"""

from itertools import count
from typing import Any, NamedTuple

from auditor.http.limits import Lost
from auditor.profile.evaluation import WRONG_TYPE, Context, strict_getter, truthy
from auditor.profile.syntax import Node, roots, sharing_input

#: The names that are let go: once the route is known, and once the reply's head has been read.
REQUEST_NAMES = frozenset({"request", "request_headers", "query"})
HEAD_NAMES = frozenset({"headers"})

_LOGIC = ("and_expression", "or_expression", "not_expression")
_serial = count()


class _Failure(NamedTuple):
    """It counts only if the expression gets as far as this part."""

    #: Why the value was lost; empty if it met a wrong type.
    reason: str


class KeptValue:
    def __init__(self, tree: Node, is_test: bool) -> None:
        """Of a test, only the truth is kept."""
        self.name = f"kept {next(_serial)}"
        self.of_request = REQUEST_NAMES.issuperset(roots(tree))
        self._work_out, self._is_test = strict_getter(tree), is_test

    def early(self, context: Context) -> Any:
        """What to put in the context under `name`."""
        try:
            value = self._work_out(context)
        except WRONG_TYPE:
            return _Failure("")
        except MemoryError:
            return _Failure("too_large")
        except Lost as lost:
            return _Failure(lost.reason)
        return truthy(value) if self._is_test else value

    def get(self, context: Context) -> Any:
        if self.name not in context:
            return self._work_out(context)
        value = context[self.name]
        if type(value) is _Failure:
            raise Lost(value.reason) if value.reason else TypeError()
        return value


def with_kept_values(tree: Node, is_test: bool) -> tuple[Node, tuple[KeptValue, ...]]:
    """A copy of the tree in which the largest such parts are `kept` nodes, and those parts."""
    found: list[KeptValue] = []
    known: dict[int, set[str]] = {}

    def reads_of(node: Node) -> set[str]:
        if id(node) not in known:
            inner = [reads_of(child) for child in sharing_input(node)]
            known[id(node)] = set().union(*inner) if inner else set(roots(node))
        return known[id(node)]

    def staged(node: Node, is_test: bool) -> Node:
        reads = reads_of(node)
        if reads.isdisjoint(REQUEST_NAMES | HEAD_NAMES):
            return node
        if (reads <= REQUEST_NAMES or reads <= HEAD_NAMES) and node["type"] != "key_val_pair":
            found.append(KeptValue(node, is_test))
            return {"type": "kept", "children": [], "get": found[-1].get}
        is_test = is_test and node["type"] in _LOGIC
        first = [staged(child, is_test) for child in sharing_input(node)]
        return node | {"children": first + node["children"][len(first) :]}

    return staged(tree, is_test), tuple(found)

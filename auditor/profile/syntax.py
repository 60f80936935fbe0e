"""Questions about a JMESPath syntax tree."""

from collections.abc import Iterator
from typing import Any

#: A node of the library's syntax tree: a `type`, `children` and perhaps a `value`.
Node = Any

#: Nodes whose later children see the first child's result, not the node's own input.
CHAINS = {
    "subexpression",
    "index_expression",
    "pipe",
    "projection",
    "value_projection",
    "filter_projection",
}


def children_of(node: Node) -> list[Node]:
    return [] if node["type"] == "slice" else node["children"]


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children_of(node):
        yield from walk(child)


def sharing_input(node: Node) -> list[Node]:
    """The first children, which are given the node's own input."""
    if node["type"] == "expref":
        return []
    return children_of(node)[: 1 if node["type"] in CHAINS else None]


def roots(node: Node) -> Iterator[str]:
    """The names that an expression looks up in its input."""
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] in ("current", "identity"):
        yield "@"
    for child in sharing_input(node):
        yield from roots(child)


def dotted(node: Node) -> tuple[str, ...] | None:
    """The names of a plain path such as `body.data.status`."""
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] != "subexpression":
        return None
    paths = [dotted(child) for child in node["children"]]
    return None if None in paths else tuple(name for path in paths for name in path or ())


def is_text(node: Node) -> bool:
    return node["type"] == "literal" and isinstance(node["value"], str)

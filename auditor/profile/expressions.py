"""JMESPath expressions, checked when a profile loads and compiled to Python closures.

An expression starts from a name such as `body` or `query`. Knowing which names it reads tells a
route what to decode, and how early the run is known.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import jmespath
from jmespath.exceptions import JMESPathError
from jmespath.visitor import Options, TreeInterpreter

from auditor.profile.functions import ProfileFunctions
from auditor.profile.mistakes import ProfileFault, at_key, suggest

#: A node of the library's syntax tree: a `type`, `children` and perhaps a `value`.
Node = Any
Getter = Callable[[Any], Any]
Context = dict[str, Any]

_FUNCTIONS = ProfileFunctions()
_TABLE: dict[str, Any] = _FUNCTIONS.FUNCTION_TABLE
_INTERPRETER = TreeInterpreter(Options(custom_functions=_FUNCTIONS))
#: Nodes whose later children see the first child's result, not the node's own input.
_CHAINS = {
    "subexpression",
    "index_expression",
    "pipe",
    "projection",
    "value_projection",
    "filter_projection",
}


def truthy(value: object) -> bool:
    """JMESPath's truth, in which zero is true."""
    return bool(value) or (value is not False and value == 0)


def _children(node: Node) -> list[Node]:
    return [] if node["type"] == "slice" else node["children"]


def _walk(node: Node) -> Iterator[Node]:
    yield node
    for child in _children(node):
        yield from _walk(child)


def _roots(node: Node) -> Iterator[str]:
    """The names that an expression looks up in its input."""
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] in ("current", "identity"):
        yield "@"
    elif node["type"] != "expref":
        for child in _children(node)[: 1 if node["type"] in _CHAINS else None]:
            yield from _roots(child)


def dotted(node: Node) -> tuple[str, ...] | None:
    """The names of a plain path such as `body.data.status`."""
    if node["type"] == "field":
        return (node["value"],)
    if node["type"] != "subexpression":
        return None
    paths = [dotted(child) for child in node["children"]]
    return None if None in paths else tuple(name for path in paths for name in path or ())


def _path(names: tuple[str, ...]) -> Getter:
    def get(value: Any) -> Any:
        try:
            for name in names:
                value = value.get(name)
                if value is None:
                    break
        except AttributeError:
            return None
        return value

    return get


def _filter(source: Getter, pick: Getter, test: Getter) -> Getter:
    def get(value: Any) -> Any:
        items = source(value)
        if not isinstance(items, list):
            return None
        return [got for item in items if truthy(test(item)) and (got := pick(item)) is not None]

    return get


def _compile(node: Node) -> Getter:
    """A closure for the common kinds of node, and the library's interpreter for the rest."""
    if names := dotted(node):
        return _path(names)
    name, children = node.get("value", ""), _children(node)
    match node["type"], [_compile(child) for child in children]:
        case "literal", _:
            return lambda _: name
        case "identity" | "current", _:
            return lambda value: value
        case "comparator", [left, _] if name in ("eq", "ne") and is_text(children[1]):
            text, wanted = children[1]["value"], name == "eq"
            return lambda value: (left(value) == text) is wanted
        case "comparator", [left, _] if name in ("eq", "ne") and _is_unmistakable(children[1]):
            constant, wanted = children[1]["value"], name == "eq"
            return lambda value: (
                ((got := left(value)) == constant and type(got) is type(constant)) is wanted
            )
        case "or_expression", [left, right]:
            return lambda value: got if truthy(got := left(value)) else right(value)
        case "and_expression", [left, right]:
            return lambda value: right(value) if truthy(got := left(value)) else got
        case "not_expression", [inner]:
            return lambda value: not truthy(inner(value))
        case "pipe" | "subexpression", [first, then]:
            return lambda value: then(first(value))
        case "filter_projection", [source, pick, test]:
            return _filter(source, pick, test)
        case "function_expression", [argument] if _takes_anything(name):
            function = partial(_TABLE[name]["function"], _FUNCTIONS)
            return lambda value: function(argument(value))
        case "function_expression", arguments:
            return lambda value: _FUNCTIONS.call_function(name, [get(value) for get in arguments])
    return lambda value: _INTERPRETER.visit(node, value)


def _takes_anything(function: str) -> bool:
    """Whether the library's check of the arguments' types, which is slow, can be left out."""
    return not any(parameter["types"] for parameter in _TABLE[function]["signature"])


def is_text(node: Node) -> bool:
    return node["type"] == "literal" and isinstance(node["value"], str)


def _is_unmistakable(node: Node) -> bool:
    """A literal that equals nothing of another type in JMESPath, as `1` does `1.0`."""
    return node["type"] == "literal" and type(node["value"]) in (bool, list, type(None))


def _total(get: Getter) -> Getter:
    """Traffic can hold any type where a function expects one; such an expression is null."""

    def guarded(value: Any) -> Any:
        try:
            return get(value)
        except (ValueError, TypeError, ArithmeticError, RecursionError):
            return None

    return guarded


def _lint(node: Node) -> None:
    if node["type"] == "comparator":
        for side in node["children"]:
            if dotted(side) in (("true",), ("false",), ("null",)):
                word = side["value"]
                raise ProfileFault(f"a bare {word} is a field's name; write `{word}` in backticks")
    is_step = node["type"] in {*_CHAINS, "flatten"} - {"pipe"}
    if is_step and node["children"][0]["type"] == "not_expression":
        raise ProfileFault("!a.b means (!a).b, which is always null; write !(a.b)")
    if node["type"] == "function_expression":
        _lint_call(node)


def _lint_call(node: Node) -> None:
    name, arguments = node["value"], node["children"]
    if name not in _TABLE:
        raise ProfileFault(f"no function {name}; {suggest(name, sorted(_TABLE))}")
    takes = _TABLE[name]["signature"]
    if len(arguments) < len(takes) or (len(arguments) > len(takes) and "variadic" not in takes[-1]):
        raise ProfileFault(f"{name} takes {len(takes)} argument(s), not {len(arguments)}")
    if name == "capture":
        if not is_text(arguments[1]):
            raise ProfileFault("capture takes its pattern as 'text in single quotes'")
        try:
            re.compile(arguments[1]["value"])
        except re.error as error:
            raise ProfileFault(f"capture has a bad pattern: {error}") from None


@dataclass(frozen=True, slots=True)
class Expression:
    tree: Node
    reads: frozenset[str]
    get: Getter


@dataclass(frozen=True)
class Compiler:
    """Compiles expressions that may start from these names."""

    names: Collection[str] = ()
    #: The parameters of the route's path.
    parameters: Collection[str] = ()
    defined: Mapping[str, Node] = field(default_factory=dict)

    def defining(self, sources: Mapping[str, str]) -> "Compiler":
        compiler = self
        for name, source in sources.items():
            with at_key(name):
                compiler = replace(self, defined={**compiler.defined, name: compiler.parse(source)})
        return compiler

    def seeing(self, *names: str) -> "Compiler":
        return replace(self, names=names)

    def parse(self, source: str) -> Node:
        try:
            tree = self._prepare(jmespath.compile(source).parsed)
        except JMESPathError as error:
            problem = str(error).partition(", for expression")[0].partition("\n")[0].rstrip(":")
            advice = "write text as 'text', numbers as `1` and odd names as \"a-name\""
            raise ProfileFault(f"{source!r} is not JMESPath ({problem}); {advice}") from None
        for node in _walk(tree):
            _lint(node)
        return tree

    def compile(self, source: str, *key: str) -> Expression:
        with at_key(*key):
            tree = self.parse(source)
            for root in _roots(tree):
                self._check_root(root)
            for node in _walk(tree):
                self._check_parameter(dotted(node) or ())
        get = _compile(tree)
        return Expression(tree, frozenset(_roots(tree)), get if dotted(tree) else _total(get))

    def optional(self, source: str | None, *key: str) -> Expression | None:
        return None if source is None else self.compile(source, *key)

    def _prepare(self, node: Node) -> Node:
        """A copy with defined functions inlined and header names in lower case."""
        if node["type"] == "slice":
            return node
        children = [self._prepare(child) for child in node["children"]]
        if node["type"] == "function_expression" and node["value"] in self.defined:
            if len(children) != 1:
                raise ProfileFault(f"{node['value']} takes 1 argument, not {len(children)}")
            return {"type": "pipe", "children": [children[0], self.defined[node["value"]]]}
        match dotted(node):
            case ("headers" | "request_headers", header):
                children[1] = children[1] | {"value": header.lower()}
        return node | {"children": children}

    def _check_root(self, root: str) -> None:
        if root not in self.names:
            main = next((n for n in ("row", "body", "record") if n in self.names), "request")
            raise ProfileFault(
                f"an expression here starts from one of {', '.join(self.names)}, not {root}; "
                f"did you mean {main}.{root}, or the text '{root}'?"
            )

    def _check_parameter(self, path: tuple[str, ...]) -> None:
        is_parameter = len(path) == 2 and path[0] == "path" and "path" in self.names
        if is_parameter and path[1] not in self.parameters:
            raise ProfileFault(f"the request's path has no {{{path[1]}}}; add it there")

"""Turns a JMESPath syntax tree into a Python function."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from jmespath.visitor import Options, TreeInterpreter

from auditor.http.limits import Lost
from auditor.profile.functions import TIMED, ProfileFunctions
from auditor.profile.syntax import Node, children_of, dotted, is_text, walk

Getter = Callable[[Any], Any]
Context = dict[str, Any]

FUNCTIONS: dict[str, Any] = ProfileFunctions.FUNCTION_TABLE
#: Traffic can hold any type where a function expects one. The whole expression is then null.
WRONG_TYPE = (ValueError, TypeError, ArithmeticError, RecursionError)


class _TreeWalker(TreeInterpreter):
    def visit_kept(self, node: Node, value: Any) -> Any:
        return node["get"](value)


def truthy(value: object) -> bool:
    """JMESPath's truth, in which zero is true."""
    return bool(value) or (value is not False and value == 0)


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


def _closure(node: Node, functions: ProfileFunctions) -> Getter:
    """A closure for the common kinds of node, and the library's interpreter for the rest."""
    if names := dotted(node):
        return _path(names)
    name, children = node.get("value", ""), children_of(node)
    match node["type"], [_closure(child, functions) for child in children]:
        case "kept", _:
            return cast(Getter, node["get"])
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
        case "function_expression", [subject, _] if name == "capture":
            pattern = children[1]["value"]
            return lambda value: functions.capture(subject(value), pattern)
        case "function_expression", [argument] if _takes_anything(name):
            function = partial(FUNCTIONS[name]["function"], functions)
            return lambda value: function(argument(value))
        case "function_expression", arguments:
            return lambda value: functions.call_function(name, [get(value) for get in arguments])
    return partial(_TreeWalker(Options(custom_functions=functions)).visit, node)


def _takes_anything(function: str) -> bool:
    """Whether the library's check of the arguments' types, which is slow, can be left out."""
    return not any(parameter["types"] for parameter in FUNCTIONS[function]["signature"])


def _is_unmistakable(node: Node) -> bool:
    """A literal that equals nothing of another type in JMESPath, as `1` does `1.0`."""
    return node["type"] == "literal" and type(node["value"]) in (bool, list, type(None))


def strict_getter(tree: Node) -> Getter:
    """A getter that raises one of `WRONG_TYPE` where the whole expression would be null."""
    functions = ProfileFunctions()
    get, limit = _closure(tree, functions), functions.limit
    calls = (node["value"] for node in walk(tree) if node["type"] == "function_expression")
    if TIMED.isdisjoint(calls):
        return get

    def timed(value: Any) -> Any:
        with limit:
            return get(value)

    return timed


def getter(tree: Node) -> Getter:
    get = strict_getter(tree)

    def guarded(value: Any) -> Any:
        try:
            return get(value)
        except WRONG_TYPE:
            return None
        except MemoryError:
            raise Lost("too_large") from None

    return get if dotted(tree) else guarded

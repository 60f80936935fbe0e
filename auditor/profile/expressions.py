"""JMESPath expressions, parsed and checked when a profile loads.

An expression starts from a name such as `body` or `query`. Knowing which names it reads tells a
route what to decode, and how early the run is known.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import count

import jmespath
from jmespath.exceptions import JMESPathError

from auditor.profile.evaluation import FUNCTIONS, Getter, getter
from auditor.profile.kept import KeptValue, with_kept_values
from auditor.profile.mistakes import ProfileFault, at_key, suggest
from auditor.profile.patterns import compile_pattern
from auditor.profile.syntax import CHAINS, Node, dotted, is_text, roots, walk

#: The most parts in one expression and in all of a profile's, with each `define` written out.
MAX_PARTS = 5_000
MAX_TOTAL_PARTS = 100_000


def _lint(node: Node) -> None:
    if node["type"] == "comparator":
        for side in node["children"]:
            if dotted(side) in (("true",), ("false",), ("null",)):
                word = side["value"]
                raise ProfileFault(f"a bare {word} is a field's name; write `{word}` in backticks")
    is_step = node["type"] in {*CHAINS, "flatten"} - {"pipe"}
    if is_step and node["children"][0]["type"] == "not_expression":
        raise ProfileFault("!a.b means (!a).b, which is always null; write !(a.b)")
    if node["type"] == "function_expression":
        _lint_call(node)


def _lint_call(node: Node) -> None:
    name, arguments = node["value"], node["children"]
    if name not in FUNCTIONS:
        raise ProfileFault(f"no function {name}; {suggest(name, sorted(FUNCTIONS))}")
    takes = FUNCTIONS[name]["signature"]
    if len(arguments) < len(takes) or (len(arguments) > len(takes) and "variadic" not in takes[-1]):
        raise ProfileFault(f"{name} takes {len(takes)} argument(s), not {len(arguments)}")
    if name == "capture":
        if not is_text(arguments[1]):
            raise ProfileFault("capture takes its pattern as 'text in single quotes'")
        compile_pattern(arguments[1]["value"])


@dataclass(frozen=True, slots=True)
class Expression:
    tree: Node
    reads: frozenset[str]
    #: Raises `Lost` if it runs out of time or memory.
    get: Getter
    #: The parts of it that can be worked out early.
    kept: tuple[KeptValue, ...]


@dataclass(frozen=True)
class Compiler:
    """Compiles expressions that may start from these names."""

    names: Collection[str] = ()
    #: The parameters of the route's path.
    parameters: Collection[str] = ()
    defined: Mapping[str, Node] = field(default_factory=dict)
    #: Counts the parts parsed by this compiler and by all that are made from it.
    parts: Iterator[int] = field(default_factory=count)

    def defining(self, sources: Mapping[str, str]) -> "Compiler":
        defined = dict(self.defined)
        compiler = replace(self, defined=defined)
        for name, source in sources.items():
            with at_key(name):
                defined[name] = compiler.parse(source)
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
        for size, node in enumerate(walk(tree)):
            if size >= MAX_PARTS or next(self.parts) >= MAX_TOTAL_PARTS:
                raise ProfileFault(
                    f"an expression may have {MAX_PARTS:,} parts, and a profile "
                    f"{MAX_TOTAL_PARTS:,}; a `define` counts again each time that it is called"
                )
            _lint(node)
        return tree

    def compile(self, source: str, *key: str) -> Expression:
        with at_key(*key):
            tree = self.parse(source)
            for root in roots(tree):
                self._check_root(root)
            for node in walk(tree):
                self._check_parameter(dotted(node) or ())
        staged, kept = with_kept_values(tree, is_test=key[-1:] == ("when",))
        return Expression(tree, frozenset(roots(tree)), getter(staged), kept)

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

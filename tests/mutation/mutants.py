"""Small faults to put into the judge, one at a time.

Each condition is made always true and always false, each term of a sum and each side of a `min`
or `max` is left out, and so is each jump and each change of state.
"""

import ast
import sys
from collections import Counter
from dataclasses import dataclass
from importlib.machinery import PathFinder, SourceFileLoader
from pathlib import Path

JUDGE = Path(__file__).parents[2] / "auditor" / "judge"


@dataclass(frozen=True)
class Mutant:
    name: str
    path: Path
    #: The node's place in `ast.walk`, and what stands in for it.
    index: int
    replacement: ast.AST

    def install(self):
        """From now on, importing the module gives this mutant."""
        mutant = self

        class Loader(SourceFileLoader):
            def get_code(self, name):
                return compile(mutant.tree(), mutant.path, "exec")

        class Finder(PathFinder):
            @classmethod
            def find_spec(cls, name, path=None, target=None):
                spec = super().find_spec(name, path, target)
                if spec and spec.origin == str(mutant.path):
                    spec.loader = Loader(name, spec.origin)
                    return spec
                return None

        sys.meta_path.insert(0, Finder)

    def tree(self):
        tree, replacement = ast.parse(self.path.read_text()), self.replacement
        target = list(ast.walk(tree))[self.index]

        class Swap(ast.NodeTransformer):
            def visit(self, node):
                return replacement if node is target else self.generic_visit(node)

        return ast.fix_missing_locations(Swap().visit(tree))


def _changes(node):
    """(the node or one of its children, what to put in its place)"""
    if isinstance(node, ast.BoolOp):
        neutral = ast.Constant(isinstance(node.op, ast.And))
        yield from ((operand, neutral) for operand in node.values)
    tests = node.ifs if isinstance(node, ast.comprehension) else []
    for test in [node.test] if isinstance(node, ast.If | ast.IfExp) else tests:
        # One of the two is covered by leaving out each operand.
        covered = isinstance(test.op, ast.And) if isinstance(test, ast.BoolOp) else None
        yield from ((test, ast.Constant(v)) for v in (True, False) if v is not covered)
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub):
        yield node, node.left
    if isinstance(node, ast.Call) and getattr(node.func, "id", "") in ("min", "max"):
        yield from ((node, side) for side in node.args if len(node.args) == 2)
    jumps = isinstance(node, ast.Break | ast.Continue | ast.AugAssign)
    if jumps or (isinstance(node, ast.Return) and not node.value):
        yield node, ast.Pass()


def _scopes(node, scope=""):
    if not isinstance(node, ast.Assert):
        scope = node.name if isinstance(node, ast.FunctionDef) else scope
        yield scope, node
        for child in ast.iter_child_nodes(node):
            yield from _scopes(child, scope)


def mutants():
    for path in sorted(JUDGE.rglob("*.py")):
        tree, names = ast.parse(path.read_text()), Counter()
        places = {node: index for index, node in enumerate(ast.walk(tree))}
        for scope, node in _scopes(tree):
            for target, replacement in _changes(node):
                change = f"{ast.unparse(target)[:70]} -> {ast.unparse(replacement)[:40]}"
                name = f"{path.relative_to(JUDGE)} {scope}: {change}"
                names[name] += 1
                again = f" ({names[name]})" if names[name] > 1 else ""
                yield Mutant(name + again, path, places[target], replacement)

"""Runs the judge's tests against each mutant: `python -m tests.mutation [TEXT]`.

It fails if a mutant survives that `equivalent.toml` does not account for, or the other way round.
With TEXT, only the mutants whose names hold it are tried.
"""

import contextlib
import io
import multiprocessing
import sys
import tomllib
from pathlib import Path

import pytest

from tests.mutation.mutants import mutants

#: The quickest first. The hostile world is left out: it finds only what accuses, and slowly.
TESTS = ["timelines", "rules", "compaction", "schedule", "scenarios", "open_world"]
OPTIONS = ["--exitfirst", "--quiet", "--timeout=20", "--tb=no", "-p", "no:cacheprovider"]
EQUIVALENT = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text())


def survives(mutant):
    """In a process that has not yet imported the judge."""
    if mutant:
        mutant.install()
    with contextlib.redirect_stdout(io.StringIO()):
        return not any(pytest.main([*OPTIONS, f"tests/judge/test_{name}.py"]) for name in TESTS)


def main(text=""):
    chosen = [mutant for mutant in mutants() if text in mutant.name]
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        unchanged, *results = pool.map(survives, [None, *chosen], chunksize=1)
    if not unchanged:
        return "The tests fail with no mutant."
    survivors = {mutant.name for mutant, alive in zip(chosen, results, strict=True) if alive}
    excused = {name for name in EQUIVALENT if text in name}
    for name in sorted(survivors ^ excused):
        print("survived:" if name in survivors else "listed, but did not survive:", name)
    killed = len(chosen) - len(survivors)
    print(f"{len(chosen)} mutants: {killed} killed, {len(survivors & excused)} equivalent")
    return int(survivors != excused)


sys.exit(main(*sys.argv[1:]))

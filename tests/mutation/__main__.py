"""Runs the judge's tests against each mutant: `python -m tests.mutation [TEXT]`.

It fails if a mutant survives that `equivalent.toml` does not account for, or the other way round.
With TEXT, only the mutants whose names hold it are tried.
"""

import contextlib
import io
import multiprocessing
import os
import signal
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import pytest

from tests.mutation.mutants import mutants

#: The quickest first. The hostile world is left out: it finds only what accuses, and slowly.
TESTS = ["rules", "compaction", "scenarios", "schedule", "open_world"]
OPTIONS = [
    "-x",
    "-q",
    "--tb=no",
    "--assert=plain",
    "-p",
    "no:cacheprovider",
    "-p",
    "pytest_timeout",
    "--timeout=20",
]
#: Imported once and not for each mutant. None of them imports the judge.
SLOW_IMPORTS = ["aiohttp.web", "auditor.profile", "auditor.signals.metrics", "pytest_timeout"]
EQUIVALENT = tomllib.loads(Path(__file__).with_name("equivalent.toml").read_text())


def _too_slow(*_):
    raise TimeoutError


def survives(mutant):
    assert "auditor.judge" not in sys.modules
    if mutant:
        mutant.install()
    signal.signal(signal.SIGALRM, _too_slow)
    signal.alarm(20)
    try:  # This one kills most, and is called directly because pytest takes longer to start.
        import_module("tests.judge.test_timelines").test_each_timeline_is_judged_as_recorded()
    except Exception:
        return False
    signal.alarm(0)
    with contextlib.redirect_stdout(io.StringIO()):
        return not pytest.main([*OPTIONS, *(f"tests/judge/test_{name}.py" for name in TESTS)])


def main(text=""):
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    for name in SLOW_IMPORTS:
        import_module(name)
    chosen = [mutant for mutant in mutants() if text in mutant.name]
    excused, survivors = {name for name in EQUIVALENT if text in name}, set()
    with multiprocessing.get_context("fork").Pool(maxtasksperchild=1) as pool:
        if not pool.apply(survives, [None]):
            return "The tests fail with no mutant."
        for mutant, alive in zip(chosen, pool.imap(survives, chosen), strict=True):
            if alive:
                survivors.add(mutant.name)
            if alive != (mutant.name in excused):
                print("survived:" if alive else "listed, but killed:", mutant.name, flush=True)
    for name in excused.difference(mutant.name for mutant in chosen):
        print("listed, but no mutant:", name)
    killed = len(chosen) - len(survivors)
    print(f"{len(chosen)} mutants: {killed} killed, {len(survivors & excused)} equivalent")
    return int(survivors != excused)


sys.exit(main(*sys.argv[1:]))

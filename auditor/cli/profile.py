"""`auditor profile`: list, show, test and learn profiles."""

import json
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import BeforeValidator, Field

from auditor.cli.parsing import Positional, comma_separated
from auditor.profile import builtin_names, load_profile
from auditor.profile.schema import json_schema
from auditor.util.errors import UsageError
from auditor.util.settings import Settings
from auditor.util.text import printable

if TYPE_CHECKING:
    from auditor.har.entries import HarEntry


class Options(Settings):
    """List the built-in profiles, show one, test one on recorded traffic, or learn a new one.

    `test` and `learn` exit with 3 when they find no route in the traffic.
    """

    action: Annotated[Literal["list", "show", "test", "learn", "schema"], Positional("ACTION")] = (
        Field(
            description="list | show PROFILE | test PROFILE FILE.har... | learn FILE.har... | "
            "schema (JSON Schema, for editors)"
        )
    )
    arguments: Annotated[list[str], BeforeValidator(comma_separated), Positional("ARGUMENT")] = (
        Field([], description="a profile is a built-in name or a file; - is standard input")
    )


def _entries(files: list[str]) -> Iterator["HarEntry"]:
    from auditor.har.entries import read_har

    for file in files:
        yield from read_har(file)


def _list() -> int:
    for name in builtin_names():
        print(f"{name:17}{load_profile(name).about}")
    return 0


def _test(profile: str, files: list[str]) -> int:
    from auditor.tools.learn.trial import Trial

    trial = Trial(load_profile(profile))
    for line in trial.lines(_entries(files)):
        print(printable(line))
    return 0 if trial.matched else 3


def _learn(files: list[str]) -> int:
    from auditor.tools.learn.draft import learn

    draft = learn(_entries(files))
    print(draft.text, end="")
    if not draft.found:
        print("auditor: no run id with a status was found; were bodies recorded?", file=sys.stderr)
    return 0 if draft.found else 3


def run(options: Options) -> int:
    match options.action, options.arguments:
        case "list", []:
            return _list()
        case "show", [profile]:
            print(load_profile(profile).text, end="")
            return 0
        case "schema", []:
            print(json.dumps(json_schema(), indent=2))
            return 0
        case "test", [profile, *files] if files:
            return _test(profile, files)
        case "learn", [*files] if files:
            return _learn(files)
    takes = {"show": "PROFILE", "test": "PROFILE FILE.har...", "learn": "FILE.har..."}
    raise UsageError(f"usage: auditor profile {options.action} {takes.get(options.action, '')}")

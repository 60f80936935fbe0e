"""`auditor doctor`: tries each thing that a proxy needs, and changes nothing."""

import asyncio
from typing import Annotated

from pydantic import BeforeValidator, Field

from auditor.cli.parsing import comma_separated
from auditor.service.options import ProxyOptions
from auditor.tools.setup_checks import check_setup
from auditor.util.text import printable


class Options(ProxyOptions):
    """Check the profile, upstream, store and ledger that `auditor proxy` would use with the same
    options, and say how to mend each. It changes nothing, and exits with 1 if any check fails.
    """

    run_id: str | None = Field(None, description="a run that exists, to read from the store")
    key: Annotated[list[str], BeforeValidator(comma_separated)] = Field(
        [], description="another part of that run's key, as NAME=VALUE; repeatable"
    )


async def _report(options: Options) -> int:
    failed = False
    async for subject, (level, text, mend) in check_setup(options, options.run_id, options.key):
        print(f"{level:6}{subject:10}{printable(text)}", flush=True)
        if mend:
            print(f"{'':16}{mend}")
        failed |= level == "FAIL"
    return int(failed)


def run(options: Options) -> int:
    return asyncio.run(_report(options))

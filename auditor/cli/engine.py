"""`auditor engine`."""

import asyncio
import signal
from contextlib import AbstractAsyncContextManager, nullcontext
from typing import Annotated

from pydantic import BeforeValidator, Field, PlainValidator, SecretStr

from auditor.cli.parsing import comma_separated
from auditor.tools.engine.faults import FAULTS, Fault, parse_fault
from auditor.tools.engine.handlers import MAX_RUNS, serve_engine
from auditor.tools.engine.run_store import RunStore
from auditor.util.settings import Settings, as_typed
from auditor.util.units import Address

RatedFault = Annotated[tuple[Fault, float], PlainValidator(parse_fault)]


class Options(Settings):
    """Run the reference engine: a small workflow engine that is honest unless given a fault."""

    listen: Address = as_typed("127.0.0.1:8000", "where clients connect")
    fault: Annotated[list[RatedFault], BeforeValidator(comma_separated)] = Field(
        default_factory=list,
        description=f"NAME or NAME=RATE, repeatable; the names are {', '.join(FAULTS)}",
    )
    token: Annotated[
        list[Annotated[SecretStr, Field(min_length=1)]], BeforeValidator(comma_separated)
    ] = Field(
        default_factory=list,
        description="a tenant's bearer token, repeatable; with none, no token is asked for",
    )
    max_runs: int = Field(MAX_RUNS, ge=1, description="how many runs the store holds")
    redis: SecretStr | None = Field(
        None, description="a redis:// URL through which replicas read each other's records"
    )


def _store(options: Options) -> AbstractAsyncContextManager[RunStore]:
    if not options.redis:
        return nullcontext(RunStore())
    from auditor.tools.engine.replicas import shared_store

    return shared_store(options.redis.get_secret_value())


async def _serve(options: Options) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    rates = dict(options.fault)
    tokens = {token.get_secret_value() for token in options.token}
    async with (
        _store(options) as store,
        serve_engine(options.listen, rates, tokens, options.max_runs, store) as address,
    ):
        faults = ", ".join(f"{fault}={rate:g}" for fault, rate in rates.items()) or "none"
        print(f"The reference engine is at http://{address} (faults: {faults})", flush=True)
        await stop.wait()


def run(options: Options) -> int:
    asyncio.run(_serve(options))
    return 0

"""The command line. Each command is a module with an `Options` model and a `run` function.

`proxy` is the exception: it starts a relay, and leaves its options to the audit process.
A module is imported only when its command is called, so that `auditor --help` is quick.
"""

import os
import sys
from collections.abc import Callable
from importlib import import_module

from auditor.util.errors import UsageError

COMMANDS = {
    "demo": "watch five lies being caught, each beside its fix",
    "proxy": "relay traffic to an engine and audit it",
    "worker": "audit without a relay: posted claims, and other replicas' runs",
    "check": "run a command through a proxy, and fail on any anomaly",
    "replay": "audit exports and HAR files",
    "export": "write a ledger's facts as JSON lines",
    "profile": "list, show, test or learn a profile",
    "doctor": "check the profile, upstream, store and ledger",
    "engine": "run the reference engine",
}


def _usage() -> str:
    commands = "\n".join(f"  {name:9}{summary}" for name, summary in COMMANDS.items())
    return (
        "usage: auditor COMMAND [OPTIONS]\n\n"
        "Catches workflow engines telling clients one thing while their store says another.\n\n"
        f"commands:\n{commands}\n\n"
        "`auditor COMMAND --help` lists its options. Each is also an AUDITOR_* variable."
    )


def _dispatch(arguments: list[str]) -> int:
    name, *rest = arguments
    if name in ("-h", "--help"):
        print(_usage())
        return 0
    if name == "--version":
        print("auditor", import_module("importlib.metadata").version("status-auditor"))
        return 0
    if name not in COMMANDS:
        raise UsageError(f"no command {name!r}; choose from {', '.join(COMMANDS)}")
    if name == "proxy":
        from auditor.service.relay_process import run_relay

        return run_relay(["auditor.cli.proxy_child", *rest])
    from auditor.cli.parsing import parse

    command = import_module(f"auditor.cli.{name}")
    code: int = command.run(parse(command.Options, f"auditor {name}", rest))
    return code


def _fail(message: str) -> int:
    from auditor.util.text import printable

    print(f"auditor: {printable(message)}", file=sys.stderr)
    return 2


def _open_closed_streams() -> None:
    """Else the first file or socket to be opened would stand in for a standard stream."""
    for name, mode in ("stdin", "r"), ("stdout", "w"), ("stderr", "w"):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode))  # noqa: SIM115


def main() -> int:
    _open_closed_streams()
    if len(sys.argv) < 2:
        print(_usage(), file=sys.stderr)
        return 2
    return guarded(lambda: _dispatch(sys.argv[1:]))


def guarded(command: Callable[[], int]) -> int:
    """Its exit code. An error that the user can mend becomes one line."""
    try:
        code = command()
        sys.stdout.flush()
        return code
    except OSError as error:
        # Python must not try to flush again at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # With a broken pipe the reader has what it wanted, as with `| head`.
        return 141 if isinstance(error, BrokenPipeError) else _fail(f"cannot finish: {error}")
    except UsageError as error:
        return _fail(str(error))
    except KeyboardInterrupt:
        return 130

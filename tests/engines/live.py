"""Running an installed app, and reading what the auditor made of its traffic."""

import os
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from tests.support.processes import auditor, eventually, fetch, free_port, running

#: The settle window, in seconds: room for a real engine on a busy machine.
SETTLE = 2
#: How long a store may trail, or a client stay silent, before that is ruled out.
DEADLINE = 2 * SETTLE


@contextmanager
def in_background(app, command, log, **variables):
    env = app.env | {name: str(value) for name, value in variables.items()}
    with running(command, log, cwd=app.folder, env=env, start_new_session=True) as process:
        try:
            yield process
        finally:
            # Its state is thrown away, and some servers ignore SIGTERM or leave workers behind.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def server(app, command, folder, ready, code=200, **variables):
    """The URL of an app that listens on PORT, once the path `ready` answers with `code`."""
    variables = {"PORT": free_port()} | variables
    url = f"http://127.0.0.1:{variables['PORT']}"
    log = folder / "server.log"
    with in_background(app, command, log, **variables) as process:

        def answers():
            assert process.poll() is None, log.read_text()
            return fetch(url + ready)[0] == code

        eventually(answers, 180, f"{app.folder.name} to answer")
        yield url


def drive(app, command, *scenarios, **variables):
    """Run the app's client for each scenario, a few at a time. Returns their last lines."""
    env = app.env | {name: str(value) for name, value in variables.items()}

    def run(scenario):
        words = [*command, *scenario.split()]
        done = subprocess.run(
            words, cwd=app.folder, env=env, capture_output=True, text=True, timeout=180
        )
        assert done.returncode == 0, f"{scenario}: {done.stdout}{done.stderr}"
        return done.stdout.splitlines()[-1]

    with ThreadPoolExecutor(3) as pool:
        return list(pool.map(run, scenarios))


def audited(folder, upstream, profile, **options):
    limits = {"settle": f"{SETTLE}s", "command_deadline": f"{DEADLINE}s", "sees": "all"}
    return auditor(folder, upstream, profile=profile, **limits, **options)


def found(proxy, until):
    """(kind, told, stored) of each anomaly, once `until` holds and every late rule has had time."""
    with suppress(AssertionError):
        eventually(until, 60)
    time.sleep(DEADLINE + 2 * SETTLE)
    return sorted(
        ((a["kind"], a["client_status"], a["persisted_status"]) for a in proxy.anomalies()), key=str
    )


def caught(proxy):
    return found(proxy, proxy.anomalies)


def assert_quiet(proxy, confirmed):
    """No anomaly, though the store bore out at least this many claims."""

    def confirmations():
        return proxy.metric("auditor_checks_total", verdict="consistent")

    assert found(proxy, lambda: confirmations() >= confirmed) == [], proxy.anomalies()
    assert confirmations() >= confirmed

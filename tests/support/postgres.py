"""A real PostgreSQL server on loopback."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.support.processes import eventually, free_port, missing, running


@contextmanager
def postgres_server(schema):
    """Its URL, once it has run the statements in `schema`."""
    debians = Path("/usr/lib/postgresql").glob("*/bin/initdb")
    found = shutil.which("initdb") or max(debians, default=None)
    programs = Path(found or missing("PostgreSQL is not installed")).resolve().parent
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
    port = free_port()
    with tempfile.TemporaryDirectory() as folder:
        password = Path(folder, "password")
        password.write_text("hush")
        if user:
            shutil.chown(folder, user)
        data, options = f"{folder}/data", {"user": user, "cwd": folder}
        init = [programs / "initdb", "-N", "-U", "me", "-A", "md5", "-E", "UTF8", "--no-locale"]
        subprocess.run(
            [*init, f"--pwfile={password}", data], check=True, capture_output=True, **options
        )
        address = ["-h", "127.0.0.1", "-p", str(port), "-k", ""]
        url = f"postgresql://me:hush@127.0.0.1:{port}/postgres"

        def connect():
            with suppress(psycopg.OperationalError):
                return psycopg.connect(url, autocommit=True)

        serve = [programs / "postgres", "-D", data, "-F", *address]
        with running(serve, f"{folder}/log", **options) as server:
            with eventually(connect) as connection:
                connection.execute(schema)
            yield url
            server.send_signal(signal.SIGINT)

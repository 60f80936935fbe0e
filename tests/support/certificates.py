"""Certificates for servers on loopback."""

import subprocess

from tests.support.processes import program


class Certificate:
    """A self-signed one for a name such as DNS:localhost. `ca` trusts all those in its folder."""

    def __init__(self, folder, name):
        self.file, self.key, self.ca = (folder / f"{n}.pem" for n in (name, f"{name}-key", "ca"))
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
        names = ["-subj", f"/O={name}", "-addext", f"subjectAltName={name}"]
        files = ["-keyout", self.key, "-out", self.file]
        command = [program("openssl"), *request.split(), *names, *files]
        subprocess.run(command, check=True, capture_output=True)
        with self.ca.open("a") as trusted:
            trusted.write(self.file.read_text())

"""Who may read and write.

The address that the port is bound to decides whether it is "on loopback", never the peer's
address: a service mesh or a reverse proxy makes the whole world look local.
"""

import hmac
from base64 import b64decode
from dataclasses import dataclass
from ipaddress import ip_address
from typing import Literal

from aiohttp import web
from yarl import URL

from auditor.admin.backend import Backend
from auditor.admin.problem import Problem

Need = Literal["health", "metrics", "read", "write"]

_CHALLENGES = {"read": 'Basic realm="auditor", charset="UTF-8"', "write": "Bearer"}


@dataclass
class Guard:
    backend: Backend
    on_loopback: bool = False

    def admit(self, request: web.Request, need: Need) -> None:
        """Raises `Problem` unless the request may go on."""
        if need == "health":
            return
        if self._from_another_origin(request):
            raise Problem(403, "a web page from another origin may not use the admin port")
        tokens = {"read": self.backend.read_token, "write": self.backend.write_token}
        # A token read from a file or a Kubernetes Secret often ends in a newline.
        if token := (tokens.get(need) or "").strip():
            if not hmac.compare_digest(_presented(request), _raw(token)):
                raise Problem(
                    401,
                    f"the {need} token is needed, as a Bearer token or a Basic password",
                    {"WWW-Authenticate": _CHALLENGES[need]},
                )
        elif self.on_loopback:
            if not self._is_own_name(request.headers.get("Host", "localhost")):
                raise Problem(403, "unknown Host: use localhost, or name it with --public-url")
        elif need != "metrics":
            raise Problem(
                403,
                "off loopback only health and metrics are served, "
                f"unless AUDITOR_{need.upper()}_TOKEN is set",
            )

    def _from_another_origin(self, request: web.Request) -> bool:
        headers = request.headers
        own = (f"http://{request.host}", f"https://{request.host}")
        if "Origin" in headers and headers["Origin"] not in own:
            return True
        # Following a link, as from an alert, shows the reply to the user and not to the linker.
        follows_link = request.method == "GET" and headers.get("Sec-Fetch-Dest") == "document"
        site = headers.get("Sec-Fetch-Site", "none")
        return site not in ("none", "same-origin") and not follows_link

    def _is_own_name(self, authority: str) -> bool:
        """False for a name that a stranger's DNS could point at this machine (rebinding).

        The port is left out of it, since a tunnel such as `kubectl port-forward` changes it.
        """
        try:
            name = (URL(f"//{authority}").host or "").removesuffix(".")
            public = self.backend.public_url
            if name.rpartition(".")[2] != "localhost" and not (public and name == URL(public).host):
                ip_address(name)
        except ValueError:
            return False
        return True


def _raw(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _presented(request: web.Request) -> bytes:
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() == "bearer":
        return _raw(value.strip())
    if scheme.lower() != "basic":
        return b""
    try:
        user, _, password = b64decode(value).partition(b":")
    except ValueError:
        return b""
    return password or user

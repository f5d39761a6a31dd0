"""Who may use the page."""

import hmac
import ipaddress
import os
import re
import secrets
import socket
from pathlib import Path

from plor_ros.errors import naming

_HOST_HEADER = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::[0-9]{1,5})?")
_TOKEN = re.compile(r"[\w-]{22}", re.ASCII)


class Access:
    """The rules for a server that listens on `address`. Beyond loopback, they include a token."""

    def __init__(self, address: str, token_file: Path) -> None:
        self.address = address
        self.token = "" if _is_loopback(address) else _lasting_token(token_file)
        computer = socket.gethostname().lower()
        self._names = {"localhost"}
        if self.token:
            self._names |= {address.lower(), computer, f"{computer}.local"}

    def link(self, port: int) -> str:
        host = socket.gethostname() if self.address in ("0.0.0.0", "::") else self.address
        query = f"?token={self.token}" if self.token else ""
        return f"http://{f'[{host}]' if ':' in host else host}:{port}/{query}"

    def refusal(self, host: str, origin: str | None) -> str:
        """Return why a request with these headers is refused, or nothing."""
        match = _HOST_HEADER.fullmatch(host.lower())
        name = match and (match[1] or match[2])
        # Another site can point a name of its own at this computer, but not a number.
        if not name or not (name in self._names or _as_address(name)):
            return "This server does not answer to that name. Use its IP address."
        if origin is not None and origin.lower().partition("://")[2] != host.lower():
            return "Other web sites may not use this server."
        return ""

    def admits(self, token: str) -> bool:
        given = token.encode(errors="replace")
        return not self.token or hmac.compare_digest(given, self.token.encode())


def _as_address(name: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(name)
    except ValueError:
        return None


def _is_loopback(name: str) -> bool:
    address = _as_address(name)
    return address.is_loopback if address else name == "localhost"


def _lasting_token(file: Path) -> str:
    """The token outlives the process, so that an open page carries on after a restart."""
    with naming(file):
        file.parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(file, os.O_RDWR | os.O_CREAT, 0o600), "r+", errors="replace") as stream:
            token = stream.read().strip()
            if not _TOKEN.fullmatch(token):
                token = secrets.token_urlsafe(16)
                stream.seek(0)
                stream.write(token)
                stream.truncate()
    return token

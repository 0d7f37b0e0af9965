"""Addresses as text: `host:port`, `[v6]:port` or `unix:///path`."""

import re
from functools import lru_cache
from ipaddress import IPv4Address, IPv6Address, ip_address

UNIX_PREFIX = "unix://"
_HOST = re.compile(r"[\w.:%-]{1,255}", re.ASCII)


def is_host(text: str) -> bool:
    return _HOST.fullmatch(text) is not None


def is_unusable(address: str) -> bool:
    """What a node announces in place of a host is kept in quotes."""
    return address.startswith(('"', '["'))


def join_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@lru_cache(maxsize=8192)
def split_address(address: str) -> tuple[str, int]:
    """The host and port. A Unix socket, or a name without a port, has port 0."""
    host, _, port = address.rpartition(":")
    if address.startswith(UNIX_PREFIX) or not (port.isascii() and port.isdigit() and len(port) < 6):
        return address, 0
    return host.removeprefix("[").removesuffix("]"), int(port)


@lru_cache(maxsize=8192)
def ip_of(host: str) -> IPv4Address | IPv6Address | None:
    """The host as an IP address, with IPv4-mapped forms unwrapped; None for a name."""
    try:
        ip = ip_address(host)
    except ValueError:
        return None
    return (ip.ipv4_mapped or ip) if isinstance(ip, IPv6Address) else ip


@lru_cache(maxsize=8192)
def is_loopback(address: str) -> bool:
    host, _ = split_address(address)
    ip = ip_of(host)
    return ip.is_loopback if ip else host == "localhost" or address.startswith(UNIX_PREFIX)

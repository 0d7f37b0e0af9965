"""Hosts, ports and networks as users type them. Faults raise ValueError, and repeat no input."""

import re
from ipaddress import ip_address, ip_network

from redismon.facts.address import join_address

_NAME = re.compile(r"[a-z0-9_][a-z0-9_-]{0,62}(\.[a-z0-9_][a-z0-9_-]{0,62})*\.?")
_PATTERN = re.compile(r"[a-z0-9_*?.-]{1,253}")
_NUMERIC = re.compile(r"[.*]*[0-9][0-9.*]*")


def parse_host_port(text: str, *, lowest_port: int = 1) -> tuple[str, int | None]:
    text = text.strip()
    if re.search(r"[\s,;]", text):
        raise ValueError("an address cannot contain a space or a comma; give each one separately")
    if bracketed := re.fullmatch(r"\[([^\]]*)\](?::(.*))?", text):
        host, port = bracketed.groups()
    elif text.count(":") > 1:
        raise ValueError(
            "there are too many colons; put an IPv6 address in brackets, as in [::1]:6379"
        )
    else:
        host, colon, port = text.partition(":")
        port = port if colon else None
    if port is None:
        return parse_host(host), None
    if not re.fullmatch(r"[0-9]{1,5}", port) or not lowest_port <= int(port) <= 65535:
        raise ValueError(f"the port must be a number from {lowest_port} to 65535")
    return parse_host(host), int(port)


def parse_host(text: str) -> str:
    if not text:
        raise ValueError("the host is missing")
    if len(text) > 254:
        raise ValueError("the host name is too long")
    if text.isdigit():
        raise ValueError("a port needs its host, as in localhost:6379")
    if ":" in text or _NUMERIC.fullmatch(text):
        try:
            return str(ip_address(text))
        except ValueError:
            raise ValueError("the host is not a valid IP address") from None
    try:
        name = text.lower() if text.isascii() else text.encode("idna").decode()
    except UnicodeError:
        name = ""
    if len(name) > 254 or not _NAME.fullmatch(name):
        raise ValueError("the host is not a valid name or IP address")
    return name


def parse_listen(text: str) -> str:
    """A port alone is on loopback; `:port` is on every interface, as in Prometheus."""
    text = text.strip()
    if "://" in text:
        raise ValueError("expected host:port, without a scheme")
    prefix = "127.0.0.1:" if text.isdigit() else "0.0.0.0" if re.match(r":\d", text) else ""
    host, port = parse_host_port(prefix + text, lowest_port=0)
    if port is None:
        raise ValueError("expected host:port, such as 127.0.0.1:19121")
    return join_address(host, port)


def parse_mapped_address(text: str) -> str:
    """`host:port` or a bare `host`, spelled as discovery spells them."""
    if text.count(":") > 1 and not text.startswith("["):
        return parse_host(text)
    host, port = parse_host_port(text)
    return host if port is None else join_address(host, port)


def parse_own_host(text: str) -> str:
    """As in a Host header. A port is dropped, since every port is accepted."""
    if "/" in text or "*" in text:
        raise ValueError("expected a name such as redismon.example.com, not a URL or a pattern")
    is_bare_ipv6 = text.count(":") > 1 and not text.startswith("[")
    return parse_host(text) if is_bare_ipv6 else parse_host_port(text)[0]


def parse_allowed(text: str) -> str:
    """A network, an address or a name pattern."""
    text = text.strip().lower()
    try:
        network = ip_network(text, strict=False)
    except ValueError:
        if _PATTERN.fullmatch(text) and not _NUMERIC.fullmatch(text):
            return text
        raise ValueError(
            "expected a network (10.0.0.0/8), an address, or a name pattern (*.example.com), "
            "without a port"
        ) from None
    return str(network if "/" in text else network.network_address)

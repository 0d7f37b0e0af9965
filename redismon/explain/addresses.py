"""What can be told from a pasted address."""

import re
from functools import lru_cache

from redismon.explain.diagnoses import identity
from redismon.explain.diagnoses.row import LoggedCause
from redismon.facts.address import ip_of, is_loopback, split_address

_MASK = re.compile(r"(?i)(?:^|[.:_-])x+(?:$|\.\D)|\*$|^[<{\[]\D*$|^[a-z_]*ip$|redacted|masked")
_VARIABLE = re.compile(r"\$[{(A-Za-z_]|\{\{|%\w+%")


def is_masked(address: str) -> bool:
    """Two masked addresses can look alike, and be different."""
    return _MASK.search(split_address(address)[0]) is not None


def is_name_of(connected_to: str, pod: str | None) -> bool:
    """A StatefulSet's pod has a DNS name that begins with its own."""
    return pod is not None and pod[-1].isdigit() and connected_to.startswith(f"{pod}.")


def is_own(connected_to: str, own: str | None, port: int | None) -> bool:
    """Whether a server with this address, and listening on this port, connects to itself."""
    if is_loopback(connected_to):
        return split_address(connected_to)[1] == port
    return connected_to == own and not is_masked(connected_to)


def is_plain_ip(address: str | None) -> bool:
    """One that means the same server wherever it is used."""
    ip = ip_of(split_address(address)[0]) if address else None
    return ip is not None and not ip.is_loopback and not ip.is_unspecified


@lru_cache(maxsize=256)
def why_unusable(address: str, peer: str | None) -> LoggedCause | None:
    """Why others cannot connect to it. The loopback works unless a peer has another address."""
    host, _ = split_address(address)
    ip = ip_of(host)
    if _VARIABLE.search(host):
        return identity.VARIABLE
    if not host.strip("\"'"):
        return identity.NO_HOST if ":" in address else None
    if ip is not None and ip.is_unspecified:
        return identity.WILDCARD
    if address.endswith(":0") and host != address:
        return identity.PORT_ZERO
    return identity.LOOPBACK if is_loopback(address) and is_plain_ip(peer) else None

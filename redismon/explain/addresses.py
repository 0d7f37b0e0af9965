"""What can be told from a pasted address."""

import re

from redismon.facts.address import is_loopback, split_address

_MASK = re.compile(r"(?i)(?:^|[.:_-])x+(?:$|\.\D)|\*$|^[<{\[]\D*$|^[a-z_]*ip$|redacted|masked")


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

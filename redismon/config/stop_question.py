"""A question to the gate, as a user types it. Faults raise ValueError, and repeat no input."""

import re
from collections.abc import Callable, Sequence

from redismon.config.addresses import parse_host
from redismon.config.fields import parse_name
from redismon.config.targets import parse_target
from redismon.facts.planned import StopQuestion

MOST_NAMES = 1000
MOST_HOSTS = 100  # each may need a lookup, and anyone who reaches the daemon may ask


def parse_question(
    *,
    nodes: Sequence[str] = (),
    run_ids: Sequence[str] = (),
    hosts: Sequence[str] = (),
    zones: Sequence[str] = (),
    for_good: bool = False,
) -> StopQuestion:
    count = len(nodes) + len(run_ids) + len(hosts) + len(zones)
    if not count:
        raise ValueError("give a node, such as node=10.0.0.5:6379, or a run_id, a host or a zone")
    if count > MOST_NAMES or len(hosts) > MOST_HOSTS:
        raise ValueError(f"give at most {MOST_HOSTS} hosts, and {MOST_NAMES:,} names in all")
    if nodes and run_ids:
        raise ValueError("give the nodes either by address or by run_id")
    return StopQuestion(
        _each("node", _address, nodes) + _each("run_id", _run_id, run_ids),
        _each("host", _host, hosts),
        _each("zone", parse_name, zones),
        for_good,
    )


def _each(name: str, parse: Callable[[str], str], texts: Sequence[str]) -> tuple[str, ...]:
    try:
        return tuple(sorted({parse(text) for text in texts}))
    except ValueError as error:
        raise ValueError(f"{name}: {error}") from None


def _address(text: str) -> str:
    return parse_target(text).address


def _run_id(text: str) -> str:
    if not re.fullmatch("[0-9a-f]{40}", text):
        raise ValueError("expected the 40 characters of run_id in the server's INFO")
    return text


def _host(text: str) -> str:
    if text.count(":") == 1:
        raise ValueError("expected a name or an IP address, without a port")
    return parse_host(text.strip().removeprefix("[").removesuffix("]"))

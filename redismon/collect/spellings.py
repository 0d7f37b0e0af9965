"""The other ways to write the addresses and hosts in a question to the gate."""

import asyncio
import socket
from collections.abc import Callable
from itertools import filterfalse

from msgspec.structs import replace

from redismon.collect.resolver import LookupFailed, Resolver
from redismon.config.stop_question import MOST_HOSTS
from redismon.facts.address import ip_of, join_address, split_address
from redismon.facts.planned import StopQuestion

LOOKUPS_TAKE = 3.0
THIS_MACHINE = ("127.0.0.1", "::1", "localhost")


async def with_spellings(
    question: StopQuestion, resolver: Resolver, is_known: Callable[[str], bool] = lambda _: False
) -> StopQuestion:
    """A node that is known by the name given needs no lookup."""
    addresses = [each for each in question.nodes if split_address(each)[1] and not is_known(each)]
    hosts = dict.fromkeys((*question.hosts, *(split_address(each)[0] for each in addresses)))
    names = [*filter(ip_of, hosts), *[*filterfalse(ip_of, hosts)][:MOST_HOSTS]]
    found = await asyncio.gather(*(_ip_addresses(name, resolver) for name in names))
    ips = dict(zip(names, found, strict=True))
    spellings = {}
    for address in addresses:
        host, port = split_address(address)
        spellings[address] = tuple(join_address(ip, port) for ip in ips.get(host, ()))
    for host in question.hosts:
        is_here = host == socket.gethostname().lower() or any(map(_is_this_machine, ips[host]))
        spellings[host] = (*ips[host], *(THIS_MACHINE if is_here else ()))
    return replace(question, spellings=spellings)


async def _ip_addresses(host: str, resolver: Resolver) -> tuple[str, ...]:
    try:
        async with asyncio.timeout(LOOKUPS_TAKE):
            return tuple(str(ip_of(each) or each) for each in await resolver.resolve(host))
    except (LookupFailed, TimeoutError):
        return ()


def _is_this_machine(host: str) -> bool:
    """The other loopback addresses are left apart, since they often stand in for machines."""
    ip = ip_of(host)
    if ip is None or ip.is_loopback or ip.is_unspecified:
        return host in THIS_MACHINE
    family = socket.AF_INET6 if ip.version == 6 else socket.AF_INET
    try:
        with socket.socket(family, socket.SOCK_DGRAM) as probe:
            probe.bind((host, 0))  # sends nothing, and works only for an address of ours
    except OSError:
        return False
    return True

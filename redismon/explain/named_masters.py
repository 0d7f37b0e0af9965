"""Which master each pasted Sentinel names for each group."""

from collections.abc import Iterator, Sequence

from redismon.explain.addresses import is_masked
from redismon.explain.deployment import PastedDeployment
from redismon.explain.logs import Logs
from redismon.explain.pasted_node import PastedNode
from redismon.explain.provenance import Lines
from redismon.explain.quotes import Quote
from redismon.explain.sentinel_replies import SentinelReplies
from redismon.facts.address import ip_of, split_address
from redismon.facts.info import Info
from redismon.facts.sample import Sample
from redismon.facts.sentinel import Group, Instance, SentinelSet

_Claim = tuple[str, str, str, Quote]  # by whom, the group, and its master


def named_masters(
    logs: Logs, nodes: Sequence[PastedNode], replies: SentinelReplies
) -> PastedDeployment:
    deployment, quotes = PastedDeployment(0.0), []
    claims = [claim for claim in _claims(logs, nodes, replies) if not is_masked(claim[2])]
    views: dict[str, list[Group]] = {}
    for observer, group, master, quote in claims:
        earlier = views.setdefault(group, [])
        # A name and an IP address can be one server.
        if not earlier or _is_ip(earlier[0].master.address) == _is_ip(master):
            name = deployment.name(None, observer)
            deployment.add(name, current=Sample(0.0, Info(), "sentinel"), role="sentinel")
            earlier.append(Group(group, name, 0.0, Instance(master, frozenset())))
            quotes.append(quote)
    deployment.lines["sentinel_quorum"] = Lines(quotes)
    names = tuple(deployment.addresses)
    groups = {group: tuple(each) for group, each in views.items()}
    return deployment.close(sentinels=[SentinelSet(names[0], groups, names)] if names else [])


def _claims(logs: Logs, nodes: Sequence[PastedNode], replies: SentinelReplies) -> Iterator[_Claim]:
    """A log that ends before a failover names the old master, and so does an earlier INFO."""
    replaced = {address for server in logs.sentinels for address in server.sentinel.former_masters}
    for server in logs.sentinels:
        for group, (master, line) in server.sentinel.masters.items():
            if master not in replaced:
                place = f"the Sentinel at line {line.quote.number}"
                yield server.name or place, group, master, line.quote
    for (observer, group), (master, quote) in replies.masters.items():
        if master not in replaced:
            yield observer.label or observer.address or "this Sentinel", group, master, quote
    for name, printout in {node.name: node.latest for node in nodes}.items():
        for key, row in printout.sentinel_groups():
            if "name" in row and "address" in row and row["address"] not in replaced:
                yield name, row["name"], row["address"], printout.quotes[key]


def _is_ip(address: str) -> bool:
    return ip_of(split_address(address)[0]) is not None

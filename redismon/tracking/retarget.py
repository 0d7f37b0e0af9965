"""What is forgotten when a target is taken out of its deployment."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from redismon.tracking.directory import Directory
from redismon.tracking.state import Tracked


def adopt_targets(
    tracked: Tracked, directory: Directory, named: Collection[str], discover: bool, now: float
) -> None:
    endpoints = tracked.endpoints
    former = {each.origin.target for each in endpoints.values()} - {None, *named}
    if not discover:
        kept = {a for a, each in endpoints.items() if each.named and a in named}
        kept |= {a for a, each in endpoints.items() if each.unwatched and not former}
        _keep_only(kept, (), tracked, directory)
    elif former:
        kept, tied = _known_through(named, tracked)
        _keep_only(kept, named, tracked, directory)
        tracked.groups.keep_only(tied)
    for address in named:
        if address not in tracked.pools:
            directory.add_target(address, address, now)


def known_only_through(targets: Collection[str], tracked: Tracked) -> set[str]:
    """The nodes that would be forgotten with these targets."""
    if not targets:
        return set()
    others = {each.origin.target for each in tracked.endpoints.values()} - {None, *targets}
    return tracked.endpoints.keys() - _known_through(others, tracked)[0]


def _known_through(targets: Collection[str | None], tracked: Tracked) -> tuple[set[str], set[str]]:
    """The nodes that stay with these targets, and every address that is tied to them."""
    endpoints = tracked.endpoints
    staying = [a for a, each in endpoints.items() if each.origin.target in targets]
    # Discovered nodes that are tied to a target stay: one that is down is not found again.
    tied = _tied_to(staying, tracked)
    found = (a for a, each in endpoints.items() if not (each.origin.target or each.same_as))
    return {*staying, *tied.intersection(found)}, tied


def _keep_only(
    addresses: set[str], pools: Collection[str], tracked: Tracked, directory: Directory
) -> None:
    gone = [each for each in tracked.endpoints.values() if each.address not in addresses]
    for endpoint in gone:
        if endpoint.server is not None and not endpoint.same_as:
            tracked.timelines.release(endpoint.server.id)
    directory.remove(endpoint.address for endpoint in gone)
    directory.keep_pools(pools)


def _tied_to(addresses: list[str], tracked: Tracked) -> set[str]:
    peers = defaultdict(list)
    for group in _groups(tracked):
        for address in group[1:]:
            peers[group[0]].append(address)
            peers[address].append(group[0])
    found, waiting = set(addresses), list(addresses)
    while waiting:
        new = set(peers[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def _groups(tracked: Tracked) -> Iterator[Sequence[str]]:
    for endpoint in tracked.endpoints.values():
        yield endpoint.address, *endpoint.resolved, *filter(None, [endpoint.same_as])
    for address, presence in tracked.presences.items():
        yield address, *presence.neighbours
    for link in tracked.links:
        yield link.pair.key
    for cluster in tracked.groups.clusters:
        yield list(cluster.addresses.values())
    for sentinels in tracked.groups.sentinels:
        masters = (group.master.address for group in sentinels.groups)
        yield [*sentinels.addresses, *filter(None, masters)]

"""What a core forgets when a target is taken out of its deployment."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from redismon.engine.memory import Memory


def drop_former_targets(memory: Memory, named: Collection[str]) -> None:
    """Forget them, and the discovered nodes that have no tie to a target that stays.

    The other discovered nodes are kept, since one that is down could not be found again.
    """
    staying = [a for a, node in memory.nodes.items() if node.origin.target in named]
    tied = _tied_to(staying, memory)
    for address, node in list(memory.nodes.items()):
        is_discovered = node.origin.target is None and not node.same_as
        if node.origin.target not in named and not (is_discovered and address in tied):
            del memory.nodes[address]
    for name in [name for name in memory.pools if name not in named]:
        del memory.pools[name]
    memory.clusters[:] = [c for c in memory.clusters if not tied.isdisjoint(c.addresses.values())]
    memory.sentinels[:] = [s for s in memory.sentinels if not tied.isdisjoint(s.addresses)]


def _tied_to(addresses: list[str], memory: Memory) -> set[str]:
    peers = defaultdict(list)
    for group in _groups(memory):
        for address in group[1:]:
            peers[group[0]].append(address)
            peers[address].append(group[0])
    found, waiting = set(addresses), list(addresses)
    while waiting:
        new = set(peers[waiting.pop()]) - found
        found |= new
        waiting += new
    return found


def _groups(memory: Memory) -> Iterator[Sequence[str]]:
    for node in memory.nodes.values():
        others = (node.same_as,) if node.same_as else node.neighbours
        yield node.address, *node.resolved, *others
    for link in memory.links:
        yield link.key
    for cluster in memory.clusters:
        yield list(cluster.addresses.values())
    for sentinels in memory.sentinels:
        masters = (group.master.address for group in sentinels.groups.values())
        yield [*sentinels.addresses, *filter(None, masters)]

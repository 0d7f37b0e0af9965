"""Sentinel's hello messages, which move a replication offset without being writes."""

from collections.abc import Iterable
from typing import NamedTuple

from redismon.facts.sentinel import Group, SentinelSet

# Each Sentinel sends one at the first tick of its timer after 2 s.
SENT_EVERY = 2.1
# Bytes of the PUBLISH command, its channel, a run id, two epochs and the commas.
FIXED_PART = 104


class Hellos(NamedTuple):
    """What the Sentinels of a group publish on its master."""

    senders: int = 0
    size: int = 0  # bytes of each, at most

    def sent_in(self, seconds: float) -> int:
        return int(self.senders * seconds / SENT_EVERY)


NO_HELLOS = Hellos()


def hellos_by_node(sets: Iterable[SentinelSet]) -> dict[str, Hellos]:
    found = {}
    for sentinels in sets:
        for views in sentinels.views.values():
            group, hellos = views[0], _hellos_of(views)
            for instance in (group.master, *group.replicas):
                found[sentinels.place_of(instance)] = hellos
    return found


def _hellos_of(views: tuple[Group, ...]) -> Hellos:
    """A hello names the group, the Sentinel that sends it, and the master."""
    group = views[0]
    listed = (group.master, *group.replicas, *(group.peers or ()))
    addresses = [*(each.address for each in listed), *(view.observer for view in views)]
    longest = max(map(len, addresses))
    return Hellos(group.usable, FIXED_PART + len(group.name.encode()) + 2 * longest)

"""A deployment in which some nodes have stopped.

The gate needs another one for each node of a host, and reads little of it. So a node or a link is
changed only when it is read.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import TypeVar

from msgspec.structs import replace

from redismon.facts.cluster import Cluster
from redismon.facts.observations import Failure, FailureKind
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot
from redismon.snapshot.voters import Voters, voters_of

_STOPPED = Failure(FailureKind.REFUSED, "it would be stopped")
T = TypeVar("T")


class _Changed(Mapping[str, T]):
    def __init__(self, before: Mapping[str, T], change: Callable[[str, T], T]) -> None:
        self._before, self._change = before, change
        self._read: dict[str, T] = {}

    def __getitem__(self, key: str) -> T:
        if key not in self._read:
            self._read[key] = self._change(key, self._before[key])
        return self._read[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._before)

    def __len__(self) -> int:
        return len(self._before)


def stopped(addresses: Collection[str], snapshot: Snapshot) -> Snapshot:
    """At the moment when these nodes have stopped, before any failover."""
    if not addresses:
        return snapshot
    broken: dict[Link, Link] = {}  # links are compared by identity

    def link_after(_: str, link: Link) -> Link:
        has_no_replica = link.replica in addresses and snapshot.above.get(link.replica) is link
        if not (has_no_replica or link.upstream in addresses):
            return link
        down = replace(link, state="down", last_known="down", working=False, line=None)
        return broken.setdefault(link, down)

    def links_after(upstream: str, links: Sequence[Link]) -> Sequence[Link]:
        return [link_after(upstream, link) for link in links]

    def voters_after(anchor: str, _: Voters) -> Voters:
        [cluster] = (each for each in snapshot.clusters if each.anchor == anchor)
        return _voters_without(addresses, cluster, snapshot)

    return replace(
        snapshot,
        nodes=_Changed(snapshot.nodes, lambda at, node: _down(node) if at in addresses else node),
        above=_Changed(snapshot.above, link_after),
        below=_Changed(snapshot.below, links_after),
        voters=_Changed(snapshot.voters, voters_after),
    )


def _down(node: Node) -> Node:
    return replace(node, failure=_STOPPED, is_down=True, current=None)


def _voters_without(addresses: Collection[str], cluster: Cluster, snapshot: Snapshot) -> Voters:
    if (key := (Voters, cluster.anchor)) not in snapshot.derived:
        all_down = {address: _down(node) for address, node in snapshot.nodes.items()}
        both = snapshot.nodes, all_down
        snapshot.derived[key] = [voters_of(cluster, nodes, snapshot.now) for nodes in both]
    before, at_worst = snapshot.derived[key]
    had_failed = set(before.failed)
    failed = [each for each in at_worst.failed if each in addresses or each in had_failed]
    unread = [each for each in before.unread if each not in addresses]
    answering = [each for each in before.answering if each not in addresses]
    return Voters(before.count, tuple(failed), tuple(unread), tuple(answering), before.bus)

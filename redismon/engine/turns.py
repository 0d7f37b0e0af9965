"""The few nodes whose turn it is to describe their cluster or their Sentinel groups."""

from collections.abc import Iterable, Mapping

from redismon.facts import commands
from redismon.facts.unknown import lowest_if_unknown
from redismon.snapshot.snapshot import Snapshot
from redismon.tracking.endpoint import Endpoint

STRAY_VIEW_EVERY = 10.0  # for a cluster node that no known cluster lists
CLUSTER_VIEWS_A_ROUND = 2
FIRST_VIEWS_A_ROUND = 6  # so that one check hears from every member of a usual cluster
SENTINEL_VIEWS_A_ROUND = 30  # of one group each; with more groups, the Sentinels take turns
HANGS_AFTER = 2.0  # a node that keeps a poll waiting longer loses its turn


class Turns:
    def __init__(
        self, snapshot: Snapshot, endpoints: Mapping[str, Endpoint], viewed_at: Mapping[str, float]
    ) -> None:
        def able(addresses: Iterable[str]) -> list[str]:
            return [address for address in addresses if _can_view(address, snapshot)]

        in_sets = {address for sentinels in snapshot.sentinels for address in sentinels.addresses}
        self._strays = able(
            node.address
            for node in snapshot.watched
            if node.current
            and (node.current.info.cluster_enabled or node.current.role == "sentinel")
            and node.membership is None
            and node.address not in in_sets
        )
        # The nodes of each group, and how many of them are asked in a round.
        self._groups = [
            (able(sentinels.addresses), max(SENTINEL_VIEWS_A_ROUND // len(sentinels.views), 1))
            for sentinels in snapshot.sentinels
        ]
        self.sentinels_in_every_round = [
            address for group, count in self._groups if len(group) <= count for address in group
        ]
        for cluster in snapshot.clusters:
            members = able(cluster.addresses.values())
            unasked = [a for a in members if a not in cluster.opinions and a not in viewed_at]
            self._groups += [(members, CLUSTER_VIEWS_A_ROUND), (unasked, FIRST_VIEWS_A_ROUND)]
        self.viewed_at = {
            address: lowest_if_unknown(
                viewed_at.get(address, endpoints[address].contact.asked.view_at)
            )
            for addresses, _ in (*self._groups, (self._strays, 0))
            for address in addresses
        }

    def __bool__(self) -> bool:
        return bool(self.viewed_at)

    def viewers(self, now: float) -> set[str]:
        viewed_at = self.viewed_at
        strays = [each for each in self._strays if now - viewed_at[each] > STRAY_VIEW_EVERY]
        viewers: set[str] = set()
        for addresses, count in (*self._groups, (strays, CLUSTER_VIEWS_A_ROUND)):
            viewers.update(sorted(addresses, key=viewed_at.__getitem__)[:count])
        return viewers


def _can_view(address: str, snapshot: Snapshot) -> bool:
    node = snapshot.nodes.get(address)
    if node is None or node.current is None or node.current.info.loading:
        return False
    return node.waiting_for < HANGS_AFTER and commands.CLUSTER_NODES not in node.refused

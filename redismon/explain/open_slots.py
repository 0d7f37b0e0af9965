"""The open slots that `redis-cli --cluster check` lists."""

import re
from collections.abc import Iterator

from redismon.explain.deployment import PastedDeployment
from redismon.explain.provenance import Lines
from redismon.explain.quotes import Quote
from redismon.facts.cluster import Cluster, ClusterView, Opinion

MOST_NODES = 1000
_OPEN = re.compile(r"Node (\S{1,300}) has slots in (?:migrating|importing) state \(?([\d,]{1,999})")


class OpenSlots:
    def __init__(self) -> None:
        self.lines = 0
        self._slots: dict[str, set[int]] = {}  # by node
        self._quotes: dict[str, Quote] = {}

    def read(self, line: str, file: str, number: int) -> bool:
        found = _OPEN.search(line) if " has slots in " in line else None
        if found and len(self._slots) < MOST_NODES:
            self.lines += 1
            slots = self._slots.setdefault(found[1], set())
            slots.update(int(slot) for slot in found[2].split(",") if 0 < len(slot) < 6)
            self._quotes[found[1]] = Quote(file, number, found[0])
        return found is not None

    def deployments(self) -> Iterator[PastedDeployment]:
        deployment = PastedDeployment(0.0)
        anchor = deployment.name(None)
        opinions = {
            node: Opinion(0.0, 0, 0, 0.0, tuple((slot, 0.0) for slot in slots))
            for node, slots in self._slots.items()
        }
        deployment.lines["cluster_degraded"] = Lines(list(self._quotes.values()))
        views = (ClusterView(anchor, 0.0, {}),)
        yield deployment.close(clusters=[Cluster(anchor, views, opinions=opinions)])

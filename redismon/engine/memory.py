"""All that a core remembers between steps. It can be saved and loaded."""

from msgspec import Struct, field

from redismon.engine.alerts import Alert
from redismon.facts.cluster import Cluster
from redismon.facts.events import Event
from redismon.facts.sentinel import SentinelSet
from redismon.model.lineage import Lineage
from redismon.model.link import Link
from redismon.model.node import Node
from redismon.report.units import on_calendar


class Memory(Struct):
    judged_at: float | None = None
    nodes: dict[str, Node] = {}
    links: list[Link] = []
    clusters: list[Cluster] = []
    sentinels: list[SentinelSet] = []
    lineage: Lineage = field(default_factory=Lineage)
    # The addresses behind each named target that has several.
    pools: dict[str, tuple[str, ...]] = {}
    # Addresses that were replaced, and that a Sentinel still lists as down.
    retired: set[str] = set()
    alerts: list[Alert] = []
    events: list[Event] = []

    def check(self) -> None:
        """Raises ValueError for what a file can hold, and no core could have left behind."""
        if any(address != node.address for address, node in self.nodes.items()):
            raise ValueError("a node is kept under another address")
        times = [event.time for event in self.events] + [a.started_at for a in self.alerts]
        if any(time != on_calendar(time) for time in times):
            raise ValueError("a time is outside the calendar")

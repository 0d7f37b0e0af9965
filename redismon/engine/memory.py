"""All that a core remembers between steps. It can be saved and loaded."""

from msgspec import Struct, field

from redismon.engine.alerts import Alert
from redismon.model.cluster import Cluster
from redismon.model.events import Event
from redismon.model.lineage import Lineage
from redismon.model.link import Link
from redismon.model.node import Node
from redismon.model.sentinel import SentinelSet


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

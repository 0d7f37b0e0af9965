"""A Sentinel group, as the Sentinel that was asked last described it."""

from collections.abc import Mapping

from msgspec import Struct


class Instance(Struct, frozen=True, gc=False):
    address: str
    flags: frozenset[str]

    @property
    def is_down(self) -> bool:
        return not self.flags.isdisjoint(("s_down", "o_down"))


class Group(Struct, frozen=True):
    name: str
    observer: str
    time: float
    master: Instance
    quorum: int | None = None
    replicas: tuple[Instance, ...] = ()
    # The other Sentinels; None where the observer would not say.
    peers: tuple[Instance, ...] | None = None

    @property
    def chosen(self) -> Instance:
        """The master. The Sentinel that leads a failover names the old one until it is done."""
        return next((each for each in self.replicas if "promoted" in each.flags), self.master)

    @property
    def usable(self) -> int:
        return 1 + sum(not peer.is_down for peer in self.peers or ())

    @property
    def needed(self) -> int:
        """The quorum declares the master down; a majority then has to elect a leader."""
        return max(self.quorum or 1, (len(self.peers or ()) + 1) // 2 + 1)

    @property
    def lacks_quorum(self) -> bool:
        return self.peers is not None and self.usable < self.needed


class SentinelSet(Struct, frozen=True, eq=False):
    """Sentinels that watch the same groups."""

    anchor: str  # the first one asked: a label that stays the same
    groups: Mapping[str, Group] = {}
    addresses: tuple[str, ...] = ()  # of their nodes

    @property
    def key(self) -> tuple[str, None]:
        return self.anchor, None

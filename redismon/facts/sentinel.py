"""Sentinel groups, as each Sentinel describes them."""

from collections import Counter
from collections.abc import Iterator, Mapping

from msgspec import Struct
from msgspec.structs import replace

from redismon.facts.unknown import lowest_if_unknown

HELLO_CHANNEL = "__sentinel__:hello"


class Instance(Struct, frozen=True, gc=False):
    address: str
    flags: frozenset[str]
    # Of a replica:
    priority: int | None = None
    link_down_seconds: float | None = None
    unanswered_seconds: float | None = None  # since it last replied to a ping
    was_reached: bool | None = None  # it has answered the Sentinel at this address
    id: str | None = None  # a Sentinel's own id, or a server's run id
    voted_epoch: int | None = None  # of a Sentinel: the last election in which it told its vote

    @property
    def is_down(self) -> bool:
        return not self.flags.isdisjoint(("s_down", "o_down"))

    @property
    def is_reachable(self) -> bool:
        return not self.is_down and "disconnected" not in self.flags


class Group(Struct, frozen=True):
    """One Sentinel's view of one master."""

    name: str
    observer: str
    time: float
    master: Instance
    quorum: int | None = None
    replicas: tuple[Instance, ...] = ()
    # The other Sentinels; None where the observer would not say.
    peers: tuple[Instance, ...] | None = None
    epoch: int | None = None
    down_after: float | None = None
    failover_timeout: float | None = None
    settings: Mapping[str, str] = {}  # as SENTINEL SET spells them; a script only if it is set
    tried_by: float | None = None  # a failover that has promoted nobody began no later than this

    @property
    def chosen(self) -> Instance:
        """The master. The Sentinel that leads a failover names the old one until it is done."""
        return next((each for each in self.replicas if "promoted" in each.flags), self.master)

    @property
    def is_failing_over(self) -> bool:
        return "failover_in_progress" in self.master.flags

    @property
    def voted_epoch(self) -> int:
        """Only a Sentinel that has tried to lead a failover has asked for votes."""
        return max((peer.voted_epoch or 0 for peer in self.peers or ()), default=0)

    def following(self, earlier: "Group | None") -> "Group":
        """With `tried_by`, which no reply gives. A failover that succeeds raises the epoch."""
        has_held_a_vote = self.epoch is not None and self.voted_epoch > self.epoch
        if earlier is None:
            is_new, tried_by = has_held_a_vote, None
        elif earlier.epoch != self.epoch:
            is_new, tried_by = False, None
        else:
            is_new = has_held_a_vote and self.voted_epoch > earlier.voted_epoch
            # A reset or a restart ends the wait, and erases the votes.
            tried_by = earlier.tried_by if has_held_a_vote or not self.peers else None
        if is_new or (self.is_failing_over and self.peers == ()):
            tried_by = self.time
        return self if tried_by is None else replace(self, tried_by=tried_by)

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
    views: Mapping[str, tuple[Group, ...]] = {}  # by group name, and the likeliest true one first
    addresses: tuple[str, ...] = ()  # of their nodes
    # From each address as a Sentinel spells it, to its node's.
    places: Mapping[str, str] = {}

    @property
    def key(self) -> tuple[str, None]:
        return self.anchor, None

    @property
    def groups(self) -> Iterator[Group]:
        return (views[0] for views in self.views.values())

    def place_of(self, instance: Instance) -> str:
        return self.places.get(instance.address, instance.address)


def by_likelihood(views: list[Group]) -> tuple[Group, ...]:
    """The newest configuration wins, then the majority. One that is cut off sees more down."""
    named = Counter(view.chosen.address for view in views)

    def doubt(view: Group) -> tuple[float, bool, int, int, float]:
        down = sum(each.is_down for each in (*view.replicas, *(view.peers or ())))
        epoch, support = lowest_if_unknown(view.epoch), named[view.chosen.address]
        return -epoch, view.chosen is view.master, -support, down, -view.time

    return tuple(sorted(views, key=doubt))

"""A cluster, as a few of its members have lately described it."""

from collections import Counter
from collections.abc import Mapping
from zlib import crc32

from msgspec import Struct

SLOTS = 16384
VIEWS_KEPT = 3
VIEW_LASTS = 15.0


class Member(Struct, frozen=True, gc=False):
    """A CLUSTER NODES line."""

    id: str
    address: str | None
    flags: frozenset[str]
    master_id: str | None = None
    slots: int = 0
    hostname: str | None = None
    epoch: int | None = None
    ranges: int = 0  # a checksum of which slots it serves
    moving: tuple[int, ...] = ()  # slots that it migrates or imports; only on its own line
    bus_port: int | None = None
    was_reached: bool | None = None  # it answers the observer at this address
    is_out_of_reach: bool = False  # the observer cannot connect to it, or gets no pong

    @property
    def is_master(self) -> bool:
        return "master" in self.flags

    @property
    def label(self) -> str:
        """Its name where no address is known."""
        return f"node-{self.id[:8]}"


class ClusterView(Struct, frozen=True):
    observer: str
    time: float
    members: Mapping[str, Member]

    def authority(self) -> tuple[int, float]:
        """Each failover raises the epoch, so a view that has missed one counts for less."""
        epochs = (member.epoch or 0 for member in self.members.values() if member.slots)
        return max(epochs, default=0), self.time


class Opinion(Struct, frozen=True, gc=False):
    """The gist of one member's latest view. It is kept for every member, unlike the view."""

    time: float
    slots: int  # checksums of who serves which slots, and of those masters' epochs
    epochs: int
    since: float  # when it first gave those two
    moving: tuple[tuple[int, float], ...] = ()  # each open slot, and when it was first seen so
    roster: int = 0  # a checksum of the ids that it lists
    unreached: tuple[str, ...] = ()  # the ids that are out of its reach, and not marked as failed

    @classmethod
    def of(cls, view: ClusterView, earlier: "Opinion | None") -> "Opinion":
        masters = sorted((m for m in view.members.values() if m.slots), key=lambda m: m.id)
        slots = crc32(repr([(m.id, m.ranges) for m in masters]).encode())
        epochs = crc32(repr([(m.id, m.epoch) for m in masters]).encode())
        is_same = earlier is not None and (earlier.slots, earlier.epochs) == (slots, epochs)
        opened = dict(earlier.moving) if earlier else {}
        moving = (slot for member in view.members.values() for slot in member.moving)
        since = earlier.since if earlier and is_same else view.time
        open_slots = tuple((slot, opened.get(slot, view.time)) for slot in moving)
        roster = crc32(" ".join(sorted(view.members)).encode(errors="replace"))
        lost = (m for m in view.members.values() if m.is_out_of_reach and "fail" not in m.flags)
        return cls(view.time, slots, epochs, since, open_slots, roster, tuple(m.id for m in lost))


class Cluster(Struct, frozen=True, eq=False):
    anchor: str  # the first member asked: a label that stays the same
    views: tuple[ClusterView, ...] = ()
    members: Mapping[str, Member] = {}
    failed: frozenset[str] = frozenset()
    covered_slots: int = 0
    addresses: Mapping[str, str] = {}  # from a member's id to its node's address
    opinions: Mapping[str, Opinion] = {}  # by the address of the member that was asked
    rosters: Mapping[int, frozenset[str]] = {}  # by checksum, since most members list the same ids
    unaddressed: frozenset[str] = frozenset()  # another id has answered at their addresses

    def with_view(self, view: ClusterView) -> "Cluster":
        """Let the views outvote one member that is cut off, or that was told to leave."""
        others = [old for old in self.views if old.observer != view.observer]
        others = [old for old in others if view.time - old.time < VIEW_LASTS]
        views = (*sorted(others, key=ClusterView.authority)[1 - VIEWS_KEPT :], view)
        listed = Counter(member_id for each in views for member_id in each.members)
        doubted = Counter(
            member.id
            for each in views
            for member in each.members.values()
            if "fail" in member.flags or "fail?" in member.flags
        )
        best_last = sorted(views, key=ClusterView.authority)
        merged = {member.id: member for each in best_last for member in each.members.values()}
        members = {i: m for i, m in merged.items() if 2 * listed[i] >= len(views)}
        failed = frozenset(
            i for i, m in members.items() if "fail" in m.flags or 2 * doubted[i] > len(views)
        )
        # Slots are summed within one view, since they move between any two.
        covered = sorted(sum(m.slots for m in each.members.values()) for each in views)
        slots = min(covered[len(covered) // 2], SLOTS)
        opinion = Opinion.of(view, self.opinions.get(view.observer))
        opinions = {**self.opinions, view.observer: opinion}
        in_use = {each.roster for each in opinions.values()}
        rosters = {checksum: ids for checksum, ids in self.rosters.items() if checksum in in_use}
        rosters.setdefault(opinion.roster, frozenset(view.members))
        erased = Counter(
            m.id for each in views for m in each.members.values() if "noaddr" in m.flags
        )
        unaddressed = frozenset(i for i in erased if i in members and 2 * erased[i] > len(views))
        return Cluster(
            self.anchor,
            views,
            members,
            failed,
            slots,
            self.addresses,
            opinions,
            rosters,
            unaddressed,
        )

    def is_unknown_to(self, observer: str, member_id: str) -> bool:
        """By the observer's latest view, if there is one."""
        opinion = self.opinions.get(observer)
        roster = self.rosters.get(opinion.roster) if opinion else None
        return roster is not None and member_id not in roster


class Membership(Struct, frozen=True, gc=False):
    cluster: Cluster
    member: Member

    @property
    def failed(self) -> bool:
        return self.member.id in self.cluster.failed

    @property
    def serves_slots(self) -> bool:
        return self.member.is_master and self.member.slots > 0

"""A cluster, as a few of its members have lately described it."""

from collections import Counter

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

    @property
    def is_master(self) -> bool:
        return "master" in self.flags


class ClusterView(Struct, frozen=True):
    observer: str
    time: float
    members: dict[str, Member]


class Cluster(Struct, eq=False):
    anchor: str  # the first member asked: a label that stays the same
    views: list[ClusterView] = []
    members: dict[str, Member] = {}
    failed: set[str] = set()
    covered_slots: int = 0
    # From a member's id to its node's address. Set by each matching.
    addresses: dict[str, str] = {}

    @property
    def key(self) -> tuple[str, None]:
        return self.anchor, None

    def add(self, view: ClusterView) -> None:
        """Let the views outvote one member that is cut off, or that was told to leave."""
        others = [old for old in self.views if old.observer != view.observer]
        others = [old for old in others if view.time - old.time < VIEW_LASTS]
        views = self.views = [*others[1 - VIEWS_KEPT :], view]
        listed = Counter(member_id for each in views for member_id in each.members)
        doubted = Counter(
            member.id
            for each in views
            for member in each.members.values()
            if "fail" in member.flags or "fail?" in member.flags
        )
        merged = {member.id: member for each in views for member in each.members.values()}
        self.members = {i: m for i, m in merged.items() if 2 * listed[i] >= len(views)}
        self.failed = {
            i for i, m in self.members.items() if "fail" in m.flags or 2 * doubted[i] > len(views)
        }
        # Slots are summed within one view, since they move between any two.
        covered = sorted(sum(m.slots for m in each.members.values()) for each in views)
        self.covered_slots = min(covered[len(covered) // 2], SLOTS)

"""The one answer to "does A hold all that B holds?", over any number of generations."""

from collections.abc import Iterable, Iterator, Mapping

from msgspec import Struct

from redismon.facts.timeline import NOTHING, Fork, Missing, Position, Timeline


class Ancestry(Struct, frozen=True):
    """Timelines that are joined by forks make up a family, which is one data set."""

    timelines: Mapping[str, Timeline] = {}

    def path(self, position: Position) -> Iterator[tuple[Position, Fork | None]]:
        """The position and the points at which its history forked, each with the fork above it."""
        for _ in range(len(self.timelines) + 1):  # a server can report ids that form a cycle
            timeline = self.timelines.get(position.timeline)
            fork = timeline.fork if timeline else None
            yield position, fork
            if fork is None:
                return
            position = fork.at

    def points(self, position: Position) -> dict[str, Position]:
        """How far along each timeline of its history the position goes."""
        return {point.timeline: point for point, _ in self.path(position)}

    def family(self, timeline: str) -> str:
        *_, (root, _) = self.path(Position(timeline))
        return root.timeline

    def term(self, timeline: str) -> int:
        """The number of promotions in its history. Of two masters, the later has the higher."""
        forks = (fork for _, fork in self.path(Position(timeline)) if fork)
        return sum(fork.cause in ("promotion", "unseen") for fork in forks)

    def branch(self, timeline: str, other: str) -> list[Timeline]:
        """The part of the first one's history that the other does not share, oldest first."""
        shared = self.points(Position(other))
        own = (name for name in self.points(Position(timeline)) if name not in shared)
        return [self.timelines[name] for name in own if name in self.timelines][::-1]

    def are_kin(self, one: str, other: str) -> bool:
        """Of one family, and not merely restored from the same backup."""
        theirs = self.points(Position(other))
        shared = next((name for name in self.points(Position(one)) if name in theirs), None)
        if shared is None:
            return False
        if shared in self.timelines and self.timelines[shared].last_seen is not None:
            return True
        firsts = (*self.branch(one, other)[:1], *self.branch(other, one)[:1])
        return any(each.fork and each.fork.cause == "promotion" for each in firsts)

    def share_only_a_backup(self, family: Iterable[str]) -> bool:
        """A quick way to know that no two of many timelines of one family are kin."""
        copies: set[str] = set()
        for timeline in family:
            *below, (root, _) = self.path(Position(timeline))
            is_seen = root.timeline in self.timelines and self.timelines[root.timeline].last_seen
            if not below or is_seen:
                return False
            copy, fork = below[-1]
            if copy.timeline in copies or (fork and fork.cause == "promotion"):
                return False
            copies.add(copy.timeline)
        return True

    def missing(self, holder: Position, other: Position) -> Missing | None:
        """What `holder` lacks of `other`. None if no known fork relates them."""
        if holder.timeline == other.timeline and holder.is_whole:
            return NOTHING
        if self.family(holder.timeline) != self.family(other.timeline):
            return None
        held = {point.timeline: (point, proven) for point, proven in self.held_points(holder)}
        missing = NOTHING
        for upto, _ in self.held_points(other):
            timeline = self.timelines.get(upto.timeline) or Timeline(upto.timeline, 0.0)
            kept, proven = held.get(upto.timeline, (None, True))
            missing += timeline.between(kept, upto) + Missing(maybe_more=not proven)
            if kept is not None:
                return missing
            if timeline.fork is None:
                # Only a wipe keeps a relative from the root, whose keys predate the first poll.
                keys = timeline.keys.total
                missing += Missing(writes=int(bool(keys)), maybe_more=keys is None)
            elif timeline.fork.stray_keys:
                missing += Missing(maybe_more=True)
        return missing

    def holds(self, holder: Position | None, other: Position | None) -> bool | None:
        """Whether `holder` has every write that `other` has. None if that is not known."""
        missing = self.missing(holder, other) if holder and other else None
        if missing is None:
            return None
        if missing.writes:
            return False
        return None if missing.maybe_more else True

    def is_inferred(self, one: Position | None, other: Position | None) -> bool:
        """Whether a restart lies between them that gave no offset, and so may hide last writes."""
        if one is None or other is None:
            return True
        between = self.branch(one.timeline, other.timeline) + self.branch(
            other.timeline, one.timeline
        )
        forks = (each.fork for each in between if each.fork)
        return any(fork.cause == "restart" and fork.at.offset is None for fork in forks)

    def held_points(self, position: Position) -> Iterator[tuple[Position, bool]]:
        """The points of its history whose data it has, and whether that is proven."""
        proven = True
        for point, fork in self.path(position):
            yield point, proven
            if fork is None or fork.kept_nothing:
                return
            proven = proven and fork.proven

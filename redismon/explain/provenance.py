"""Who said a thing, when, and in which lines. It keeps unrelated faults apart."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from redismon.explain.quotes import Quote

ONE_INCIDENT = 900.0  # seconds; lines that are further apart do not explain each other
_WITH_A_YEAR = 1e9


class Speaker(Struct, frozen=True):
    """A server, as far as the text tells it from others."""

    name: str | None = None  # only for display
    address: str | None = None
    label: str | None = None  # its pod, container or host
    log: int | None = None  # tells apart the logs that have process ids

    def may_be(self, other: "Speaker") -> bool:
        pairs = (self.address, other.address), (self.label, other.label), (self.log, other.log)
        return all(mine is None or theirs is None or mine == theirs for mine, theirs in pairs)


class TimeCovered(Struct, frozen=True):
    first: float | None = None
    last: float | None = None

    def is_near(self, other: "TimeCovered", within: float = ONE_INCIDENT) -> bool:
        """Also where the text does not tell."""
        if self.first is None or self.last is None or other.first is None or other.last is None:
            return True
        if (self.first > _WITH_A_YEAR) != (other.first > _WITH_A_YEAR):
            return True
        # A clock can step back, so the first line need not be the earliest.
        mine, theirs = sorted((self.first, self.last)), sorted((other.first, other.last))
        return max(mine[0] - theirs[1], theirs[0] - mine[1]) <= within


class Lines(Struct, frozen=True):
    """What a rule's findings quote."""

    quotes: Sequence[Quote] = ()
    date: float | None = None  # Unix time, where the text gives a whole date
    by_name: Mapping[str, Sequence[Quote]] = {}  # more, for a finding about that node
    period: TimeCovered = TimeCovered()
    stated: tuple[str, ...] = ()  # the reason, in the server's words

"""A row of the table of diagnoses, and the case that it is tried on."""

from collections.abc import Callable, Iterable, Sequence

from msgspec import Struct

from redismon.rules.base import Joins, Key, RuleId
from redismon.snapshot.link import Link
from redismon.snapshot.snapshot import Snapshot

NODES_NAMED = 6


class Case:
    """The subject of one problem. `node` is the node itself, or a link's upstream."""

    def __init__(
        self,
        key: Key,
        snapshot: Snapshot,
        culprit: str = "",
        cycle: tuple[float, float] = (0.0, 0.0),
        members: Sequence[str] = (),
    ) -> None:
        self.key, self.snapshot, self.culprit, self.cycle = key, snapshot, culprit, cycle
        self.members = members  # the nodes that share its cause
        self.node = snapshot.node_at(key[0])
        self.replica = snapshot.node_at(key[1] or "")
        links = (link for link in snapshot.links_below(key[0]) if link.key == key)
        self.link = next(links, None) or Link(upstream=key[0], replica=self.replica.address)

    @property
    def is_of_a_link(self) -> bool:
        return self.key[1] is not None

    def fill(self, text: str) -> str:
        count = len(self.members)
        more = f" and {count - NODES_NAMED:,} more" if count > NODES_NAMED else ""
        members = ", ".join(self.members[:NODES_NAMED]) + more
        node, replica = self.key
        return text.format(
            node=node, replica=replica, culprit=self.culprit, count=count, members=members
        )


Predicate = Callable[[Case], object]
Advisor = Callable[[Case], Iterable[str]]


def always(case: Case) -> bool:
    return True


def never(case: Case) -> bool:
    return False


class Diagnosis(Struct, frozen=True):
    """Its texts may have the fields of `Case.fill`."""

    id: str
    explains: tuple[RuleId, ...] = ()  # none, if only a rule or a log line can name it
    applies: Predicate = always
    reason: str = ""  # a clause; a whole sentence for a cause that is shared. Empty if not known
    advice: str | tuple[str, ...] | Advisor = ()
    exact_reason: Callable[[Case], str] | None = None  # with the figures that made it apply
    is_certain: Predicate = always
    # The cause has a finding of its own, of this rule, at one of these subjects.
    finding: tuple[RuleId, Callable[[Case], Iterable[Key]]] | None = None
    # The findings that have this id, and one of these places, are one incident.
    shares: Callable[[Case], Iterable[str]] | None = None
    joins: Joins = Joins.IF_OLDER_THAN_THE_PAGE
    spans_rules: bool = False  # its sentence counts the nodes of other rules' findings too
    overrules: bool = False  # what the findings say and advise is misleading

    def reason_for(self, case: Case) -> str:
        return self.exact_reason(case) if self.exact_reason else case.fill(self.reason)

    def advice_for(self, case: Case) -> tuple[str, ...]:
        if callable(self.advice):
            return tuple(self.advice(case))
        return tuple(map(case.fill, [self.advice] if isinstance(self.advice, str) else self.advice))

"""Chooses what one page shows, so that it stays small however large the report is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from redismon.output.incidents import Incident, folds_of, incidents_of
from redismon.output.recent import RecentEvents
from redismon.output.tree import Shard, marks_of, shards_of, trouble_of
from redismon.output.wording import is_problem
from redismon.report.result import DeploymentReport, Finding, worst_first
from redismon.web.page.drawing import ShardView
from redismon.web.page.search import Search

ROWS_A_PAGE = 48
MOST_CARDS = 20
MOST_EFFECTS = 8
MOST_EVENTS = 20


class Card(NamedTuple):
    """A finding, those like it, and what they cause."""

    finding: Finding
    alike: list[Finding]
    effects: list["Card"]
    advised: bool = True

    @property
    def urgent(self) -> bool:
        return is_problem(self.finding) or any(effect.urgent for effect in self.effects)


class Gap(NamedTuple):
    """What one reason keeps from being checked."""

    rules: set[str]
    subjects: dict[tuple[str, str | None], None]  # deployment and node, in order


class Contents:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._shards: list[ShardView] = []
        self._incidents: list[Incident] = []
        self.gaps: dict[str, Gap] = defaultdict(lambda: Gap(set(), {}))
        self.events = RecentEvents(MOST_EVENTS)

    def gather(self, deployment: DeploymentReport) -> Iterator[None]:
        """Pauses between its stages, for the caller to let the polls run."""
        finds, everything = self._search.finds, self._search.covers(deployment)
        marks = marks_of(deployment)
        self._shards += [
            ShardView(deployment, shard, marks, max(trouble_of(row, marks) for row in shard))
            for shard in shards_of(deployment)
            if everything or self._found_in(shard)
        ]
        yield
        self._incidents += [
            incident
            for incident in incidents_of(deployment.findings)
            if everything
            or any(finds(f.node, f.replica) for f in (incident.cause, *incident.effects))
        ]
        yield
        for entry in deployment.unchecked:
            if everything or finds(entry.node, entry.replica):
                gap = self.gaps[entry.reason]
                gap.rules.add(entry.rule)
                gap.subjects[entry.deployment, entry.replica or entry.node] = None
        self.events.add(deployment, lambda event: everything or finds(event.node, event.replica))
        yield

    def cards(self) -> list[Card]:
        """Worst first, where an incident is as bad as the worst of its findings."""
        by_worst = {id(worst_first([i.cause, *i.effects])[0]): i for i in self._incidents}
        findings = (f for incident in self._incidents for f in (incident.cause, *incident.effects))
        ranked = [by_worst[id(f)] for f in worst_first(findings) if id(f) in by_worst]
        return [_card(fold) for fold in folds_of(ranked)]

    def pages(self) -> list[list[ShardView]]:
        """Troubled deployments first, and in each its troubled shards."""
        pages: list[list[ShardView]] = [[]]
        room = ROWS_A_PAGE
        # A large deployment's healthy shards must not push another's troubled ones off the page.
        crowded = sum(shard.size for shard in self._shards) > ROWS_A_PAGE
        worst: dict[str, int] = defaultdict(int)
        for shard in self._shards:
            worst[shard.deployment.name] = max(worst[shard.deployment.name], shard.trouble)
        order = {name: place for place, name in enumerate(worst)}

        def rank(shard: ShardView) -> tuple[int, ...]:
            name, status = shard.deployment.name, shard.deployment.status
            later = crowded and not shard.trouble
            return later, -status.rank, -worst[name], order[name], -shard.trouble

        for shard in sorted(self._shards, key=rank):
            if shard.size > room:
                pages.append([])
                room = ROWS_A_PAGE
            pages[-1].append(shard)
            room -= shard.size
        return pages

    def _found_in(self, shard: Shard) -> bool:
        return any(self._search.finds(r.address, r.link.via if r.link else None) for r in shard)


def _card(fold: Sequence[Incident]) -> Card:
    cause, *alike = (incident.cause for incident in fold)
    effects = worst_first(effect for incident in fold for effect in incident.effects)
    cards = []
    for group in folds_of([Incident(effect, []) for effect in effects]):
        effect, *others = (incident.cause for incident in group)
        cards.append(Card(effect, others, [], advised=not set(effect.advice) <= set(cause.advice)))
    return Card(cause, alike, cards)

"""Findings as the page shows them: a card for each open incident, and then the rest."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from redismon.output.folding import FOLD_FROM, Folder, folds_of
from redismon.output.incidents import CauseWithEffects, incidents_of
from redismon.output.wording import badge_of, is_problem
from redismon.report.result import DeploymentReport, Finding, Page

MOST_PARTS = 8  # of one card: faults, effects of one fault, or findings of one fold
_ORDER = ("critical", "warning", "pending", "info")


class Fold(NamedTuple):
    """Findings that say the same of different nodes. Each keeps its own effects."""

    members: list[CauseWithEffects]

    @property
    def finding(self) -> Finding:
        return self.members[0].cause

    @property
    def shown(self) -> object:
        """What its card is made of. It only names the members beyond the first few."""
        named = [(f.deployment, f.node, f.replica) for f, _ in self.members[MOST_PARTS + 1 :]]
        return self.members[: MOST_PARTS + 1], named

    @property
    def urgent(self) -> bool:
        cause, effects = self.members[0]
        return any(map(is_problem, (cause, *effects)))

    @property
    def rank(self) -> int:
        cause, effects = self.members[0]
        return min(_ORDER.index(badge_of(each)) for each in (cause, *effects))


class IncidentCard(NamedTuple):
    page: Page
    lead: Finding | None  # None while its nodes recover
    faults: list[CauseWithEffects]  # each finding that no other in it explains, with its effects

    @property
    def is_over(self) -> bool:
        return not self.faults or self.page.finding.standing == "held"

    @property
    def shows_own_advice(self) -> bool:
        """The incident withdraws its findings' advice when only the monitor seems cut off."""
        return self.lead is None or set(self.lead.advice) <= set(self.page.finding.advice)

    @property
    def shared_advice(self) -> list[str]:
        """Among several faults, the lead's advice stays with the lead: it may fit no other."""
        own = self.lead.advice if self.lead and len(self.faults) > 1 else ()
        return [line for line in self.page.finding.advice if line not in own]

    def folds(self) -> list[Fold]:
        return [Fold(members) for members in folds_of(self.faults, fold_from=2)]


class Cards:
    def __init__(self) -> None:
        self._incidents: list[IncidentCard] = []
        self._others = Folder()

    def gather(
        self, deployment: DeploymentReport, wanted: Callable[[Finding], bool]
    ) -> Iterator[Sequence[Finding]]:
        """Gives the findings that it takes, a few at a time. A match brings its whole card."""
        pages = {page.finding.id: page for page in deployment.pages}
        owned: dict[str | None, list[Finding]] = defaultdict(list)
        for cause, effects in incidents_of(deployment.findings):
            for finding in (cause, *effects):
                owners = (finding.incident, finding.id, cause.incident, cause.id)
                owned[next((each for each in owners if each in pages), None)].append(finding)
        yield ()
        for incident_id, page in pages.items():
            members = owned[incident_id]
            faults = incidents_of(members)
            found = {id(f) for f in faults if any(map(wanted, (f.cause, *f.effects)))}
            if found or wanted(page.finding):
                lead = next((f for f in members if f.id == (page.lead or incident_id)), None)
                # Only so many are shown, so the ones that have the most to say come first.
                faults.sort(key=lambda f: (id(f) not in found, *_weight(f)))
                self._incidents.append(IncidentCard(page, lead, faults))
            yield members if found or wanted(page.finding) else ()
        for fault in incidents_of(owned[None]):
            findings = (fault.cause, *fault.effects)
            if is_wanted := any(map(wanted, findings)):
                self._others.add(fault)
            yield findings if is_wanted else ()

    def extend(self, other: "Cards") -> None:
        self._incidents += other._incidents
        self._others.extend(other._others)

    def incidents(self) -> list[IncidentCard]:
        """Worst first, and those that only recover last."""
        return sorted(self._incidents, key=lambda c: (c.is_over, -c.page.severity.rank))

    def others(self) -> list[Fold]:
        return sorted(map(Fold, self._others.folds()), key=lambda fold: fold.rank)


def effects_of(fault: CauseWithEffects) -> list[Fold]:
    effects = [CauseWithEffects(each, []) for each in fault.effects]
    # Among many, even pairs fold, so that repeats do not crowd out one that differs.
    fold_from = FOLD_FROM if len(effects) < FOLD_FROM else 2
    return [Fold(members) for members in folds_of(effects, fold_from=fold_from)]


def _weight(fault: CauseWithEffects) -> tuple[int, int]:
    return Fold([fault]).rank, -len(fault.cause.advice)

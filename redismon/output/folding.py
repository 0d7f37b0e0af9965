"""Folds findings that say the same thing, so that reading one of them misses nothing."""

import re
from collections.abc import Callable, Hashable, Iterable
from functools import lru_cache

from redismon.output.incidents import CauseWithEffects
from redismon.report.result import Finding

FOLD_FROM = 4  # findings
# What differs from node to node in the same sentence: addresses, and figures with their units.
_PARTICULAR = r"(?:-[hs] \S+|(?<!\S)(?:unix:|[^\s\d]*\d)\S*(?: (?:[KMGT]?B|m?s|min|h)\b\S*)?)"
_PARTICULARS = re.compile(rf"{_PARTICULAR}(?: (?:and )?{_PARTICULAR})*")

Family = Callable[[Finding], Hashable]


class Folder:
    """Those of one `family` fold however few they are, whatever their severity and summary."""

    def __init__(self, fold_from: int = FOLD_FROM, family: Family = lambda _: None) -> None:
        self._fold_from = fold_from
        self._family = family
        self._added: list[tuple[CauseWithEffects, Hashable]] = []

    def add(self, incident: CauseWithEffects) -> None:
        effects = frozenset(map(self._likeness, incident.effects))
        self._added.append((incident, (self._likeness(incident.cause), effects)))

    def extend(self, other: "Folder") -> None:
        self._added += other._added

    def folds(self) -> list[list[CauseWithEffects]]:
        """Each fold is at the place of its first finding."""
        by_likeness: dict[Hashable, list[CauseWithEffects]] = {}
        placed = []
        for incident, likeness in self._added:
            alike = by_likeness.setdefault(likeness, [])
            alike.append(incident)
            placed.append((incident, alike))
        folds = []
        for incident, alike in placed:
            if len(alike) < self._fold_from and not self._family(incident.cause):
                folds.append([incident])
            elif incident is alike[0]:
                folds.append(alike)
        return folds

    def _likeness(self, finding: Finding) -> Hashable:
        kind = self._family(finding) or (finding.severity, _wording_of(finding.summary))
        advice = tuple(map(_wording_of, finding.advice))
        return finding.rule, finding.state, finding.standing, finding.maintenance, kind, advice


def folds_of(
    incidents: Iterable[CauseWithEffects],
    family: Family = lambda _: None,
    fold_from: int = FOLD_FROM,
) -> list[list[CauseWithEffects]]:
    folder = Folder(fold_from, family)
    for incident in incidents:
        folder.add(incident)
    return folder.folds()


@lru_cache(maxsize=1024)
def _wording_of(text: str) -> str:
    return _PARTICULARS.sub("#", text)

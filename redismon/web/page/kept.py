"""What the page keeps from one request to the next, since most of a fleet has not changed."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

from redismon.output.headline import Headline, headline_of
from redismon.output.source import Source
from redismon.report.result import DeploymentReport, Finding, Report
from redismon.web.page.cards import Cards
from redismon.web.page.drawing import ShardView, views_of
from redismon.web.page.figures import HOLE, Filler, evidence, filled, groups_of, without_figures

MOST_KEPT = 400
FIGURES_LAST = 30.0  # those of a quiet deployment

T = TypeVar("T")


class Prepared:
    """What the page derives from one deployment's report. It serves until there is news."""

    def __init__(self, report: DeploymentReport) -> None:
        self.latest, self.taken = report, 1  # the count of reports, with the latest
        self.report = without_figures(report)
        self.version = object()  # for a key that must not keep the whole report alive
        self.groups = groups_of(report)
        self.cards: Cards | None = None  # of all its findings, once they have been gathered
        self.unchecked_rules = {entry.rule for entry in report.unchecked}

    def takes(self, report: DeploymentReport) -> bool:
        """A later report, if it is no news."""
        if report is not self.latest:
            if without_figures(report) != self.report or groups_of(report) != self.groups:
                return False
            self.latest, self.taken = report, self.taken + 1
        return True

    @cached_property
    def views(self) -> list[ShardView]:
        return views_of(self.report, self.groups)

    @cached_property
    def headline(self) -> Headline:
        return headline_of(Report((self.report,)))


class DrawnDeployment:
    """A deployment as it is drawn on one page, with the figures that it was last given."""

    def __init__(self, markup: str, fillers: Sequence[Filler]) -> None:
        self._around, self._fillers = markup.split(HOLE), fillers
        self._taken = 0
        self.html = ""
        self.figures_at = self.filled_at = 0.0

    def renew(self, prepared: Prepared, source: Source, now: float) -> None:
        """A quiet deployment is evaluated on an old round, which may be older than the figures."""
        report = prepared.latest
        is_overtaken = prepared.taken != self._taken and report.evaluated_at >= self.figures_at
        self._taken = prepared.taken
        if is_overtaken or not 0 <= now - self.filled_at < FIGURES_LAST:
            latest = source.with_latest_figures(report)
            self.html = filled(self._around, [fill(latest, now) for fill in self._fillers])
            self.figures_at, self.filled_at = latest.evaluated_at, now


class DrawnEvidence:
    """That of a note, whose figures differ at each evaluation."""

    def __init__(self, finding_id: str) -> None:
        self._id = finding_id
        self._finding: Finding | None = None
        self.html = ""

    def renew(self, prepared: Prepared) -> None:
        finding = next(each for each in prepared.latest.findings if each.id == self._id)
        if finding is not self._finding:
            self._finding, self.html = finding, evidence(finding)


class Kept:
    def __init__(self) -> None:
        self._prepared: dict[str, Prepared] = {}
        self._made: dict[Hashable, tuple[object, Any]] = {}  # the last one used is last

    def prepared(self, reports: Iterable[DeploymentReport]) -> Iterator[Prepared]:
        before, present = self._prepared, {}
        for report in reports:
            old = before.get(report.name)
            present[report.name] = old if old and old.takes(report) else Prepared(report)
            yield present[report.name]
        self._prepared = present

    def headline(self, report: Report, parts: Iterable[Prepared]) -> Headline:
        """The fleet's headline counts only what those of its deployments count."""
        counted = [(each.report.status, each.headline, each.unchecked_rules) for each in parts]
        return self.made("headline", counted, lambda: headline_of(report))

    def made(self, name: Hashable, inputs: object, make: Callable[[], T]) -> T:
        """It is made again only when its inputs differ."""
        kept = self._made.pop(name, None)
        result: T = kept[1] if kept and kept[0] == inputs else make()
        self._made[name] = inputs, result
        if len(self._made) > MOST_KEPT:
            del self._made[next(iter(self._made))]
        return result

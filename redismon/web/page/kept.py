"""What the page keeps from one request to the next, since most of a fleet has not changed."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, TypeVar

from msgspec.structs import replace

from redismon.output.headline import Headline, headline_of
from redismon.report.result import DeploymentReport, Report
from redismon.report.sentinels import SentinelGroup
from redismon.web.page.cards import Cards
from redismon.web.page.drawing import ShardView, views_of

MOST_KEPT = 400

T = TypeVar("T")


class Prepared:
    """One deployment's report, and what the page derives from it."""

    def __init__(self, report: DeploymentReport) -> None:
        self.report = report
        self.version = object()  # for a key that must not keep the whole report alive
        self.groups: Sequence[SentinelGroup] = [g for n in report.nodes for g in n.sentinel_groups]
        self.cards: Cards | None = None  # of all its findings, once they have been gathered
        self.unchecked_rules = {entry.rule for entry in report.unchecked}
        self._shown = without_its_time(report)

    def shows_the_same(self, report: DeploymentReport) -> bool:
        return report is self.report or without_its_time(report) == self._shown

    @cached_property
    def views(self) -> list[ShardView]:
        return views_of(self.report, self.groups)

    @cached_property
    def headline(self) -> Headline:
        return headline_of(Report((self.report,)))


def without_its_time(report: DeploymentReport) -> DeploymentReport:
    """A poll that brings no news changes only the time."""
    return replace(report, evaluated_at=0.0)


class Kept:
    def __init__(self) -> None:
        self._prepared: dict[str, Prepared] = {}
        self._made: dict[Hashable, tuple[object, Any]] = {}  # the last one used is last

    def prepared(self, reports: Iterable[DeploymentReport]) -> Iterator[Prepared]:
        before, present = self._prepared, {}
        for report in reports:
            old = before.get(report.name)
            present[report.name] = old if old and old.shows_the_same(report) else Prepared(report)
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

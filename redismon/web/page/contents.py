"""Chooses what one page shows, so that it stays small however large the report is."""

from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from redismon.facts.planned import Window
from redismon.output.headline import Headline, headline_of
from redismon.output.recent import RecentEvents
from redismon.output.tree import holds_data
from redismon.output.wording import badge_of, is_problem
from redismon.report.history import IncidentSummary
from redismon.report.result import DeploymentReport, Finding, Report, Status, worst_status
from redismon.web.page import cards
from redismon.web.page.drawing import ShardView, views_of
from redismon.web.page.kept import Prepared
from redismon.web.page.matching import Matcher
from redismon.web.page.search import Search

ROWS_A_PAGE = 48
MOST_CARDS = 20
MOST_LINES = 40
MOST_PARTS = cards.MOST_PARTS
MOST_EVENTS = 20
MOST_ENDED = 20
FIRST_ENDED = 3  # the others take a click


class UncheckedRules(NamedTuple):
    """What one reason keeps from being checked."""

    rules: set[str]
    subjects: dict[tuple[str, str | None], None]  # deployment and node, in order


class Contents:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._shards: list[ShardView] = []
        self._matchers: dict[str, Matcher] = {}
        self._of_all: Matcher | None = None  # without a search, one serves every deployment
        self._shown: list[DeploymentReport] = []
        self.prepared: dict[str, Prepared] = {}
        self.cards = cards.Cards()
        self.windows: dict[tuple[str, str], Window] = {}  # by deployment and id
        self.gaps: dict[str, UncheckedRules] = defaultdict(lambda: UncheckedRules(set(), {}))
        self.events = RecentEvents(MOST_EVENTS)

    def gather(self, prepared: Prepared) -> Iterator[None]:
        """Pauses often, for the caller to let the polls run."""
        deployment = prepared.report
        self.prepared[deployment.name] = prepared
        match = self._of_all or Matcher(self._search, deployment, prepared.groups)
        self._matchers[deployment.name] = match
        self._of_all = None if self._search.text else match
        if match.everything:
            views = prepared.views
            self._shown.append(deployment)
            if prepared.cards is None:
                gathered = cards.Cards()
                yield from (None for _ in gathered.gather(deployment, lambda _: True))
                prepared.cards = gathered
            self.cards.extend(prepared.cards)
        else:
            views = yield from self._matching(prepared, match)
        self._shards += views
        for window in deployment.windows:
            addresses = (row.address for view in views for row in view.rows)
            is_drawn = bool(views) if window.node is None else window.node in addresses
            if is_drawn or match.at(window.node, also=[("state", "maintenance")]):
                self.windows[deployment.name, window.id] = window
        for count, entry in enumerate(deployment.unchecked, 1):
            if match.at(entry.node, entry.replica, also=[("rule", entry.rule)]):
                gap = self.gaps[entry.reason]
                gap.rules.add(entry.rule)
                gap.subjects[entry.deployment, entry.replica or entry.node] = None
            if count % 20 == 0:
                yield
        self.events.add(
            deployment, lambda e: match.at(e.node, e.replica) or (not e.node and bool(views))
        )

    def _matching(
        self, prepared: Prepared, match: Matcher
    ) -> Generator[None, None, list[ShardView]]:
        """Takes the findings that match, and returns the shards to draw."""
        deployment, groups = prepared.report, prepared.groups
        views = views_of(deployment, groups, match.group) if groups else prepared.views
        yield
        named: set[str | None] = set()
        for view in views:
            if match.shard(view.rows):
                named.update(row.address for row in view.rows)
            yield

        def is_wanted(finding: Finding) -> bool:
            return finding.node in named or finding.replica in named or match.finding(finding)

        findings: list[Finding] = []
        for taken in self.cards.gather(deployment, is_wanted):
            findings += taken
            yield
        addresses = named | {a for f in findings for a in (f.node, f.replica)}
        views = [v for v in views if any(row.address in addresses for row in v.rows)]
        if views or findings:
            self._shown.append(_part_of(deployment, views, findings))
        return views

    def headline(self) -> Headline | None:
        """Of what the search has found, if anything."""
        return headline_of(Report(tuple(self._shown))) if self._shown else None

    @property
    def has_background(self) -> bool:
        return bool(self.windows or self.gaps or self.events.newest_first)

    def ended(self, incidents: Sequence[IncidentSummary]) -> list[IncidentSummary]:
        def is_wanted(each: IncidentSummary) -> bool:
            if not self._search.text:
                return True
            match = self._matchers.get(each.deployment)
            labels = self.prepared[each.deployment].report.labels if match else {}
            return self._search.finds_incident(each, labels) or bool(match and match.incident(each))

        found = (each for each in incidents if each.ended_at is not None and is_wanted(each))
        return list(islice(found, MOST_ENDED))

    @property
    def shard_count(self) -> int:
        return sum(holds_data(view.rows) for view in self._shards if not view.groups)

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
        named = set(filter(self._search.names, worst)) if self._search.text else set()

        def rank(shard: ShardView) -> tuple[int, ...]:
            name, status = shard.deployment.name, shard.deployment.status
            later = crowded and not shard.trouble
            return later, -status.rank, -worst[name], name not in named, order[name], -shard.trouble

        for shard in sorted(self._shards, key=rank):
            if shard.size > room:
                pages.append([])
                room = ROWS_A_PAGE
            pages[-1].append(shard)
            room -= shard.size
        return pages


def _part_of(
    deployment: DeploymentReport, views: Sequence[ShardView], findings: list[Finding]
) -> DeploymentReport:
    """The report of only what is shown."""
    addresses: set[str | None] = {row.address for view in views for row in view.rows}
    if not any(map(is_problem, findings)):
        # A search for a note must not put OK above a node that has a problem.
        drawn = (f for f in deployment.findings if {f.node, f.replica} & addresses)
        findings = [f for f in findings if badge_of(f) == "info"]
        findings += (f for f in drawn if badge_of(f) != "info")
    statuses = (Status(f.severity.value) for f in findings if is_problem(f))
    return replace(
        deployment,
        status=worst_status([Status.OK, *statuses]),
        nodes=tuple(node for node in deployment.nodes if node.address in addresses),
        links=tuple(link for link in deployment.links if link.replica in addresses),
        findings=tuple(findings),
        pages=tuple(page for page in deployment.pages if page.finding.node in addresses),
        unchecked=tuple(entry for entry in deployment.unchecked if entry.node in addresses),
    )

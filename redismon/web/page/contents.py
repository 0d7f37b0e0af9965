"""Chooses what one page shows, so that it stays small however large the report is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from redismon.facts.planned import Window
from redismon.output.headline import Headline, headline_of
from redismon.output.recent import RecentEvents
from redismon.output.tree import ShardRows, holds_data, shards_of
from redismon.output.wording import badge_of, is_problem
from redismon.report.history import IncidentSummary
from redismon.report.result import DeploymentReport, Finding, Report, Status, worst_status
from redismon.report.sentinels import SentinelGroup
from redismon.web.page.cards import Cards
from redismon.web.page.drawing import ShardView, Tones
from redismon.web.page.matching import Matcher
from redismon.web.page.search import Search

ROWS_A_PAGE = 48
MOST_CARDS = 20
MOST_LINES = 40
MOST_PARTS = 8  # of one card: faults, effects of one fault, or findings of one fold
MOST_EVENTS = 20
MOST_ENDED = 20
FIRST_ENDED = 3  # the others take a click


class Gap(NamedTuple):
    """What one reason keeps from being checked."""

    rules: set[str]
    subjects: dict[tuple[str, str | None], None]  # deployment and node, in order


class Contents:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._shards: list[ShardView] = []
        self._matchers: dict[str, Matcher] = {}
        self._shown: list[DeploymentReport] = []
        self.cards = Cards()
        self.windows: dict[tuple[str, str], Window] = {}  # by deployment and id
        self.gaps: dict[str, Gap] = defaultdict(lambda: Gap(set(), {}))
        self.events = RecentEvents(MOST_EVENTS)

    def gather(self, deployment: DeploymentReport) -> Iterator[None]:
        """Pauses often, for the caller to let the polls run."""
        groups = [group for node in deployment.nodes for group in node.sentinel_groups]
        match = self._matchers[deployment.name] = Matcher(self._search, deployment, groups)
        views = _views_of(deployment, groups, match)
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
        self._shards += views
        if match.everything:
            self._shown.append(deployment)
        elif views or findings:
            self._shown.append(_part_of(deployment, views, findings))
        addresses = {row.address for view in views for row in view.rows}
        for window in deployment.windows:
            is_drawn = window.node in addresses or (window.node is None and bool(views))
            if is_drawn or match.at(window.node, also=[("state", "maintenance")]):
                self.windows[deployment.name, window.id] = window
        yield
        for entry in deployment.unchecked:
            if match.at(entry.node, entry.replica, also=[("rule", entry.rule)]):
                gap = self.gaps[entry.reason]
                gap.rules.add(entry.rule)
                gap.subjects[entry.deployment, entry.replica or entry.node] = None
            yield
        self.events.add(
            deployment, lambda e: match.at(e.node, e.replica) or (not e.node and bool(views))
        )
        yield

    def headline(self) -> Headline | None:
        """Of what the search has found, if anything."""
        return headline_of(Report(tuple(self._shown))) if self._shown else None

    def ended(self, incidents: Sequence[IncidentSummary]) -> list[IncidentSummary]:
        def is_wanted(each: IncidentSummary) -> bool:
            if not self._search.text:
                return True
            match = self._matchers.get(each.deployment)
            return match is not None and match.incident(each)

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
        named = set(filter(self._search.names, worst))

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


def _views_of(
    deployment: DeploymentReport, groups: Sequence[SentinelGroup], match: Matcher
) -> list[ShardView]:
    """One for each shard, and one for each set of Sentinels."""
    tones = Tones(deployment)
    watched_by: dict[tuple[str, ...], list[SentinelGroup]] = defaultdict(list)
    for group in groups:
        watched_by[group.sentinels].append(group)
    set_of = {address: sentinels for sentinels in watched_by for address in sentinels}
    sentinel_rows: dict[tuple[str, ...], ShardRows] = defaultdict(list)
    parts: list[tuple[ShardRows, list[SentinelGroup]]] = []
    for shard in shards_of(deployment):
        if len(shard) == 1 and shard[0].address in set_of:
            sentinel_rows[set_of[shard[0].address]] += shard
        else:
            parts.append((shard, []))
    for sentinels, rows in sentinel_rows.items():
        found = list(filter(match.group, watched_by[sentinels])) or watched_by[sentinels]
        parts.append((rows, sorted(found, key=lambda g: (tones.of_group(g) == "ok", g.name))))
    return [
        ShardView(deployment, rows, tones, watched, max(map(tones.trouble_of, rows)))
        for rows, watched in parts
    ]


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

"""One deployment's core: observations in, a report and a poll plan out. No I/O and no clock."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from redismon.config.schema import Deployment
from redismon.config.trust import allow_list, trust_of
from redismon.engine.alerts import Alert, Pace
from redismon.engine.attribution import attribute
from redismon.engine.evaluation import Evaluation
from redismon.engine.incidents import Grouping
from redismon.engine.pages import page_of, with_failovers
from redismon.engine.planner import make_plan, plan_again
from redismon.engine.reporting import link_report, node_report, status_of
from redismon.engine.state import EngineState
from redismon.facts.events import Event, EventKind
from redismon.facts.gauges import EVERY_POLL_COUNTS, Bound, under
from redismon.facts.observations import Observation, Plan, Poll
from redismon.facts.planned import Window
from redismon.facts.unknown import above, difference
from redismon.facts.zones import Zones
from redismon.report.result import DeploymentReport, Finding, Page, Unchecked, worst_first
from redismon.report.units import on_calendar
from redismon.rules.failover.prediction import predict
from redismon.rules.registry import RULES
from redismon.snapshot.build import Configured, take_snapshot
from redismon.snapshot.node import Node
from redismon.snapshot.roots import masters
from redismon.snapshot.snapshot import Snapshot
from redismon.tracking.bounds import bounds_of
from redismon.tracking.retarget import known_only_through
from redismon.tracking.tracker import Scope, Tracker

EVENTS_KEPT = 50
# A cluster's failover makes more than that at once, so recent ones stay beyond it.
EVENTS_STAY_FOR = 600.0
MOST_EVENTS = 1000
ANSWERS_WITHIN = 2.0
EVENTS_MATTER_FOR = 30.0  # what follows from one may take that long to show
_ROUTINE = (EventKind.FORKED, EventKind.SAVE_FINISHED)


class Core:
    """`now` is on a steady clock that starts near Unix time; `wall` is only ever shown."""

    def __init__(
        self,
        deployment: Deployment,
        interval: float,
        *,
        one_shot: bool = False,
        memory: EngineState | None = None,
    ) -> None:
        self.deployment = deployment
        self.memory = memory = memory or EngineState()
        self.snapshot = Snapshot(now=0.0)
        self.happened: list[Event] = []  # in the latest step, timed in Unix time
        self._configured = _configured(deployment, interval)
        self._announced: list[Window] = []
        self._happened_at = 0.0
        self._resumed_at = 0.0  # its first step, if that follows a downtime
        self._pace = pace = Pace(one_shot, stale_after=2 * interval + 2)
        self._evaluation = Evaluation(deployment.name, deployment.rules, pace, memory.alerts)
        began = 0.0 if memory.evaluated_at is None else memory.evaluated_at
        self._tracker = Tracker(memory.tracked, _scope(deployment, pace), began)

    def step(
        self, observations: Iterable[Observation], now: float, wall: float | None = None
    ) -> tuple[DeploymentReport, Plan]:
        for observation in observations:
            self.observe(observation)
        return self.evaluate(now, now if wall is None else wall)

    def observe(self, observation: Observation) -> None:
        """The first half of a step, apart so that a poller can parse replies as they come."""
        if isinstance(observation, Window):
            self._announced.append(observation)
        else:
            self._tracker.observe(observation)

    def evaluate(self, now: float, wall: float) -> tuple[DeploymentReport, Plan]:
        [outcome] = filter(None, self.evaluate_in_stages(now, wall))
        return outcome

    def evaluate_in_stages(
        self, now: float, wall: float
    ) -> Iterator[tuple[DeploymentReport, Plan] | None]:
        """None after each stage, then the outcome. Between stages, nothing may use this core."""
        memory = self.memory
        if above(difference(now, memory.evaluated_at), 2 * self._pace.stale_after):
            for alert in memory.alerts:
                alert.on_pause(now)
            if not self.snapshot.now:
                self._resumed_at = now
        memory.evaluated_at = now
        present, events = self._tracker.settle(now)
        self.happened = []
        self._remember(events, wall - now)
        while self._announced:
            self._remember(memory.maintenance.announce(self._announced.pop(0), wall), 0.0)
        if memory.maintenance.windows:
            self._remember(memory.maintenance.expire(wall, self.snapshot), 0.0)
        self._drop_old_events(wall)
        if self.happened:
            self._happened_at = now
        yield None
        self.snapshot = snapshot = take_snapshot(memory.tracked, present, self._configured)
        yield None
        self._evaluation.leaving = known_only_through(self.deployment.leaving, memory.tracked)
        ended, unchecked = yield from self._evaluation.run(snapshot, wall)
        report = self._report(snapshot, wall, ended, unchecked)
        yield None
        yield report, make_plan(snapshot, memory.tracked.endpoints)

    @property
    def is_settled(self) -> bool:
        """Nothing is wrong, and no timer is running."""
        memory, snapshot = self.memory, self.snapshot
        tracked = memory.tracked
        if memory.incidents or memory.maintenance.windows or not self._evaluation.is_settled:
            return False
        is_in_doubt = any(not loss.confirmed for loss in tracked.losses.found) or any(
            link.drift.suspected for link in tracked.links
        )
        return (
            snapshot.now - self._happened_at >= EVENTS_MATTER_FOR
            and not (is_in_doubt or tracked.splits.found)
            and all(link.working and not link.catching_up for link in snapshot.links)
            and all(node.old_profile_at is None for node in snapshot.watched)
            and all(node.current or node.only_heard_of for node in snapshot.watched)
        )

    def bounds(self) -> dict[str, list[Bound]] | None:
        """For each node, while it is settled. None if every poll counts."""
        snapshot, found = self.snapshot, {}
        for node in snapshot.watched:
            if node.current is not None:
                found[node.address] = bounds = [
                    under("since_last_poll", self._pace.stale_after),
                    *bounds_of(node.current, node.history),
                ]
                if EVERY_POLL_COUNTS not in bounds:
                    bounds += self._evaluation.bounds(node, snapshot)
                if EVERY_POLL_COUNTS in bounds:
                    return None
        return found

    def replan(self, poll: Poll) -> Poll:
        """For a node whose answer came after the plan was made."""
        endpoint = self.memory.tracked.endpoints.get(poll.address)
        return plan_again(poll, endpoint, self.snapshot) if endpoint else poll

    def ask_again(self) -> None:
        """Try again what was refused, and read the settings anew: either may have been fixed."""
        for endpoint in self.memory.tracked.endpoints.values():
            endpoint.contact.ask_again()

    def allow_profiles(self) -> None:
        """Read every profile that may have changed, for an answer that depends on them."""
        for endpoint in self.memory.tracked.endpoints.values():
            endpoint.contact.allow_a_profile()

    def find(self, address: str) -> Node | None:
        """The node at any of its addresses."""
        endpoint = self._tracker.directory.find(address)
        connected_to = (
            link.upstream for link in self.snapshot.links if link.connected_to == address
        )
        return self.snapshot.nodes.get(endpoint.address if endpoint else next(connected_to, ""))

    def _remember(self, events: list[Event], to_wall: float) -> None:
        new = [
            replace(e, time=on_calendar(e.time + to_wall)) for e in events if e.kind not in _ROUTINE
        ]
        self.happened += new
        self.memory.events += new

    def _drop_old_events(self, wall: float) -> None:
        kept = self.memory.events
        del kept[:-MOST_EVENTS]
        while len(kept) > EVENTS_KEPT and wall - kept[0].time > EVENTS_STAY_FOR:
            del kept[0]

    def _report(
        self, snapshot: Snapshot, wall: float, ended: list[Alert], unchecked: list[Unchecked]
    ) -> DeploymentReport:
        name, evaluation, memory = self.deployment.name, self._evaluation, self.memory
        was_in = {member: each.id for each in memory.incidents for member in each.members}
        resolved = tuple(
            each.finding(name, memory.caused_by.get(each.id), wall, incident=was_in.get(each.id))
            for each in ended
        )
        memory.alerts = list(evaluation.alerts.values())
        failovers = memory.tracked.failovers.reported(wall - snapshot.now)
        findings, pages = self._group(snapshot, wall)
        if failovers:
            pages = tuple(with_failovers(page, findings, failovers) for page in pages)
        if self._tracker.directory.turned_away:
            reason = (
                f"more nodes were found than the {self.deployment.discovery.max_nodes} "
                "that are monitored; raise discovery.max_nodes"
            )
            rule = next(rule for rule in RULES.values() if rule.reports_failed_polls)
            unchecked.append(Unchecked(rule.id, name, None, reason))
        return DeploymentReport(
            name=name,
            status=status_of(findings.values(), snapshot, self._pace.one_shot),
            evaluated_at=wall,
            labels=self.deployment.labels,
            nodes=tuple([node_report(name, node, snapshot) for node in snapshot.watched]),
            links=tuple([link_report(name, link, snapshot) for link in snapshot.links]),
            failovers=tuple([predict(name, master, snapshot) for master in masters(snapshot)]),
            findings=tuple(worst_first(findings.values())),
            resolved=resolved,
            pages=pages,
            windows=tuple(memory.maintenance.windows),
            unchecked=tuple(unchecked),
            events=tuple(self.memory.events),
            past_failovers=failovers,
            unwatched_for=memory.tracked.unwatched.just_before(snapshot.now),
            rule_errors=dict(evaluation.errors),
        )

    def _group(
        self, snapshot: Snapshot, wall: float
    ) -> tuple[dict[str, Finding], tuple[Page, ...]]:
        name, memory, alerts = self.deployment.name, self.memory, self._evaluation.alerts
        maintenance = memory.maintenance
        planned = maintenance.planned(memory.alerts, snapshot)
        memory.caused_by = caused_by = attribute(alerts, planned, memory.caused_by)
        covered = maintenance.cover(memory.alerts, planned, caused_by, snapshot.now)
        # After a window, the polls get time to show that the work is done.
        muted = maintenance.muted(since=snapshot.now - self._pace.stale_after)
        holds = self._evaluation.chosen_holds
        grouping = Grouping(alerts, caused_by, muted, snapshot, wall, holds, self._resumed_at)
        memory.incidents = grouping.advance(
            memory.incidents, memory.ended_incidents, maintenance.covered_at
        )
        memory.ended_incidents = grouping.ended
        part_of = {member: each.id for each in memory.incidents for member in each.members}
        findings = {
            each.id: each.finding(
                name,
                caused_by.get(each.id),
                incident=part_of.get(each.id),
                maintenance=covered.get(each.id),
            )
            for each in memory.alerts
        }
        pages = (page_of(each, name, findings, grouping) for each in memory.incidents)
        return findings, tuple(sorted(pages, key=lambda page: -page.severity.rank))


def _configured(deployment: Deployment, interval: float) -> Configured:
    ranges = {zone: allow_list(places) for zone, places in deployment.zones.items()}
    return Configured(
        tls=deployment.uses_tls,
        fresh_for=interval + ANSWERS_WITHIN,
        is_cache=deployment.purpose == "cache",
        zones=Zones(deployment.target_zones, ranges),
    )


def _scope(deployment: Deployment, pace: Pace) -> Scope:
    discovery = deployment.discovery
    return Scope(
        targets=[target.address for target in deployment.targets],
        discover=deployment.discover,
        address_map=discovery.address_map,
        trust=trust_of(deployment),
        max_nodes=discovery.max_nodes,
        forget_after=discovery.forget_after,
        forget_lost_after=discovery.forget_lost_after,
        declared=deployment.declared,
        stale_after=float("inf") if pace.one_shot else pace.stale_after,
    )

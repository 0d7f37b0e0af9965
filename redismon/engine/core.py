"""One deployment's core: observations in, a report and a poll plan out. No I/O and no clock."""

from collections.abc import Iterable

from msgspec.structs import replace

from redismon.config.schema import Deployment
from redismon.engine import paging
from redismon.engine.discovery import Leavers, cluster_memberships, sentinel_listings
from redismon.engine.evaluation import Evaluation
from redismon.engine.identity import merge_aliases, try_own_addresses
from redismon.engine.intake import take_in
from redismon.engine.memory import Memory
from redismon.engine.planner import make_plan, plan_again
from redismon.engine.reporting import link_report, node_report, status_of
from redismon.engine.retarget import drop_former_targets
from redismon.facts.events import Event, EventKind
from redismon.facts.observations import Observation, Plan, Poll, Resolution, Scrape
from redismon.model.buffers import unexplained_buffer
from redismon.model.directory import Directory
from redismon.model.lag import measure_lags
from redismon.model.matching import Matching
from redismon.model.node import Node, Origin
from redismon.model.syncs import charge_syncs, settle
from redismon.model.view import View
from redismon.report.result import DeploymentReport, Unchecked, worst_first
from redismon.report.units import on_calendar

EVENTS_KEPT = 50
PRUNE_EVERY = 60.0
_ROUTINE = (EventKind.FORKED, EventKind.SAVE_FINISHED)


class Core:
    """`now` is on a steady clock that starts near Unix time; `wall` is only ever shown."""

    def __init__(
        self,
        deployment: Deployment,
        interval: float,
        *,
        one_shot: bool = False,
        memory: Memory | None = None,
    ) -> None:
        self.deployment = deployment
        self.view = View(0.0)
        self._one_shot = one_shot
        self._stale_after = 2 * interval + 2
        self._memory = memory = memory or Memory()
        self._links = {link.key: link for link in memory.links}
        self._evaluation = Evaluation(deployment.name, deployment.rules, memory.alerts)
        self._directory = Directory(
            memory.nodes,
            discover=deployment.discover,
            address_map=deployment.discovery.address_map,
            max_nodes=max(deployment.discovery.max_nodes, len(deployment.targets)),
        )
        self._tls = deployment.uses_tls
        self._happened: list[Event] = []
        self._sampled_before: dict[str, float] = {}
        self._pruned_at = 0.0
        self._adopt_targets()

    @property
    def memory(self) -> Memory:
        self._memory.links = list(self._links.values())
        self._memory.alerts = list(self._evaluation.alerts.values())
        return self._memory

    def find(self, address: str) -> Node | None:
        """The node at any of its addresses."""
        node = self._directory.find(address)
        dialled = (link.upstream for link in self.view.links if link.dialled == address)
        return self.view.nodes.get(node.address if node else next(dialled, ""))

    def _adopt_targets(self) -> None:
        memory = self._memory
        named = [target.address for target in self.deployment.targets]
        former = {node.origin.target for node in memory.nodes.values()} - {None, *named}
        if former and self.deployment.discover:
            drop_former_targets(memory, set(named))
        elif not self.deployment.discover:
            kept = {a: n for a, n in memory.nodes.items() if n.named and a in named}
            if not former:
                kept |= {a: n for a, n in memory.nodes.items() if n.unwatched}
            memory.nodes.clear()
            memory.nodes.update(kept)
            memory.pools.clear()
        for address in named:
            if address not in memory.pools:
                self._add_target(address, address)

    def _add_target(self, address: str, target: str) -> None:
        node = self._memory.nodes.get(address)
        if node is None:
            node = self._memory.nodes[address] = Node(address, self._memory.judged_at or 0.0)
        if not node.named:
            node.origin, node.unwatched = Origin(target, loopback_ok=True), None

    def step(
        self, observations: Iterable[Observation], now: float, wall: float | None = None
    ) -> tuple[DeploymentReport, Plan]:
        for observation in observations:
            self.observe(observation)
        return self.judge(now, now if wall is None else wall)

    def observe(self, observation: Observation) -> None:
        """The first half of a step, apart so that a poller can parse replies as they come."""
        if isinstance(observation, Resolution):
            self._resolve(observation)
            return
        node = self._memory.nodes.get(observation.address)
        if node is None:
            return
        if not isinstance(observation, Scrape):
            node.waiting_since = observation.started
            return
        before = node.state
        self._happened += take_in(observation, node, self._memory, self.deployment.declared)
        if node.state is not before and not node.same_as:
            self._sampled_before.setdefault(node.address, before.time if before else 0.0)
            link = self.view.above.get(node.address)
            upstream = self.view.nodes[link.upstream] if link else None
            self._memory.lineage.observe(node, before, upstream)

    def replan(self, poll: Poll) -> Poll:
        """For a node whose answer came after the plan was made."""
        node = self._memory.nodes.get(poll.address)
        return plan_again(poll, node, self.view.now) if node else poll

    def _resolve(self, resolution: Resolution) -> None:
        memory, name = self._memory, resolution.address
        if not self.deployment.discover or (
            len(resolution.members) < 2 and name not in memory.pools
        ):
            return
        memory.nodes.pop(name, None)
        room = self.deployment.discovery.max_nodes - len(memory.nodes)
        new = [address for address in resolution.members if address not in memory.nodes]
        left_out = set(new[max(room, 1) :])
        memory.pools[name] = tuple(a for a in resolution.members if a not in left_out)
        for address in memory.pools[name]:
            self._add_target(address, name)

    def judge(self, now: float, wall: float) -> tuple[DeploymentReport, Plan]:
        memory = self._memory
        if memory.judged_at is not None and now - memory.judged_at > 2 * self._stale_after:
            self._evaluation.restart_pending(now)
        view = self.view = self._look(now)
        memory.judged_at = now
        for event in self._happened:
            if event.kind not in _ROUTINE:
                memory.events.append(replace(event, time=on_calendar(event.time + wall - now)))
        self._happened.clear()
        del memory.events[:-EVENTS_KEPT]
        if now - self._pruned_at > PRUNE_EVERY:
            self._pruned_at = now
            memory.lineage.prune(now, len(memory.nodes))
        return self._report(view, wall), make_plan(view, memory.nodes)

    def _look(self, now: float) -> View:
        memory, directory = self._memory, self._directory
        if not self._one_shot:
            for node in memory.nodes.values():
                if node.current and now - node.current.time > self._stale_after:
                    node.current = None
        merge_aliases(memory.nodes)
        directory.begin_round(now)
        memberships = cluster_memberships(memory, directory)
        sentinel_says = sentinel_listings(memory, directory)
        Matching(directory, self._links, memberships).run()
        try_own_addresses(directory, now)

        def make_view() -> View:
            view = View(now, self._one_shot, self._tls, self._stale_after)
            view.links = list(self._links.values())
            view.nodes = {a: node for a, node in memory.nodes.items() if not node.same_as}
            view.clusters, view.sentinels = memory.clusters, memory.sentinels
            view.memberships, view.sentinel_says = memberships, sentinel_says
            view.lineage = memory.lineage
            view.index()
            return view

        view = make_view()
        self._follow_links(view)
        return make_view() if self._forget(view) else view

    def _follow_links(self, view: View) -> None:
        nodes = view.nodes
        for link in view.links:
            self._happened += link.advance(nodes[link.upstream], nodes[link.replica], view.now)
        for address, since in self._sampled_before.items():
            node = nodes.get(address)
            if node is not None and node.state is not None:
                links = view.links_below(address)
                self._happened += charge_syncs(node, links, since)
                if (held := unexplained_buffer(node.state, links)) is not None:
                    node.history.client_buffer.add(node.state.time, held)
        self._sampled_before.clear()
        for link in view.links:
            ends = nodes[link.upstream], nodes[link.replica]
            settle(link, *ends)
            view.lineage.compare(*ends, view.masters)
        measure_lags(view)

    def _forget(self, view: View) -> bool:
        memory = self._memory
        leavers = Leavers(view, memory, self._directory.mentioned, self.deployment.discovery)
        links, nodes = leavers.links(), set(leavers.nodes())
        for address in nodes:
            del memory.nodes[address]
        if nodes:
            links += [link for link in view.links if not nodes.isdisjoint(link.key)]
        for link in links:
            self._links.pop(link.key, None)
        return bool(links or nodes)

    def _report(self, view: View, wall: float) -> DeploymentReport:
        name, evaluation = self.deployment.name, self._evaluation
        resolved, unchecked = evaluation.run(view, wall)
        paging.explain(evaluation.alerts, view.now)
        findings = {alert.id: alert.finding(name) for alert in evaluation.alerts.values()}
        if self._directory.turned_away:
            reason = (
                f"more nodes were found than the {self.deployment.discovery.max_nodes} "
                "that are watched; raise discovery.max_nodes"
            )
            unchecked.append(Unchecked("node_down", name, None, reason))
        return DeploymentReport(
            name=name,
            status=status_of(findings.values(), view),
            judged_at=wall,
            labels=self.deployment.labels,
            nodes=tuple([node_report(name, node, view) for node in view.watched]),
            links=tuple([link_report(name, link, view) for link in view.links]),
            findings=tuple(worst_first(findings.values())),
            resolved=tuple(alert.finding(name, ended_at=wall) for alert in resolved),
            pages=paging.pages(evaluation.alerts, findings, view.now),
            unchecked=tuple(unchecked),
            events=tuple(self._memory.events),
            rule_errors=dict(evaluation.errors),
        )

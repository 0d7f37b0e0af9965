"""Freezes a snapshot and its alerts into a report."""

from collections.abc import Iterable

from redismon.facts.history import RATE_WINDOW
from redismon.facts.sentinel import Group, SentinelSet
from redismon.facts.text import printable
from redismon.report.result import Finding, LinkReport, NodeReport, Severity, Status, worst_status
from redismon.report.sentinels import SentinelGroup
from redismon.rules.failover.candidates import safe_replicas
from redismon.snapshot.link import Link
from redismon.snapshot.load import backlog_seconds, cluster_load
from redismon.snapshot.node import SLOW_ANSWER, Node
from redismon.snapshot.snapshot import Snapshot

RATE_NEEDS = 0.5  # seconds of samples


def node_report(deployment: str, node: Node, snapshot: Snapshot) -> NodeReport:
    sample, current, history = node.sample, node.current, node.history
    membership = node.membership
    role = snapshot.role_of(node) if current is None and membership else node.role
    has_rates = current is not None and history.commands.span >= RATE_NEEDS
    load = cluster_load(history, RATE_WINDOW) if has_rates else None
    version = sample.version if sample else None
    return NodeReport(
        deployment=deployment,
        address=node.address,
        role=role,
        up=node.up,
        version=version and printable(version, 40),
        product=sample.engine.product if sample else None,
        condition=node.condition,
        cluster=membership.cluster.anchor if membership else None,
        slots=membership.member.slots if membership else None,
        info=current.info if current else None,
        polls=node.polls,
        failed_polls=node.failed_polls,
        poll_seconds=current.latency if current else None,
        ops_per_second=history.commands.rate(RATE_WINDOW) if has_rates else None,
        write_bytes_per_second=history.write_rate() if has_rates else None,
        cluster_command_time_ratio=load.share if load else None,
        cluster_calls_per_second=load.calls if load else None,
        backlog_seconds=backlog_seconds(node) if node.address in snapshot.below else None,
        safe_replicas=safe_replicas(node, snapshot) if role == "master" else None,
        keys=current.keys if current else None,
        silence=_silence(node),
        certificate_seconds=node.certificate.seconds_left(snapshot.now)
        if node.certificate
        else None,
        is_former_master=role == "master" and _is_former_master(node),
        sentinel_groups=_sentinel_groups(node, snapshot) if role == "sentinel" else (),
    )


def _silence(node: Node) -> str | None:
    if node.failure is not None:
        return None
    if node.current is None and not node.polls:
        return "no answer since redismon started" if node.sample else "no answer yet"
    return "slow to answer" if node.current is None or node.waiting_for > SLOW_ANSWER else None


def _is_former_master(node: Node) -> bool:
    """Two masters that both answer are a split brain, unless a manager has chosen between them."""
    has_successor = node.successor is not None or node.sentinel_calls_it("slave")
    return node.is_replaced or (node.current is None and has_successor)


def _sentinel_groups(node: Node, snapshot: Snapshot) -> tuple[SentinelGroup, ...]:
    return tuple(
        _sentinel_group(views, sentinels, snapshot)
        for sentinels in snapshot.sentinels
        for views in sentinels.views.values()
        if views[0].observer == node.address
    )


def _sentinel_group(
    views: tuple[Group, ...], sentinels: SentinelSet, snapshot: Snapshot
) -> SentinelGroup:
    live = next((view for view in views if snapshot.node_at(view.observer).current), None)
    view = live or views[0]
    peers = (sentinels.place_of(peer) for peer in view.peers or () if peer.is_reachable)
    voters = [n for n in map(snapshot.node_at, {view.observer, *peers}) if not n.has_stopped]
    # An old view still shows that nobody can vote, if all that it lists have stopped.
    is_counted = view.peers is not None and (live is not None or not voters)
    return SentinelGroup(
        name=printable(view.name),
        master=sentinels.place_of(views[0].chosen),
        replicas=tuple(map(sentinels.place_of, view.replicas)),
        sentinels=sentinels.addresses,
        quorum=view.quorum,
        known=None if view.peers is None else len(view.peers) + 1,
        voters=len(voters) if is_counted else None,
        needed=None if view.peers is None else view.needed,
        in_tilt=sum(node.is_in_tilt for node in voters),
    )


def link_report(deployment: str, link: Link, snapshot: Snapshot) -> LinkReport:
    upstream = snapshot.nodes[link.upstream]
    ahead = link.forecast
    return LinkReport(
        deployment=deployment,
        upstream=link.upstream,
        replica=link.replica,
        state=link.state,
        lag_bytes=link.lag.bytes,
        lag_seconds=link.root_lag.seconds,
        buffer_bytes=link.buffer_bytes,
        link_bytes_per_second=link.lag.throughput(upstream.history.offset)
        if upstream.current
        else None,
        ack_age_seconds=link.ack_age,
        via=link.via and printable(link.via),
        disconnect_in_seconds=ahead.disconnect_in,
        catch_up_in_seconds=ahead.catch_up_in,
        sync_phase=link.sync.phase if link.sync else None,
        sync_progress=ahead.sync_progress,
        sync_done_in_seconds=ahead.sync_done_in,
        no_forecast_reason=ahead.why_not,
    )


def status_of(findings: Iterable[Finding], snapshot: Snapshot, one_shot: bool) -> Status:
    statuses = [
        Status(finding.severity.value)
        for finding in findings
        if finding.state == "firing" and finding.severity is not Severity.INFO
    ]
    if any(_is_unjudged(node) for node in snapshot.watched):
        statuses.append(Status.UNKNOWN)
    if statuses:
        return worst_status(statuses)
    # With node_down disabled, a look that found a target dead must still not pass as healthy.
    missed = one_shot and any(_went_quiet(node) for node in snapshot.watched if node.named)
    judged = any(node.sample and not node.failure for node in snapshot.servers)
    return Status.OK if judged and not missed else Status.UNKNOWN


def _went_quiet(node: Node) -> bool:
    return node.failure is not None or node.waiting_for > SLOW_ANSWER


def _is_unjudged(node: Node) -> bool:
    if node.failure is not None:
        return node.failure.blinds
    rests_on_saved_state = node.sample is not None and node.current is None and not node.polls
    return rests_on_saved_state or (node.named and node.sample is None)

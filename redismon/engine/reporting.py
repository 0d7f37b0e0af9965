"""Freezes a view and its alerts into a report."""

from collections.abc import Iterable

from redismon.facts.text import printable
from redismon.model.failover import safe_replicas
from redismon.model.forecast import forecast
from redismon.model.history import RATE_WINDOW
from redismon.model.link import Link
from redismon.model.load import backlog_seconds, cluster_load
from redismon.model.node import Node
from redismon.model.view import View
from redismon.report.result import Finding, LinkReport, NodeReport, Severity, Status, worst_status

QUIET_AFTER = 2.0
RATE_NEEDS = 0.5  # seconds of samples


def node_report(deployment: str, node: Node, view: View) -> NodeReport:
    state, current, history = node.state, node.current, node.history
    membership = view.memberships.get(node.address)
    role = node.role
    if current is None and membership is not None:
        role = "master" if membership.member.is_master else "replica"
    has_rates = current is not None and history.commands.span >= RATE_NEEDS
    load = cluster_load(history, RATE_WINDOW) if has_rates else None
    version = state.version if state else None
    return NodeReport(
        deployment=deployment,
        address=node.address,
        role=role,
        up=node.up,
        version=version and printable(version, 40),
        product=("valkey" if state.info.valkey_version else "redis") if state else None,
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
        backlog_seconds=backlog_seconds(node) if node.address in view.below else None,
        safe_replicas=safe_replicas(node, view) if role == "master" else None,
    )


def link_report(deployment: str, link: Link, view: View) -> LinkReport:
    upstream = view.nodes[link.upstream]
    ahead = forecast(link, upstream)
    return LinkReport(
        deployment=deployment,
        upstream=link.upstream,
        replica=link.replica,
        state=link.state,
        lag_bytes=link.lag_bytes,
        lag_seconds=link.lag_seconds,
        buffer_bytes=link.buffer_bytes,
        link_bytes_per_second=link.throughput(upstream) if upstream.current else None,
        ack_age_seconds=link.ack_age,
        via=link.via and printable(link.via),
        disconnect_in_seconds=ahead.disconnect_in,
        catch_up_in_seconds=ahead.catch_up_in,
        sync_phase=link.sync.phase if link.sync else None,
        sync_progress=ahead.sync_progress,
        sync_done_in_seconds=ahead.sync_done_in,
        no_forecast_reason=ahead.why_not,
    )


def status_of(findings: Iterable[Finding], view: View) -> Status:
    statuses = [
        Status(finding.severity.value)
        for finding in findings
        if finding.state == "firing" and finding.severity is not Severity.INFO
    ]
    if any(_is_unjudged(node) for node in view.watched):
        statuses.append(Status.UNKNOWN)
    if statuses:
        return worst_status(statuses)
    # With node_down disabled, a look that found a target dead must still not pass as healthy.
    missed = view.one_shot and any(_went_quiet(node, view) for node in view.watched if node.named)
    judged = any(node.state and not node.failure for node in view.servers)
    return Status.OK if judged and not missed else Status.UNKNOWN


def _went_quiet(node: Node, view: View) -> bool:
    return node.failure is not None or view.now - (node.waiting_since or view.now) > QUIET_AFTER


def _is_unjudged(node: Node) -> bool:
    if node.failure is not None:
        return node.failure.blinds
    return node.named and node.state is None

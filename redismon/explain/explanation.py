"""Turns what the files show into a report."""

from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from redismon.engine.reporting import link_report, node_report
from redismon.explain.comparison import Comparison
from redismon.explain.deployment import DEPLOYMENT, PastedDeployment
from redismon.explain.grouping import by_node
from redismon.explain.joining import joined
from redismon.explain.limits import limit_faults
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.membership import cluster_views, group_faults
from redismon.explain.named_masters import named_masters
from redismon.explain.nesting import Told, nested, told_by, told_of
from redismon.explain.pasted_node import PastedNode
from redismon.explain.pasted_text import PastedText
from redismon.explain.provenance import Speaker
from redismon.explain.timelines import timeline_deployment
from redismon.explain.unchecked import CUT_SHORT, STILL_LOADING, unchecked
from redismon.report.result import (
    UNDATED,
    DeploymentReport,
    Explanation,
    LinkReport,
    NodeReport,
    Report,
    Severity,
    Status,
    worst_first,
    worst_status,
)

MOST_FINDINGS = 200


def explain(paths: Sequence[str]) -> Explanation:
    text = PastedText(paths)
    groups = by_node(text.printouts.all)
    comparison = Comparison([group[-1] for group in groups], text.pods)
    nodes = [PastedNode(group, comparison) for group in groups]
    faults = joined(_faults(text, nodes, comparison))
    found = nested(chain(*map(told_of, faults), _findings(text, nodes)))
    findings = worst_first(each.finding for each in found)
    statuses = [Status(f.severity.value) for f in findings if f.severity is not Severity.INFO]
    doubts = [*text.unknown_warnings.unchecked(), *[CUT_SHORT] * text.logs.ends_in_handshake]
    doubts += [STILL_LOADING] * text.logs.ends_in_load
    deployment = DeploymentReport(
        name=DEPLOYMENT,
        status=worst_status(statuses or [Status.UNKNOWN if doubts else Status.OK]),
        evaluated_at=UNDATED,
        nodes=tuple(_node_reports(nodes)),
        links=tuple(link for node in nodes for link in _link_reports(node.deployment)),
        findings=tuple(findings[:MOST_FINDINGS]),
        unchecked=(*doubts, *unchecked(nodes, text.logs.lines > 0, text.logs.left_out)),
    )
    quotes = {each.finding.id: each.quotes for each in found}
    left_out = max(len(findings) - MOST_FINDINGS, 0)
    return Explanation(Report((deployment,)), text.lines, left_out, quotes)


def _faults(
    text: PastedText, nodes: list[PastedNode], comparison: Comparison
) -> Iterator[LoggedFault]:
    yield from text.logs.faults(text.identities)
    yield from comparison.faults()
    yield from text.sentinel_replies.faults(text.identities)
    yield from text.settings.faults()
    for node in nodes:
        yield from group_faults(node.latest)
        yield from limit_faults(node.latest, node.sample)
    text.identities.take([node.latest for node in nodes])
    yield from text.identities.faults()


def _findings(text: PastedText, nodes: list[PastedNode]) -> Iterator[Told]:
    yield from text.logs.findings(text.pods)
    masters = named_masters(text.logs, nodes, text.sentinel_replies)
    for deployment in (timeline_deployment(nodes), masters, *text.open_slots.deployments()):
        yield from told_by(deployment, Speaker())
    for node in nodes:
        for deployment in (node.deployment, *cluster_views(node.latest)):
            yield from told_by(deployment, node.latest.speaker)


def _node_reports(nodes: list[PastedNode]) -> Iterator[NodeReport]:
    for address, node in {node.latest.address: node for node in nodes}.items():
        if address is not None:
            report = node_report(DEPLOYMENT, node.node, node.deployment.snapshot)
            yield replace(report, up=None, safe_replicas=None)


def _link_reports(deployment: PastedDeployment) -> Iterator[LinkReport]:
    for link in deployment.snapshot.links:
        upstream, replica = deployment.addresses[link.upstream], deployment.addresses[link.replica]
        if upstream and replica and (link.line or link.replica_sample):
            report = link_report(DEPLOYMENT, link, deployment.snapshot)
            lag = (
                report.lag_seconds
                if deployment.snapshot.nodes[link.upstream].events_within
                else None
            )
            yield replace(report, upstream=upstream, replica=replica, lag_seconds=lag)

"""Turns what the files show into a report."""

from collections.abc import Iterator, Sequence
from itertools import chain

from msgspec.structs import replace

from redismon.engine.reporting import link_report, node_report
from redismon.explain.comparison import Comparison
from redismon.explain.grouping import by_node
from redismon.explain.limits import limit_scenes
from redismon.explain.membership import group_scenes
from redismon.explain.named_masters import named_masters
from redismon.explain.nesting import Told, nested, told_by
from redismon.explain.pasted_node import PastedNode
from redismon.explain.reading import Reading
from redismon.explain.scene import DEPLOYMENT, Scene
from redismon.explain.timelines import timeline_scene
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
    text = Reading(paths)
    groups = by_node(text.printouts.all)
    comparison = Comparison([group[-1] for group in groups], text.pods)
    nodes = [PastedNode(group, comparison) for group in groups]
    findings = worst_first(nested(_findings(text, nodes, comparison)))
    statuses = [Status(f.severity.value) for f in findings if f.severity is not Severity.INFO]
    doubts = [*text.unknown_warnings.unchecked(), *[CUT_SHORT] * text.logs.ends_in_handshake]
    doubts += [STILL_LOADING] * text.logs.ends_in_load
    deployment = DeploymentReport(
        name=DEPLOYMENT,
        status=worst_status(statuses or [Status.UNKNOWN if doubts else Status.OK]),
        evaluated_at=UNDATED,
        nodes=tuple(_node_reports(nodes)),
        links=tuple(link for node in nodes for link in _link_reports(node.scene)),
        findings=tuple(findings[:MOST_FINDINGS]),
        unchecked=(*doubts, *unchecked(nodes, text.logs.lines > 0, text.logs.left_out)),
    )
    return Explanation(Report((deployment,)), text.lines, max(len(findings) - MOST_FINDINGS, 0))


def _findings(text: Reading, nodes: list[PastedNode], comparison: Comparison) -> Iterator[Told]:
    yield from text.logs.findings(text.pods)
    scenes = chain(
        [timeline_scene(nodes), named_masters(text.logs, nodes, text.sentinel_replies)],
        comparison.scenes(),
        text.sentinel_replies.scenes(),
        text.open_slots.scenes(),
        *((node.scene, *group_scenes(node.latest), *limit_scenes(node.latest)) for node in nodes),
    )
    for scene in scenes:
        yield from told_by(scene)


def _node_reports(nodes: list[PastedNode]) -> Iterator[NodeReport]:
    for address, node in {node.latest.address: node for node in nodes}.items():
        if address is not None:
            report = node_report(DEPLOYMENT, node.node, node.scene.snapshot)
            yield replace(report, up=None, safe_replicas=None)


def _link_reports(scene: Scene) -> Iterator[LinkReport]:
    for link in scene.snapshot.links:
        upstream, replica = scene.addresses[link.upstream], scene.addresses[link.replica]
        if upstream and replica and (link.line or link.replica_sample):
            report = link_report(DEPLOYMENT, link, scene.snapshot)
            lag = report.lag_seconds if scene.snapshot.nodes[link.upstream].events_within else None
            yield replace(report, upstream=upstream, replica=replica, lag_seconds=lag)

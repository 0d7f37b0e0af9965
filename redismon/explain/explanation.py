"""Reads the files, and turns what they show into a report."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from redismon.engine.reporting import link_report, node_report
from redismon.errors import UserError
from redismon.explain.grouping import nodes_of
from redismon.explain.log_lines import bare_line, headed_line
from redismon.explain.logs import Logs
from redismon.explain.membership import group_scenes
from redismon.explain.pasted_node import PastedNode
from redismon.explain.printouts import Printouts
from redismon.explain.scene import DEPLOYMENT, Scene
from redismon.explain.source import read_lines
from redismon.explain.timelines import timeline_scene
from redismon.explain.unchecked import unchecked
from redismon.explain.unwrap import address_asked, is_command, unwrap
from redismon.report.result import (
    UNDATED,
    DeploymentReport,
    Explanation,
    Finding,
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
    logs, printouts = Logs(), Printouts()
    for path in paths:
        _read(path, path if len(paths) > 1 else "", logs, printouts)
    lines = {kind: n for kind, n in {"log": logs.lines, **printouts.lines}.items() if n}
    if not lines:
        raise UserError(
            "found no line of INFO, CLIENT LIST, CLUSTER NODES or a Redis or Valkey log to judge"
        )
    if lines.keys() == {"log"} and not logs.understood:
        raise UserError(
            "the log holds no message that redismon knows, so it shows neither a fault nor health; "
            "paste more of it, or INFO"
        )
    nodes = nodes_of(printouts.all)
    findings = worst_first({finding.id: finding for finding in _findings(logs, nodes)}.values())
    statuses = [Status(f.severity.value) for f in findings if f.severity is not Severity.INFO]
    deployment = DeploymentReport(
        name=DEPLOYMENT,
        status=worst_status([Status.OK, *statuses]),
        judged_at=UNDATED,
        nodes=tuple(_node_reports(nodes)),
        links=tuple(link for node in nodes for link in _link_reports(node.scene)),
        findings=tuple(findings[:MOST_FINDINGS]),
        unchecked=tuple(unchecked(nodes, logs.lines > 0, logs.left_out)),
    )
    return Explanation(Report((deployment,)), lines, max(len(findings) - MOST_FINDINGS, 0))


def _read(path: str, file: str, logs: Logs, printouts: Printouts) -> None:
    for number, wrapped in read_lines(path):
        for line in unwrap(wrapped):
            logged = headed_line(line, file, number)
            if logged is None:
                if is_command(line):
                    logs.end_log()
                    printouts.ask(address_asked(line))
                logged = bare_line(line, file, number)
            if logged is not None:
                logs.add(logged)
            # A log line that was cut before its end may still show a client's buffer.
            if logged is None or (logged.message is None and "# Client " in line):
                printouts.read(line, file, number)
    logs.end_log()
    printouts.ask(None)


def _findings(logs: Logs, nodes: list[PastedNode]) -> Iterator[Finding]:
    yield from logs.findings()
    yield from timeline_scene(nodes).findings()
    for node in nodes:
        for scene in (node.scene, *group_scenes(node.latest)):
            yield from scene.findings()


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

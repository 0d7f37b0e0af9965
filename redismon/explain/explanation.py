"""Reads the files, and turns what they show into a report."""

from collections.abc import Iterator, Sequence
from hashlib import blake2s

from redismon.errors import UserError
from redismon.explain.claims import Claim, quoted
from redismon.explain.grouping import lost_writes, nodes_of
from redismon.explain.log_lines import bare_fact, headed_fact
from redismon.explain.logs import Logs
from redismon.explain.members import cluster_claims
from redismon.explain.one_look import one_look_claims
from redismon.explain.pasted_node import DEPLOYMENT, PastedNode
from redismon.explain.snapshots import Snapshots
from redismon.explain.source import read_lines
from redismon.explain.unchecked import unchecked
from redismon.explain.unwrap import address_asked, is_command, unwrap
from redismon.facts.text import printable
from redismon.report.result import (
    UNDATED,
    DeploymentReport,
    Explanation,
    Finding,
    Report,
    Severity,
    Status,
    worst_first,
    worst_status,
)

MOST_FINDINGS = 200


def explain(paths: Sequence[str]) -> Explanation:
    logs, snapshots = Logs(), Snapshots()
    for path in paths:
        _read(path, path if len(paths) > 1 else "", logs, snapshots)
    lines = {kind: n for kind, n in {"log": logs.lines, **snapshots.lines}.items() if n}
    if not lines:
        raise UserError(
            "found no line of INFO, CLIENT LIST, CLUSTER NODES or a Redis or Valkey log to judge"
        )
    if lines.keys() == {"log"} and not logs.understood:
        raise UserError(
            "the log holds no message that redismon knows, so it shows neither a fault nor health; "
            "paste more of it, or INFO"
        )
    nodes = nodes_of(snapshots.all)
    claims = [*logs.claims(), *lost_writes(nodes)]
    for node in nodes:
        claims += _node_claims(node)
    findings = worst_first({f.id: f for f in map(_finding, claims)}.values())
    statuses = [Status(f.severity.value) for f in findings if f.severity is not Severity.INFO]
    reports = [report for node in nodes if (report := node.node_report())]
    deployment = DeploymentReport(
        name=DEPLOYMENT,
        status=worst_status([Status.OK, *statuses]),
        judged_at=UNDATED,
        nodes=tuple({report.address: report for report in reversed(reports)}.values())[::-1],
        links=tuple(link for node in nodes for link in node.link_reports()),
        findings=tuple(findings[:MOST_FINDINGS]),
        unchecked=tuple(unchecked(nodes, logs.lines > 0, logs.left_out)),
    )
    return Explanation(Report((deployment,)), lines, max(len(findings) - MOST_FINDINGS, 0))


def _read(path: str, file: str, logs: Logs, snapshots: Snapshots) -> None:
    for number, wrapped in read_lines(path):
        for line in unwrap(wrapped):
            fact = headed_fact(line, file, number)
            if fact is None:
                if is_command(line):
                    logs.end_log()
                    snapshots.ask(address_asked(line))
                fact = bare_fact(line, file, number)
            if fact is not None:
                logs.add(fact)
            # A log line that was cut before its end may still show a client's buffer.
            if fact is None or (fact.message is None and "# Client " in line):
                snapshots.read(line, file, number)
    logs.end_log()
    snapshots.ask(None)


def _node_claims(node: PastedNode) -> Iterator[Claim]:
    judged = list(node.claims())
    yield from judged
    for claim in one_look_claims(node):
        if not any(c.rule == claim.rule and claim.replica in (None, c.replica) for c in judged):
            yield claim
    yield from cluster_claims(node.latest)


def _id(claim: Claim) -> str:
    name = repr((claim.rule, claim.node, claim.replica, claim.summary, quoted(claim.quotes)))
    return blake2s(name.encode(), digest_size=6).hexdigest()


def _finding(claim: Claim) -> Finding:
    return Finding(
        id=_id(claim),
        rule=claim.rule,
        severity=claim.severity,
        state="firing",
        deployment=DEPLOYMENT,
        node=claim.node and printable(claim.node),
        replica=claim.replica and printable(claim.replica),
        summary=printable(claim.summary),
        started_at=claim.started_at or UNDATED,
        evidence={**claim.evidence, "lines": quoted(claim.quotes)},
        advice=tuple(map(printable, claim.advice)),
        caused_by=_id(claim.cause) if claim.cause else None,
    )

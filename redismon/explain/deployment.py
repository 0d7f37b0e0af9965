"""A snapshot that was built from text, and the rules' findings on it."""

from collections.abc import Iterator, Sequence
from hashlib import blake2s
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from redismon.engine.alerts import Alert, Pace, State
from redismon.explain.diagnoses import CAUSES, TABLE
from redismon.explain.faults import FAULTS, RULE_OF
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.provenance import Lines
from redismon.explain.quotes import in_its_words, quoted
from redismon.explain.verdicts import RULES
from redismon.explain.verdicts.reported import reported
from redismon.facts.info import Info
from redismon.facts.sample import Sample
from redismon.facts.text import printable
from redismon.report.result import UNDATED, Finding
from redismon.rules.base import AlertKey, AnyRule, GraceReason, Key, Problem, Verdict
from redismon.snapshot.build import assemble
from redismon.snapshot.excerpt import Excerpt
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

DEPLOYMENT = "default"
_ONE_LOOK = Pace(one_shot=True, stale_after=float("inf"))


class QuotedFinding(Struct, frozen=True):
    finding: Finding
    quotes: tuple[str, ...]


class PastedDeployment:
    """Pasted addresses may be missing, masked or alike, so each node has a name of its own."""

    def __init__(self, now: float, fault: LoggedFault | None = None) -> None:
        self._fault = fault  # if it is only the server that reports this fault
        self.snapshot = Snapshot(now=now)
        self.addresses: dict[str, str | None] = {}  # by name
        self.lines: dict[str, Lines] = {}  # by rule: only those that the text bears on are run
        self._nodes: dict[str, Node] = {}

    def name(self, address: str | None, otherwise: str | None = None) -> str:
        name = wanted = address or otherwise or "this server"
        if wanted in self.addresses:
            name = f"{wanted}#{len(self.addresses) + 1}"
        self.addresses[name] = address or None
        return name

    def add(self, name: str, excerpt: Excerpt | None = None, **facts: Any) -> None:
        excerpt = replace(excerpt or Excerpt(), has_address=self.addresses[name] == name)
        self._nodes[name] = Node(
            address=name, excerpt=excerpt, sample=facts.get("current"), **facts
        )

    def close(self, links: Sequence[Link] = (), **facts: Any) -> "PastedDeployment":
        for name in self.addresses.keys() - self._nodes.keys():
            self.add(name, unwatched="the text only mentions this node")
        self.snapshot = assemble(replace(self.snapshot, **facts), self._nodes, links)
        return self

    def findings(self) -> list[QuotedFinding]:
        problems = dict(self._problems())
        found = {key: self._finding(key, problem) for key, problem in problems.items()}
        for key, problem in problems.items():
            cause = next((found[each].finding.id for each in problem.causes if each in found), None)
            found[key] = replace(found[key], finding=replace(found[key].finding, caused_by=cause))
        return list(found.values())

    def _problems(self) -> Iterator[tuple[AlertKey, Problem]]:
        for rule in map(RULES.__getitem__, self.lines):
            for key, verdict in self._verdicts(rule):
                if isinstance(verdict, Problem) and verdict.grace is not GraceReason.FADING:
                    problem = _with_its_words(verdict, self.lines[rule.id].stated)
                    yield (rule.id, *key), TABLE.diagnose(rule.id, key, problem, self.snapshot)

    def _verdicts(self, rule: AnyRule) -> list[tuple[Key, Verdict]]:
        snapshot = self.snapshot
        if self._fault is not None:
            return [(n.key, reported(n, self._fault, snapshot)) for n in self._nodes.values()]
        return [
            (e.key, rule.evaluate(e, snapshot, rule.settings())) for e in rule.subjects(snapshot)
        ]

    def _finding(self, key: AlertKey, problem: Problem) -> QuotedFinding:
        rule, node, replica = key
        source = self.lines[rule]
        lines = quoted([*source.quotes, *source.by_name.get(replica or node, ())])
        name = blake2s(repr((key, problem.summary, lines)).encode(), digest_size=6).hexdigest()
        alert = Alert(name, *key, source.date or UNDATED, 0.0, State.FIRING)
        alert.describe(problem, 0.0, 0.0, _ONE_LOOK)
        node_at, replica_at = self.addresses.get(node), self.addresses.get(replica or "")
        finding = replace(
            alert.finding(DEPLOYMENT, None),
            node=node_at and printable(node_at),
            replica=replica_at and printable(replica_at),
        )
        return QuotedFinding(finding, lines)


def _with_its_words(problem: Problem, stated: tuple[str, ...]) -> Problem:
    """No guess is printed over a reason that the text states."""
    if not stated:
        return problem
    row = CAUSES.get(problem.cause or "")
    if problem.cause is None or (row is not None and row.is_a_guess):
        problem = replace(problem, cause=None, stands_alone=True)
    return replace(problem, summary=problem.summary + in_its_words(stated))


def deployment_of(fault: LoggedFault) -> PastedDeployment:
    deployment, row = PastedDeployment(0.0, fault), FAULTS[fault.kind]
    sample = Sample(0.0, fault.info or row.info or Info(), fault.role)
    name = deployment.name(fault.speaker.address, fault.speaker.name)
    deployment.add(name, current=sample, role=fault.role)
    deployment.lines[RULE_OF[fault.kind]] = fault.lines
    return deployment.close()

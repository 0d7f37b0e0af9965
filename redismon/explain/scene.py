"""A snapshot that was built from text, and the rules' findings on it."""

from collections.abc import Iterator, Mapping, Sequence
from hashlib import blake2s
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from redismon.engine.alerts import Alert, Pace, State
from redismon.explain.diagnoses import TABLE
from redismon.explain.faults import TROUBLES
from redismon.explain.quotes import Quote, quoted
from redismon.explain.verdicts import RULES
from redismon.explain.verdicts.reported import reported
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


class Lines(Struct, frozen=True):
    """What a rule's findings quote."""

    quotes: Sequence[Quote] = ()
    date: float | None = None  # Unix time, where the text gives a whole date
    by_name: Mapping[str, Sequence[Quote]] = {}  # more, for a finding about that node


class Scene:
    """Pasted addresses may be missing, masked or alike, so each node has a name of its own."""

    def __init__(self, now: float) -> None:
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

    def close(self, links: Sequence[Link] = (), **facts: Any) -> "Scene":
        for name in self.addresses.keys() - self._nodes.keys():
            self.add(name, unwatched="the text only mentions this node")
        self.snapshot = assemble(replace(self.snapshot, **facts), self._nodes, links)
        return self

    def findings(self) -> list[Finding]:
        problems = dict(self._problems())
        found = {key: self._finding(key, problem) for key, problem in problems.items()}
        for key, problem in problems.items():
            cause = next((found[each].id for each in problem.causes if each in found), None)
            found[key] = replace(found[key], caused_by=cause)
        return list(found.values())

    def _problems(self) -> Iterator[tuple[AlertKey, Problem]]:
        for rule in map(RULES.__getitem__, self.lines):
            for key, verdict in self._verdicts(rule):
                if isinstance(verdict, Problem) and verdict.grace is not GraceReason.FADING:
                    yield (rule.id, *key), TABLE.diagnose(rule.id, key, verdict, self.snapshot)

    def _verdicts(self, rule: AnyRule) -> list[tuple[Key, Verdict]]:
        snapshot = self.snapshot
        told: list[tuple[Key, Verdict]] = [
            (node.key, reported(node, node.trouble, snapshot))
            for node in snapshot.servers
            if node.trouble and node.trouble.kind in TROUBLES
        ]
        subjects = () if told else rule.subjects(snapshot)
        return told + [(e.key, rule.evaluate(e, snapshot, rule.settings())) for e in subjects]

    def _finding(self, key: AlertKey, problem: Problem) -> Finding:
        rule, node, replica = key
        source = self.lines[rule]
        lines = quoted([*source.quotes, *source.by_name.get(replica or node, ())])
        name = blake2s(repr((key, problem.summary, lines)).encode(), digest_size=6).hexdigest()
        alert = Alert(name, *key, source.date or UNDATED, 0.0, State.FIRING)
        alert.describe(problem, 0.0, _ONE_LOOK)
        node_at, replica_at = self.addresses.get(node), self.addresses.get(replica or "")
        return replace(
            alert.finding(DEPLOYMENT, None),
            node=node_at and printable(node_at),
            replica=replica_at and printable(replica_at),
            evidence={**alert.evidence, "lines": lines},
        )

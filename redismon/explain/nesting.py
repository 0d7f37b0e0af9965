"""Puts the findings that different parts of the text give for one fault under one of them."""

from collections.abc import Iterable

from msgspec import Struct
from msgspec.structs import replace

from redismon.explain.faults.follows import FOLLOWS_FROM
from redismon.explain.scene import Scene
from redismon.report.result import Finding, Severity

MOST_NESTED = 1000
_OF_A_GROUP = {"master", "not_elected", "no_candidate", "not_promoted"}


class Told(Struct):
    finding: Finding
    topic: str  # a trouble's kind, a link's fault, or else the rule
    about: str | None  # set if any server that says the same means the same fault
    is_explained: bool = False


def told_by(scene: Scene) -> list[Told]:
    snapshot = scene.snapshot
    trouble = next((node.trouble for node in snapshot.servers if node.trouble), None)
    fault = next((link.outage.fault for link in snapshot.links if link.outage), None)
    fault = fault or next((link.resync_fault for link in snapshot.links), None)
    told = []
    for finding in scene.findings():
        if trouble is not None:
            is_shared = trouble.about or finding.rule == "cluster_degraded"
            about = (trouble.about or "the cluster").partition(" (")[0] if is_shared else None
            told.append(Told(finding, trouble.kind, about, trouble.cause is not None))
        elif finding.rule == "link_down" and fault:
            told.append(Told(finding, fault, "the ring" if fault == "ring" else finding.node))
        elif finding.rule in ("full_resync_loop", "replica_missing") and fault:
            told.append(Told(finding, fault, None))
        else:
            told.append(Told(finding, finding.rule, None))
    return told


def nested(everything: Iterable[Told]) -> list[Finding]:
    told = list({each.finding.id: each for each in everything}.values())
    # What has ended explains nothing that goes on.
    open_faults = [each for each in told if each.finding.severity is not Severity.INFO]
    del open_faults[MOST_NESTED:]
    for each in open_faults:
        if each.finding.caused_by is None and (cause := _cause_of(each, open_faults)):
            each.finding = replace(each.finding, caused_by=cause.finding.id)
    return [each.finding for each in told]


def _cause_of(effect: Told, faults: list[Told]) -> Told | None:
    for topic in FOLLOWS_FROM.get(effect.topic, ()):
        for other in faults:
            is_of_two_groups = {topic, effect.topic} <= _OF_A_GROUP and other.about != effect.about
            if other.topic == topic and not is_of_two_groups:
                return other
    if effect.topic in ("start", "crash") and not effect.is_explained:
        # systemd's lines and a bug report's heading do not say which process they are about.
        known = (each for each in faults if each.topic == effect.topic and each.is_explained)
        if cause := next(known, None):
            return cause
    if effect.topic == "link_down" and effect.finding.node:
        # INFO shows that a link is down, and the log shows why.
        link = "link_down", effect.finding.node
        for other in faults:
            if (other.finding.rule, other.finding.node) == link and other.topic != "link_down":
                return other
    first = next(each for each in faults if each.finding.summary == effect.finding.summary)
    if first is not effect:
        return first
    alike = (each for each in faults if (each.topic, each.about) == (effect.topic, effect.about))
    if effect.about is None:
        # A client's error repeats what its server has logged with the cause.
        is_echo = effect.topic in ("save", "aof") and not effect.is_explained
        return next((each for each in alike if is_echo and each.is_explained), None)
    first = next(alike)
    return None if first is effect else first

"""Output buffers in pasted text, where no trend can be seen."""

import dataclasses

from redismon.explain.diagnoses.links import BUFFER_CURE
from redismon.explain.verdicts.reported import also_of_nodes
from redismon.facts.logged import Overflow
from redismon.facts.sample import Sample
from redismon.facts.unknown import known
from redismon.report.result import Evidence, Severity
from redismon.report.units import format_bytes, format_rate, plural
from redismon.rules import client_buffer_growth, output_buffer_growth
from redismon.rules.base import CLEAR, GraceReason, Problem, Verdict
from redismon.rules.wording import opening, over
from redismon.snapshot.excerpt import LARGE_BUFFER, is_large_buffer
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_SHARED = "In Valkey and from Redis 7.0, the replicas share one buffer, so do not add their sizes."
ACKS_TRAIL = 3.0  # seconds of writes by which a healthy replica can seem behind


def _by_size(link: Link, upstream: Node, source: Sample) -> Verdict:
    offsets, gap = upstream.history.offset, link.lag.bytes
    written, carried = upstream.history.write_rate(), link.lag.throughput(offsets)
    rate = upstream.excerpt.input_rate if upstream.excerpt and written is None else written
    trails_by = max(known(rate and ACKS_TRAIL * rate, LARGE_BUFFER))
    buffered = link.client.omem if link.client else None
    if link.state == "online" and gap is not None and gap >= trails_by:
        held, evidence = gap, {"lag_bytes": gap}
    elif buffered is not None and is_large_buffer(buffered, source):
        held, evidence = buffered, {"buffer_bytes": buffered}
    else:
        return CLEAR
    trend = "One snapshot does not show whether this is growing."
    if written is not None and carried is not None:
        trend = (
            f"The link carried {format_rate(carried)}, and the writes were {format_rate(written)}."
        )
    return Problem(
        Severity.WARNING,
        f"{opening(link.replica)} has not yet received {format_bytes(held)} of writes from "
        f"{link.upstream}. {trend}",
        {**evidence, **({"client": link.client.address} if link.client else {})},
        (*BUFFER_CURE, output_buffer_growth.WHILE_BEHIND),
    )


def _unowned(node: Node, snapshot: Snapshot, settings: output_buffer_growth.Settings) -> Verdict:
    size = node.excerpt.unowned_buffer if node.excerpt else None
    if size is None or node.current is None or not is_large_buffer(size, node.current):
        return CLEAR
    verdicts = (
        _of_a_replica(link, snapshot, settings) for link in snapshot.links_below(node.address)
    )
    if any(isinstance(verdict, Problem) for verdict in verdicts):
        return CLEAR
    return Problem(
        Severity.WARNING,
        f"{opening(node.address)} has an output buffer of about {format_bytes(size)}, which may "
        "be a replica's.",
        {},
        ("Paste CLIENT LIST: the largest omem names the client, and flags=S is a replica.",),
    )


def _dropped(node: Node, whom: str, overflow: Overflow, ending: str, *advice: str) -> Problem:
    count, largest = overflow.count, overflow.largest
    times = f" {plural(count, 'time')}{over(overflow.seconds, node)}" if count > 1 else ""
    size = f", with a buffer of up to {format_bytes(largest)}" if largest else ""
    summary = f"{opening(node.address)} disconnected {whom} at its output buffer limit"
    evidence: Evidence = {"disconnects": count, "buffer_bytes": largest}
    return Problem(Severity.WARNING, f"{summary}{times}{size}{ending}.", evidence, advice)


def _of_a_replica(
    subject: Link | Node, snapshot: Snapshot, settings: output_buffer_growth.Settings
) -> Verdict:
    if isinstance(subject, Node):
        return _unowned(subject, snapshot, settings)
    upstream = snapshot.nodes[subject.upstream]
    if overflow := subject.overflow:
        shared = [_SHARED] * overflow.with_others
        return _dropped(upstream, subject.replica, overflow, "", *BUFFER_CURE, *shared)
    verdict = output_buffer_growth.evaluate(subject, snapshot, settings)
    is_growing = isinstance(verdict, Problem) and verdict.grace is not GraceReason.FADING
    if is_growing or upstream.current is None:
        return verdict
    return _by_size(subject, upstream, upstream.current)


def _of_a_client(
    node: Node, snapshot: Snapshot, settings: client_buffer_growth.Settings
) -> Verdict:
    if overflow := node.client_overflow:
        ending = "; the problem is not a replica"
        return _dropped(node, "a client", overflow, ending, client_buffer_growth.READ_FASTER)
    return client_buffer_growth.evaluate(node, snapshot, settings)


RULES = (
    also_of_nodes(output_buffer_growth.RULE, _of_a_replica),
    dataclasses.replace(client_buffer_growth.RULE, evaluate=_of_a_client),
)

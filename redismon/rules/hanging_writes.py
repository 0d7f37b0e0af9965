"""The part of `writes_refused` about writes that get no answer."""

from redismon.facts.blocks import latest_stretch
from redismon.facts.hangs import Hold
from redismon.facts.observations import PAUSED
from redismon.facts.sample import Sample
from redismon.report.result import Outlook, Severity
from redismon.report.units import format_seconds, plural
from redismon.rules.advice.pauses import end_the_hold
from redismon.rules.base import GraceReason, Harm, Problem, critical_if, only_if
from redismon.rules.wording import opening
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

ENDS_AFTER = 5.0  # between the attempts of a client that gives up and tries again
NEARLY_ALL = 0.75
_WHY = {
    Hold.PAUSE: "its writes are paused",
    Hold.FAILOVER: "its writes are paused by a FAILOVER that waits for a replica",
    Hold.SHUTDOWN: "its writes are paused by a shutdown that waits for a replica",
    Hold.WAIT: "its writers are blocked in WAIT, because too few replicas acknowledge the writes",
}


def hanging_writes(node: Node, snapshot: Snapshot, max_pause: float) -> Problem | None:
    if node.failure == PAUSED and snapshot.is_in_charge(node):
        return _all_paused(node, snapshot, max_pause)
    hang, sample = node.history.hang, node.current
    if hang.hold is None or sample is None or not hang.blocks:
        return None
    # Pauses that follow each other count together.
    window = 2 * max_pause + ENDS_AFTER
    stretch = latest_stretch(hang.blocks, window, 0.0, sample.time - ENDS_AFTER)
    # A pause makes Sentinel fail over, and leaves the writers where they are.
    if stretch is None or not (snapshot.is_in_charge(node) or hang.hosts):
        return None
    lasts, began = stretch.seconds >= max_pause, _began(node, window)
    waiting = max((sample.info.blocked_clients or 0) - hang.idle_clients, 0)
    waited = sum(block.seconds for block in hang.blocks if block.began >= began)
    how_long, since_then = format_seconds(waited), sample.time - began
    if 0 < waited < NEARLY_ALL * since_then:
        how_long = f"about {how_long} of the last {format_seconds(since_then)}"
    left = _for_how_long(hang.hold, sample)
    return Problem(
        critical_if(lasts),
        f"Writes to {node.address} have hung for {how_long}: {_WHY[hang.hold]}"
        f"{left}.{_who_waits(waiting, hang.hosts)}",
        {"error": "none", "held_by": hang.hold.value, "waiting_clients": waiting},
        end_the_hold(hang.hold, node, sample, snapshot),
        only_if(not lasts, GraceReason.THIN_EVIDENCE),
        began,
        harm=Harm.NOT_SERVED,
        culprit=hang.hold.value,
        outlook=Outlook(left) if left else None,
    )


def _began(node: Node, longest_gap: float) -> float:
    blocks = node.history.hang.blocks
    began = blocks[-1].began
    for block in reversed(blocks):
        if began - block.ended > longest_gap:
            break
        began = block.began
    return began


def _for_how_long(hold: Hold, sample: Sample) -> str:
    left = sample.info.paused_timeout_milliseconds if hold is Hold.PAUSE else None
    return f" for another {format_seconds(left / 1000)}" if left else ""


def _who_waits(count: int, hosts: tuple[str, ...]) -> str:
    if not count:
        return ""
    where = f", on {', '.join(hosts)}" if hosts else ""
    return f" {plural(count, 'client')} {'is' if count == 1 else 'are'} blocked{where}."


def _all_paused(node: Node, snapshot: Snapshot, max_pause: float) -> Problem:
    since = node.failing_since or snapshot.now
    return Problem(
        Severity.CRITICAL,
        f"{opening(node.address)} has held all reads and writes for "
        f"{format_seconds(snapshot.now - since)}: {PAUSED.detail}.",
        {"error": "none", "held_by": Hold.PAUSE.value},
        since=since,
        lasts_first=max_pause,
        harm=Harm.NOT_SERVED,
        cause="all_clients_paused",
        culprit=Hold.PAUSE.value,
    )

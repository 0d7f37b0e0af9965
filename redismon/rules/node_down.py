"""A node does not answer, or cannot serve."""

from redismon.facts.events import EventKind
from redismon.facts.observations import PAUSED, Failure, FailureKind
from redismon.facts.quantities import Duration
from redismon.facts.recurrence import WINDOW_TIMES, comes_and_goes
from redismon.facts.sample import Sample
from redismon.facts.unknown import at_least, below, known
from redismon.report.result import Severity
from redismon.report.units import format_seconds
from redismon.rules.advice.starts import bring_back
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Harm,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    only_if,
)
from redismon.snapshot.node import SLOW_ANSWER, Node
from redismon.snapshot.snapshot import Snapshot, watched_nodes
from redismon.snapshot.witnesses import Witnesses, witnesses

PASSES_WITHIN = 6.0  # a quick restart


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 8.0
    keep_firing_for: Duration = 4.0


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    if node.failure is not None:
        return WAITING if node.failure.blinds else _down(node, node.failure, snapshot, settings)
    if node.history.stalls and (freezes := _keeps_freezing(node, snapshot, settings)):
        return freezes
    if node.waiting_for >= SLOW_ANSWER and not node.only_heard_of:
        return _slow(node, snapshot)
    if node.current is None:
        return WAITING
    return _loading(node, node.current, snapshot) if node.loading_since else CLEAR


def _down(node: Node, failure: Failure, snapshot: Snapshot, settings: Settings) -> Verdict:
    if node.only_heard_of and not _vouched_dead(node, snapshot):
        # One that was read before, and no longer may be, can have an alert that must end.
        is_back = node.sample is not None and witnesses(node, snapshot).vouch_for_it
        return CLEAR if is_back else Unknown(node.condition)
    since = node.failing_since or snapshot.now
    down_for, link = snapshot.now - since, snapshot.above.get(node.address)
    said = witnesses(node, snapshot)
    is_heard_again = said.hear and _may_be_back(node, since, snapshot)
    if is_heard_again or _has_stepped_down(node, snapshot):
        return WAITING
    syncing = failure.kind is FailureKind.TIMEOUT and link is not None and link.sync is not None
    never_answered = node.sample is None and not node.only_heard_of
    lasting = down_for >= min(PASSES_WITHIN, settings.for_) or never_answered or node.declared_dead
    has_died = node.has_stopped and bool(said.lost)
    unwitnessed = only_if(
        said.unsure and not node.declared_dead and not has_died, GraceReason.NO_WITNESS_YET
    )
    # A server that turns all its clients away is in contact with its peers all the same.
    testimony = "" if failure == PAUSED else _testimony(said)
    may_run = failure.turns_clients_away or failure.kind is FailureKind.DNS
    return Problem(
        critical_if(lasting and not syncing and _is_critical(node, snapshot, said)),
        f"{_title(node, snapshot)} has not answered for {format_seconds(down_for)}: "
        f"{failure.detail}{testimony}.",
        {
            "reason": failure.kind.value,
            "down_seconds": down_for,
            **({"lost_by": list(said.lost)} if said.lost else {}),
            **({"heard_by": list(said.hear)} if said.hear else {}),
        },
        () if may_run else bring_back(node, snapshot),
        GraceReason.MAY_BE_FLUSHING if syncing else unwitnessed,
        since,
        harm=_harm(node, snapshot, said, is_dead=not failure.turns_clients_away),
        # The user asked about this very node, and it was down for the whole check.
        fails_a_single_check=node.named and node.polls == node.failed_polls,
    )


def _may_be_back(node: Node, failing_since: float, snapshot: Snapshot) -> bool:
    """A peer has got it back since the last try, so that failure says nothing of the network."""
    links = (snapshot.above.get(node.address), *snapshot.links_below(node.address))
    back_at = (link.state_since for link in links if link and link.state == "online")
    return any(below(node.tried_at, at) and at > failing_since + SLOW_ANSWER for at in back_at)


def _has_stepped_down(node: Node, snapshot: Snapshot) -> bool:
    """Since the last try, a stopped master has become a replica, which it must run to do."""
    link = snapshot.above.get(node.address)
    was_master = node.sample is not None and node.sample.role == "master"
    if link is None or not (was_master and node.has_stopped) or node.declared_dead:
        return False
    return below(node.tried_at, link.state_since)


def _slow(node: Node, snapshot: Snapshot) -> Problem:
    """It never fires, but its effects wait for the poll's outcome before they page."""
    return Problem(
        Severity.WARNING,
        f"{_title(node, snapshot)} has not replied to a poll for "
        f"{format_seconds(node.waiting_for)}.",
        {"waiting_seconds": node.waiting_for},
        (),
        GraceReason.ANSWER_AWAITED,
        snapshot.now - node.waiting_for,
        stands_alone=True,
    )


def _keeps_freezing(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    """Each pause may be too short for `for`. Slow commands and a slow disk have their own rules."""
    now, window = snapshot.now, WINDOW_TIMES * max(settings.for_, SLOW_ANSWER)
    pauses = [s for s in node.history.stalls if s.seconds >= SLOW_ANSWER and now - s.time < window]
    if not pauses or now - pauses[-1].time > window / 2:
        return CLEAR
    lengths, link = [pause.seconds for pause in pauses], snapshot.above.get(node.address)
    frozen, since = sum(lengths), pauses[0].time - pauses[0].seconds
    # Pauses that have only just begun need not fill the whole window.
    if not comes_and_goes(lengths, min(max(pauses[-1].time - since, window / 2), window)):
        return CLEAR
    if (link and link.sync) or _waits_for_its_disk(node, since):
        return CLEAR
    harm = _harm(node, snapshot, Witnesses(), is_dead=False)
    return Problem(
        critical_if(harm is not Harm.NONE and 2 * frozen > pauses[-1].time - since),
        f"{_title(node, snapshot)} keeps freezing: it has not answered {len(pauses)} times, for "
        f"{format_seconds(frozen)} of the last {format_seconds(now - since)}.",
        {"pauses": len(pauses), "frozen_seconds": frozen},
        since=since,
        harm=harm,
    )


def _waits_for_its_disk(node: Node, since: float) -> bool:
    has_aof = node.sample is not None and node.sample.info.aof_enabled
    may_sync_each_write = has_aof and node.settings.appendfsync in (None, "always")
    was_delayed = bool(node.history.since(since, EventKind.FSYNC_DELAYED))
    return was_delayed or bool(may_sync_each_write and at_least(node.history.wrote_at, since))


def _harm(node: Node, snapshot: Snapshot, said: Witnesses, is_dead: bool) -> Harm:
    if snapshot.role_of(node) != "master" or not _is_critical(node, snapshot, said):
        return Harm.NONE
    return Harm.MASTER_DOWN if is_dead else Harm.NOT_SERVED


def _loading(node: Node, sample: Sample, snapshot: Snapshot) -> Verdict:
    info, link = sample.info, snapshot.above.get(node.address)
    if info.master_sync_in_progress or (link and link.sync):
        return CLEAR
    done, size = info.loading_loaded_bytes, info.loading_total_bytes
    progress = f" ({done / size:.0%} done)" if done is not None and size else ""
    lasting = snapshot.now - min(known(node.loading_since, sample.started_at)) >= PASSES_WITHIN
    return Problem(
        critical_if(lasting and _is_critical(node, snapshot, Witnesses())),
        f"{_title(node, snapshot)} is loading its data{progress}, and serves no clients until it "
        "finishes.",
        {"reason": "loading", "loaded_bytes": done, "total_bytes": size},
        ("Let it finish. After a restart, loading starts again from the beginning.",),
        since=node.loading_since,
        harm=_harm(node, snapshot, Witnesses(), is_dead=False),
        stands_alone=True,
    )


def _title(node: Node, snapshot: Snapshot) -> str:
    role = snapshot.role_of(node)
    # Valkey's cluster lists a dead master as a replica of its successor.
    was_master = node.sample is not None and node.sample.role == "master"
    if (role == "master" and node.successor) or (role == "replica" and was_master):
        return f"Former master {node.address}"
    return f"{role.capitalize()} {node.address}" if role else node.address


def _vouched_dead(node: Node, snapshot: Snapshot) -> bool:
    """For a node that was never reached. One replica alone may only have lost its tunnel."""
    if snapshot.role_of(node) == "replica":
        return False
    samples = (link.replica_sample for link in snapshot.links_below(node.address))
    links = [sample.link_up for sample in samples if sample]
    return node.declared_dead or (len(links) > 1 and not any(links))


def _is_critical(node: Node, snapshot: Snapshot, said: Witnesses) -> bool:
    role = snapshot.role_of(node)
    refuses_clients = node.failure and node.failure.turns_clients_away
    if role == "sentinel" or node.left_cluster:
        return False
    if said.vouch_for_it and not (refuses_clients and role == "master"):
        return False
    if role == "replica":
        link = snapshot.above.get(node.address)
        return link is not None and snapshot.is_last_copy(link)
    return not node.is_out_of_office


def _testimony(said: Witnesses) -> str:
    losers, hearers = " and ".join(said.lost), " and ".join(said.hear)
    if losers:
        return (
            f"; {losers} lost contact with it too"
            + f", but it is still in contact with {hearers}" * bool(hearers)
        )
    if hearers:
        return f"; only this monitor cannot reach it, because it is still in contact with {hearers}"
    return ""


RULE = Rule(
    "node_down",
    "A node does not answer, is loading its data, is busy, or has reached its connection limit.",
    Settings,
    watched_nodes,
    evaluate,
    reports_failed_polls=True,
    stops_a_node=True,
    is_never_planned=True,
    durations=("down_seconds",),
)

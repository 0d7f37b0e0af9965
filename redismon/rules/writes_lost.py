"""A failover, or a master's restart without its data, dropped writes."""

from collections.abc import Iterable

from redismon.facts.quantities import Duration
from redismon.model.lineage import Ending
from redismon.model.node import Node
from redismon.model.stream import Stream
from redismon.model.view import View
from redismon.report.result import Severity
from redismon.report.units import format_bytes, plural
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict

FAILOVER_OVERLAP = 60.0  # for which a failover can leave the old master standing
_PREVENTION = (
    "To lose less next time, make clients use WAIT, set min-replicas-to-write, and run "
    "`redismon failover-check` before a planned failover."
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    lasts: Duration = 600.0


def endings(view: View) -> Iterable[Ending]:
    """For each master, the latest ending that lost something."""
    streams = view.lineage.streams
    known = [e for e in view.lineage.endings.values() if e.stream in streams]
    known = [e for e in known if e.restart or not _has_left(e, view)]
    # A master that was replaced no longer matters: the takeover's ending says what was lost.
    replaced = {e.stream for e in known if not e.restart and not _is_fork(e, streams[e.stream])}
    harmful = [
        e for e in known if not (e.restart and e.stream in replaced) and _lost(e, streams[e.stream])
    ]
    return {e.node: e for e in sorted(harmful, key=lambda ending: ending.time)}.values()


def _has_left(ending: Ending, view: View) -> bool:
    """A replica that is taken out of service becomes a master too, and takes over nothing."""
    node = view.nodes.get(ending.node)
    return (
        view.left_cluster(node) if node else _is_fork(ending, view.lineage.streams[ending.stream])
    )


def _is_fork(ending: Ending, stream: Stream) -> bool:
    """A replica was detached, and its master went on."""
    return stream.led_at - ending.time > FAILOVER_OVERLAP


def _lost(ending: Ending, stream: Stream) -> bool:
    if ending.lost_keys is not None:
        return True
    return stream.offset > ending.offset and stream.writes_past(ending.offset)


def _owes_answer(node: Node, since: float) -> bool:
    state = node.last_word
    return node.waiting_since is not None and state is not None and state.time < since


def judge(ending: Ending, view: View, settings: Settings) -> Verdict:
    stream = view.lineage.streams[ending.stream]
    if ending.stream in view.masters:
        return CLEAR  # they are still on a live master, which is split_brain's matter
    # After a failover the old master can go on for long, and its writes are lost when it stops.
    if view.now - max(ending.time, 0 if ending.restart else stream.led_at) > settings.lasts:
        return CLEAR
    holder = view.nodes.get(stream.holder)
    last_word = holder.last_word if holder else None
    if last_word and last_word.role == "master" and last_word.info.master_replid == ending.stream:
        return WAITING  # it is slow to answer, and may be alive
    replicas = (view.nodes[link.replica] for link in view.links_below(ending.node))
    if ending.restart and any(_owes_answer(replica, ending.time) for replica in replicas):
        return WAITING  # it may have taken over before the restart
    heirs = [heir for heir in view.heirs.get(ending.stream, ()) if heir.address != ending.node]
    kept_elsewhere = (heir.state.info.second_repl_offset or 0 for heir in heirs if heir.state)
    if max(kept_elsewhere, default=0) > ending.offset + 1:
        return CLEAR  # another master took over with more
    # A master that never had a replica counts no offset; each key is at least a byte.
    lost = max(stream.offset - ending.offset, ending.lost_keys or 0)
    advice: tuple[str, ...]
    if ending.lost_keys is not None:
        what = f"{ending.node} restarted without its {plural(ending.lost_keys, 'key')}"
        advice = (
            "Restore from a backup, or from a replica that has not resynced yet: detach that one "
            "now with REPLICAOF NO ONE.",
            "Turn on persistence, or keep this master from restarting by itself.",
        )
    elif ending.restart:
        what = f"{ending.node} restarted from an older snapshot"
        advice = ("Replay the latest writes from their source. AOF would have kept them.",)
    elif ending.rejoined:
        what = f"{stream.holder}, which took them as a master, was made a replica of {ending.node}"
        advice = ("Replay them from their source. Next time, save its data before REPLICAOF.",)
    else:
        what = f"{ending.node} took over from {stream.holder} while it was behind"
        advice = (
            f"If {stream.holder} has not resynced yet, copy its RDB or AOF before it does. "
            "Otherwise replay the writes from their source.",
            _PREVENTION,
        )
    return Problem(
        Severity.CRITICAL,
        f"At least {format_bytes(lost)} of writes were lost when {what}.",
        {
            "lost_bytes": lost,
            "old_master": stream.holder,
            "old_offset": stream.offset,
            "kept_offset": ending.offset,
        },
        advice,
    )


RULE = Rule(
    "writes_lost",
    "A failover, or a master's restart without its data, dropped writes.",
    Settings,
    endings,
    judge,
)

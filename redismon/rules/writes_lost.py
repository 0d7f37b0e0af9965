"""A failover, or a master's restart without its data, dropped writes."""

from collections.abc import Iterable

from redismon.model.lineage import Ending, Stream
from redismon.model.report import Severity
from redismon.model.units import Duration, format_bytes, plural
from redismon.model.view import View
from redismon.rules.base import CLEAR, WAITING, Problem, Rule, RuleSettings, Verdict

_PREVENTION = (
    "To lose less next time, make clients use WAIT, set min-replicas-to-write, and run "
    "`redismon failover-check` before a planned failover."
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    lasts: Duration = 600.0


def endings(view: View) -> Iterable[Ending]:
    """For each master, the latest ending that lost something."""
    streams = view.lineage.streams
    harmful = [e for e in view.lineage.endings.values() if _lost(e, streams.get(e.stream))]
    return {e.node: e for e in sorted(harmful, key=lambda ending: ending.time)}.values()


def _lost(ending: Ending, stream: Stream | None) -> bool:
    if stream is None:
        return False
    if ending.lost_keys is not None:
        return True
    return stream.offset > ending.offset and stream.writes_past(ending.offset)


def judge(ending: Ending, view: View, settings: Settings) -> Verdict:
    stream = view.lineage.streams[ending.stream]
    if ending.stream in view.masters:
        return CLEAR  # they are still on a live master, which is split_brain's matter
    holder = view.nodes.get(stream.holder)
    last_word = holder.state if holder and holder.failure is None else None
    if last_word and last_word.role == "master" and last_word.info.master_replid == ending.stream:
        return WAITING  # it is slow to answer, and may be alive
    heirs = [heir for heir in view.heirs.get(ending.stream, ()) if heir.address != ending.node]
    kept_elsewhere = (heir.current.info.second_repl_offset or 0 for heir in heirs if heir.current)
    if max(kept_elsewhere, default=0) > ending.offset + 1 or (ending.restart and heirs):
        return CLEAR  # another master took over with more
    if view.now - max(ending.time, stream.led_at) > settings.lasts:
        return CLEAR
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

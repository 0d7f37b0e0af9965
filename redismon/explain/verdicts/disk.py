"""What pasted text shows of saves and of the AOF. It has no present, so all of its past counts."""

import dataclasses

from redismon.explain.verdicts.counters import counted_too_often
from redismon.facts.events import EventKind, count_of, span_of
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules import bgsave_stall, fsync_stall
from redismon.rules.base import Problem, Verdict
from redismon.rules.wording import over
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot


def _took_too_long(node: Node, snapshot: Snapshot, settings: bgsave_stall.Settings) -> Verdict:
    for save in node.history.of_kind(EventKind.SAVE_FINISHED):
        if save.seconds is not None and save.seconds > settings.max_duration:
            return Problem(
                Severity.WARNING,
                f"A save or rewrite on {node.address} ran for {format_seconds(save.seconds)}. No "
                "other save or full sync can start while one runs.",
                {"running_seconds": save.seconds},
                bgsave_stall.FIND_THE_CHILD,
            )
    return bgsave_stall.evaluate(node, snapshot, settings)


def _delayed(node: Node, snapshot: Snapshot, settings: fsync_stall.Settings) -> Verdict:
    events = node.history.of_kind(EventKind.FSYNC_DELAYED)
    if not events:
        verdict = fsync_stall.evaluate(node, snapshot, settings)
        advice = fsync_stall.CHECK_THE_DISK
        return verdict or counted_too_often(node, EventKind.FSYNC_DELAYED, 0, advice)
    overlap = next((event.during for event in reversed(events[-4:]) if event.during), None)
    # Between two pasted replies a whole save can go unseen.
    is_logged, count = node.events_within is None, count_of(events)
    in_saves = count_of([event for event in events if event.during])
    only_some = is_logged and 0 < in_saves < count
    during = ", and the log shows no save or rewrite at that time" if is_logged else ""
    if overlap:
        during = f",{f' {in_saves:,} of them' * only_some} during {fsync_stall.a_save(overlap)}"
    writes = plural(count, "write") + over(span_of(events), node)
    return Problem(
        Severity.WARNING,
        fsync_stall.describe_delays(node, writes, during),
        {"delayed_fsyncs": count, **({"during_saves": in_saves} if is_logged else {})},
        (
            *[fsync_stall.CHECK_THE_DISK] * only_some,
            *fsync_stall.disk_advice(node, snapshot, overlap),
        ),
    )


RULES = (
    dataclasses.replace(bgsave_stall.RULE, evaluate=_took_too_long),
    dataclasses.replace(fsync_stall.RULE, evaluate=_delayed),
)

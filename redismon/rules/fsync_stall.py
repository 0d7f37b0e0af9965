"""The AOF's fsync is delayed or stuck."""

from redismon.facts.events import Event, EventKind, count_of
from redismon.facts.quantities import Duration
from redismon.facts.recurrence import quiet_needed
from redismon.facts.sample import Sample
from redismon.facts.unknown import above, at_least, known
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules.advice.catalogue import FSYNC_EVERY_SECOND, SKIP_FSYNC_IN_SAVES
from redismon.rules.advice.saves import active_save_rule, save_choices, weaken
from redismon.rules.base import (
    CLEAR,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    no_sample,
    only_if,
)
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

BELONG_TOGETHER = 300.0
UNKNOWN_SAVE_PERIOD = 120.0
STUCK_AFTER = 4.0
CHECK_THE_DISK = (
    "Check the disk with `iostat -x 1`. Look for other processes that write to it, or IOPS "
    "credits that have run out."
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 2.0
    slow_poll: Duration = 1.0
    quiet: Duration = 20.0


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    # Under `always` the samples come late by nature, so the last one counts while no poll fails.
    sample = node.last_word
    if sample is None:
        return no_sample(node)
    if sample.info.aof_enabled is None:
        return Unknown("INFO does not say whether AOF is on")
    if not sample.info.aof_enabled:
        return CLEAR
    return (
        _delayed(node, sample, snapshot, settings)
        or _stuck(node, sample, snapshot)
        or _blocking(node, sample, snapshot, settings)
    )


def _delayed(node: Node, sample: Sample, snapshot: Snapshot, settings: Settings) -> Verdict:
    events = node.history.of_kind(EventKind.FSYNC_DELAYED)
    if not events:
        return CLEAR
    recent = [event for event in events if events[-1].time - event.time < BELONG_TOGETHER]
    overlap = next((event.during for event in reversed(recent[-4:]) if event.during), None)
    ago, count = node.seconds_since(recent[-1]), count_of(recent)
    if above(ago, _quiet_needed(node, sample, recent, overlap, settings)):
        return CLEAR
    rule = active_save_rule(node) if overlap == "BGSAVE" else None
    during = f", during {a_save(overlap)}" if overlap else ", with no save or rewrite running"
    return Problem(
        Severity.WARNING,
        describe_delays(node, plural(count, "write"), during + (f" (`{rule[0]}`)" if rule else "")),
        {
            "delayed_fsyncs": count,
            "last_delay_ago_seconds": ago,
            "overlaps": overlap or "nothing",
            **({"save_rule": rule[0]} if rule else {}),
        },
        disk_advice(node, snapshot, overlap),
        # One delay alone is a hiccup, unless it comes with a save and so will come again.
        only_if(count == 1 and not overlap, GraceReason.THIN_EVIDENCE),
        span=(recent[0].time, recent[-1].time),
        momentary=("last_delay_ago_seconds",),
        size=float(count),
    )


def a_save(kind: str) -> str:
    return f"{'a' if kind == 'BGSAVE' else 'an'} {kind}"


def describe_delays(node: Node, writes: str, during: str) -> str:
    return (
        f"The disk of {node.address} delays AOF fsync: {writes} went ahead before the previous "
        f"fsync finished{during}."
    )


def _quiet_needed(
    node: Node, sample: Sample, recent: list[Event], overlap: str | None, settings: Settings
) -> float:
    """A stall that comes with each save has not ended until the next save has gone well."""
    needed = quiet_needed(recent, settings.quiet)
    if overlap != "BGSAVE":
        return needed
    rule, info = active_save_rule(node), sample.info
    saving = max(known(info.rdb_last_bgsave_time_sec, info.rdb_current_bgsave_time_sec, 0))
    if rule is not None and rule[1] <= BELONG_TOGETHER:
        return max(needed, rule[1] + 2 * saving + settings.quiet)
    return needed if len(recent) > 2 else max(needed, UNKNOWN_SAVE_PERIOD)


def _stuck(node: Node, sample: Sample, snapshot: Snapshot) -> Verdict:
    """Without writes nothing counts as delayed, but an fsync that is pending should end."""
    since = node.history.fsync_pending_since
    if since is None or sample.time - max(known(since, node.history.wrote_at)) < STUCK_AFTER:
        return CLEAR
    return Problem(
        Severity.WARNING,
        f"An AOF fsync on {node.address} has not finished in "
        f"{format_seconds(sample.time - since)}, so its latest writes are not on disk.",
        {"pending_seconds": sample.time - since, "overlaps": sample.saving or "nothing"},
        disk_advice(node, snapshot, sample.saving),
    )


def _blocking(node: Node, sample: Sample, snapshot: Snapshot, settings: Settings) -> Verdict:
    """Under `always` no counter moves: the whole server waits, and so do our polls."""
    history, policy = node.history, node.settings.appendfsync
    if not history.stalls or policy not in (None, "always"):
        return CLEAR
    slow = [
        stall
        for stall in history.stalls
        if stall.seconds >= settings.slow_poll
        and sample.time - stall.time < settings.quiet + stall.seconds
    ]
    if not slow:
        return CLEAR
    wrote = at_least(history.wrote_at, slow[0].time - slow[0].seconds - settings.quiet)
    if not wrote and not (history.changes.span == 0 and sample.info.rdb_changes_since_last_save):
        return CLEAR
    longest = max(stall.seconds for stall in slow)
    again = len(slow) > 1 or node.waiting_for >= settings.slow_poll
    certain = policy is not None or at_least(node.fsync_latency, settings.slow_poll)
    overlap = f", while a {sample.saving} runs" if sample.saving else ""
    return Problem(
        Severity.WARNING,
        f"{node.address} keeps every client waiting up to {format_seconds(longest)}"
        f"{'' if certain else ', probably'} for the disk, under `appendfsync always`{overlap}.",
        {
            "poll_seconds": longest,
            "overlaps": sample.saving or "nothing",
            **({"fsync_seconds": node.fsync_latency} if node.fsync_latency else {}),
        },
        (
            *disk_advice(node, snapshot, sample.saving),
            *weaken(
                FSYNC_EVERY_SECOND,
                "everysec",
                "always",
                "Or fsync once per second.",
                node,
                snapshot,
            ),
        ),
        only_if(not again, GraceReason.THIN_EVIDENCE),
    )


def disk_advice(node: Node, snapshot: Snapshot, overlap: str | None) -> tuple[str, ...]:
    if overlap is None:
        return (CHECK_THE_DISK,)
    purpose = "Or skip fsync during saves and rewrites."
    skip_fsync = weaken(SKIP_FSYNC_IN_SAVES, "yes", "no", purpose, node, snapshot)
    if overlap == "BGSAVE":
        return (*save_choices(node, snapshot), *skip_fsync)
    return (
        "Rewrite less often by raising auto-aof-rewrite-percentage; the AOF then takes more disk "
        "and longer to load.",
        *skip_fsync,
    )


RULE = Rule(
    "fsync_stall",
    "AOF fsync is delayed or stuck, with appendfsync `everysec` or `always`.",
    Settings,
    servers,
    evaluate,
    uses=("CONFIG GET", "LATENCY LATEST"),
    late_samples_are_evidence=True,
    durations=("pending_seconds",),
)

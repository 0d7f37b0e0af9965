"""The AOF's fsync is delayed or stuck."""

from redismon.facts.events import Event, EventKind
from redismon.facts.quantities import Duration
from redismon.facts.sample import Sample
from redismon.model.node import Node
from redismon.model.recurrence import quiet_needed
from redismon.model.view import View, servers
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules.base import (
    CLEAR,
    UNCONFIRMED,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    no_sample,
)
from redismon.rules.cures import set_config
from redismon.rules.saves import active_save_rule, save_choices

BELONG_TOGETHER = 300.0
UNKNOWN_SAVE_PERIOD = 120.0
STUCK_AFTER = 4.0
CHECK_THE_DISK = "Look at the disk with `iostat -x 1`: other writers, or spent IOPS credit."


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 2.0
    slow_poll: Duration = 1.0
    quiet: Duration = 20.0


def judge(node: Node, view: View, settings: Settings) -> Verdict:
    # Under `always` the samples come late by nature, so the last one counts while no poll fails.
    state = node.last_word
    if state is None:
        return no_sample(node)
    if state.info.aof_enabled is None:
        return Unknown("INFO does not say whether AOF is on")
    if not state.info.aof_enabled:
        return CLEAR
    return (
        _delayed(node, state, view, settings)
        or _stuck(node, state, view)
        or _blocking(node, state, view, settings)
    )


def _delayed(node: Node, state: Sample, view: View, settings: Settings) -> Verdict:
    events = node.history.of_kind(EventKind.FSYNC_DELAYED)
    if not events:
        return CLEAR
    recent = [event for event in events if events[-1].time - event.time < BELONG_TOGETHER]
    overlap = next((event.during for event in reversed(recent[-4:]) if event.during), None)
    if state.time - recent[-1].time > _quiet_needed(node, state, recent, overlap, settings):
        return CLEAR
    rule = active_save_rule(node) if overlap == "BGSAVE" else None
    during = f"during {'a' if overlap == 'BGSAVE' else 'an'} {overlap}" if overlap else ""
    during += f" (`{rule[0]}`)" if rule else ""
    return Problem(
        Severity.WARNING,
        f"The disk of {node.address} holds up AOF fsync: {plural(len(recent), 'write')} could not "
        f"wait for it, {during or 'with no save or rewrite running'}.",
        {
            "delayed_fsyncs": len(recent),
            "last_delay_ago_seconds": state.time - recent[-1].time,
            "overlaps": overlap or "nothing",
            **({"save_rule": rule[0]} if rule else {}),
        },
        _advice(node, view, overlap),
        # One delay alone is a hiccup, unless it comes with a save and so will come again.
        wait=0.0 if len(recent) > 1 or overlap else UNCONFIRMED,
    )


def _quiet_needed(
    node: Node, state: Sample, recent: list[Event], overlap: str | None, settings: Settings
) -> float:
    """A stall that comes with each save has not ended until the next save has gone well."""
    needed = quiet_needed(recent, settings.quiet)
    if overlap != "BGSAVE":
        return needed
    rule, info = active_save_rule(node), state.info
    saving = max(info.rdb_last_bgsave_time_sec or 0, info.rdb_current_bgsave_time_sec or 0)
    if rule is not None and rule[1] <= BELONG_TOGETHER:
        return max(needed, rule[1] + 2 * saving + settings.quiet)
    return needed if len(recent) > 2 else max(needed, UNKNOWN_SAVE_PERIOD)


def _stuck(node: Node, state: Sample, view: View) -> Verdict:
    """Without writes nothing counts as delayed, but an fsync that is pending should end."""
    since = node.history.fsync_pending_since
    if since is None or state.time - max(since, node.history.wrote_at or 0) < STUCK_AFTER:
        return CLEAR
    return Problem(
        Severity.WARNING,
        f"An AOF fsync on {node.address} has not finished in {format_seconds(state.time - since)}, "
        "so its latest writes are not on disk.",
        {"pending_seconds": state.time - since, "overlaps": state.saving or "nothing"},
        _advice(node, view, state.saving),
    )


def _blocking(node: Node, state: Sample, view: View, settings: Settings) -> Verdict:
    """Under `always` no counter moves: the whole server waits, and so do our polls."""
    history, policy = node.history, node.settings.appendfsync
    if not history.stalls or policy not in (None, "always"):
        return CLEAR
    slow = [
        stall
        for stall in history.stalls
        if stall.seconds >= settings.slow_poll
        and state.time - stall.time < settings.quiet + stall.seconds
    ]
    if not slow:
        return CLEAR
    wrote = (history.wrote_at or 0) >= slow[0].time - slow[0].seconds - settings.quiet
    if not wrote and not (history.changes.span == 0 and state.info.rdb_changes_since_last_save):
        return CLEAR
    longest = max(stall.seconds for stall in slow)
    again = len(slow) > 1 or view.now - (node.waiting_since or view.now) >= settings.slow_poll
    certain = policy is not None or (node.fsync_latency or 0) >= settings.slow_poll
    overlap = f", while a {state.saving} runs" if state.saving else ""
    return Problem(
        Severity.WARNING,
        f"{node.address} keeps every client waiting up to {format_seconds(longest)}"
        f"{'' if certain else ', probably'} for the disk, under `appendfsync always`{overlap}.",
        {
            "poll_seconds": longest,
            "overlaps": state.saving or "nothing",
            **({"fsync_seconds": node.fsync_latency} if node.fsync_latency else {}),
        },
        (
            *_advice(node, view, state.saving),
            "Or fsync once a second, which risks the last second or two of writes in a crash.",
            set_config(node, view, "appendfsync", "everysec"),
        ),
        wait=0.0 if again else UNCONFIRMED,
        shown_by_waiting=True,
    )


def _advice(node: Node, view: View, overlap: str | None) -> tuple[str, ...]:
    if overlap is None:
        return (CHECK_THE_DISK,)
    skip_fsync = (
        "To skip fsync during saves and rewrites, risking up to 30 s of writes in a crash:",
        set_config(node, view, "no-appendfsync-on-rewrite", "yes"),
    )
    if overlap == "BGSAVE":
        return (*save_choices(node, view), *skip_fsync)
    return (
        "Rewrite less often by raising auto-aof-rewrite-percentage; the AOF then takes more disk "
        "and longer to load.",
        *skip_fsync,
    )


RULE = Rule(
    "fsync_stall",
    "AOF fsync is delayed or stuck, under `everysec` or `always`.",
    Settings,
    servers,
    judge,
    uses=("CONFIG GET", "LATENCY LATEST"),
)

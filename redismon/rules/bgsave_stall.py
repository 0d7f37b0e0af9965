"""A save runs far too long, saves keep the disk busy, or the fork pauses the server."""

from redismon.facts.events import EventKind
from redismon.facts.quantities import Duration, Ratio
from redismon.facts.sample import Sample
from redismon.model.history import save_seconds
from redismon.model.node import Node
from redismon.model.view import View, servers
from redismon.report.result import Severity
from redismon.report.units import format_seconds
from redismon.rules.base import CLEAR, Problem, Rule, RuleSettings, Verdict, no_sample
from redismon.rules.saves import active_save_rule, save_choices

SLOWEST_SAVE = 5e6  # bytes a second
TIMES_THE_LAST = 3
ADVANCING_TIMES = 6  # a save that still advances gets this many times as long
SAVES_COUNTED = 3
SHORT_SAVE = 5.0
FORK_MATTERS_FOR = 300.0
FIND_THE_CHILD = (
    "Find the child process with `ps -o pid,stat,wchan,cmd --ppid PID`. State D means a "
    "stuck disk; T, that it was stopped.",
    "`kill -USR1` on the child ends it without counting as a failed save, which would "
    "make the server refuse writes.",
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    stuck_after: Duration = 180.0
    max_duration: Duration = 600.0
    max_busy_ratio: Ratio = 0.25
    fork_pause: Duration = 0.5


def judge(node: Node, view: View, settings: Settings) -> Verdict:
    state = node.current
    if state is None:
        return no_sample(node)
    verdict = _too_long(node, state, settings) if state.saving else CLEAR
    if verdict is None and node.history.events:
        return _busy_disk(node, state, view, settings) or _slow_fork(node, state, settings)
    return verdict


def _too_long(node: Node, state: Sample, settings: Settings) -> Verdict:
    running, info = save_seconds(state), state.info
    if running is None:
        return CLEAR
    rewrite = not info.rdb_bgsave_in_progress
    last = info.aof_last_rewrite_time_sec if rewrite else info.rdb_last_bgsave_time_sec
    expected = max(TIMES_THE_LAST * (last or 0), (state.data_bytes or 0) / SLOWEST_SAVE)
    advanced_at = node.history.save_advanced_at
    still_for = None if advanced_at is None else state.time - advanced_at
    # The key counter moves once in 1,024 keys, and a sync's save goes at the replica's pace.
    feeds_sync = not rewrite and any(line.state != "online" for line in state.replicas)
    patience = settings.stuck_after * (TIMES_THE_LAST if feeds_sync else 1)
    stuck = (
        still_for is not None and still_for > patience and running > TIMES_THE_LAST * (last or 0)
    )
    advancing = still_for is not None and still_for < running and still_for < patience
    allowed = max(settings.max_duration * (ADVANCING_TIMES if advancing else 1), expected)
    if not stuck and running <= allowed:
        return CLEAR
    progress = f", with no progress for {format_seconds(still_for or 0)}" if stuck else ""
    return Problem(
        Severity.WARNING,
        f"The {state.saving} on {node.address} has run for {format_seconds(running)}{progress}, "
        "and no other save or full sync can start until it ends.",
        {
            "running_seconds": running,
            "last_took_seconds": last if last is not None and last >= 0 else None,
            "data_bytes": state.data_bytes,
        },
        FIND_THE_CHILD,
    )


def _busy_disk(node: Node, state: Sample, view: View, settings: Settings) -> Verdict:
    history = node.history
    saves = [e for e in history.of_kind(EventKind.SAVE_FINISHED)[-8:] if e.during != "full sync"]
    saves = saves[-SAVES_COUNTED:]
    if len(saves) < SAVES_COUNTED or min(save.seconds or 0 for save in saves) < SHORT_SAVE:
        return CLEAR
    delays = history.of_kind(EventKind.FSYNC_DELAYED)
    if delays and delays[-1].time >= saves[0].time:
        return CLEAR  # fsync_stall reports the harm, and names these saves
    span = saves[-1].time - saves[0].time
    cycle = span / (len(saves) - 1)
    busy = min(sum(save.seconds or 0 for save in saves[1:]) / span, 1.0) if span > 0 else 0.0
    if busy < settings.max_busy_ratio or state.time - saves[-1].time > 2 * cycle:
        return CLEAR
    rule = active_save_rule(node)
    return Problem(
        Severity.WARNING,
        f"Saves keep the disk of {node.address} busy {busy:.0%} of the time: "
        f"{format_seconds(saves[-1].seconds or 0)} in every {format_seconds(cycle)}"
        f"{f' (`{rule[0]}`)' if rule else ''}.",
        {"busy_ratio": busy, "save_seconds": saves[-1].seconds, "cycle_seconds": cycle},
        save_choices(node, view),
    )


def _slow_fork(node: Node, state: Sample, settings: Settings) -> Verdict:
    forks = node.history.of_kind(EventKind.FORKED)
    pause = (forks[-1].seconds or 0) if forks else 0
    if not forks or pause < settings.fork_pause:
        return CLEAR
    if state.time - forks[-1].time > FORK_MATTERS_FOR and not state.saving:
        return CLEAR
    return Problem(
        Severity.WARNING,
        f"Forking for a save paused {node.address} and all its clients for {pause * 1000:,.0f} ms.",
        {"fork_seconds": pause, "memory_bytes": state.info.used_memory_rss},
        (
            "Turn off transparent huge pages. A fork takes longer the more memory there is, so "
            "use smaller shards, or leave saving to a replica.",
        ),
    )


RULE = Rule(
    "bgsave_stall",
    "A save or rewrite runs far too long, saves keep the disk busy, or the fork pauses the server.",
    Settings,
    servers,
    judge,
    uses=("CONFIG GET",),
)

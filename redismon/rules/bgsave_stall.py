"""A save runs far too long, saves keep the disk busy, or the fork pauses the server."""

from collections.abc import Iterator, Sequence

from redismon.facts.events import Event, EventKind
from redismon.facts.gauges import Bound, under
from redismon.facts.quantities import Duration, Ratio
from redismon.facts.sample import Sample
from redismon.facts.unknown import above, at_least, below, known
from redismon.report.result import Severity
from redismon.report.units import format_seconds
from redismon.rules.advice.saves import active_save_rule, save_choices
from redismon.rules.base import CLEAR, Problem, Rule, RuleSettings, Verdict, no_sample
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot, servers

SLOWEST_SAVE = 5e6  # bytes a second
TIMES_THE_LAST = 3
ADVANCING_TIMES = 6  # a save that still advances gets this many times as long
SAVES_COUNTED = 3
SHORT_SAVE = 5.0
FORK_MATTERS_FOR = 300.0
FIND_THE_CHILD = (
    "Find the child process with `ps -o pid,stat,wchan,cmd --ppid PID`. State D means a stuck "
    "disk. State T means that it was stopped, and `kill -CONT` on the child lets it continue.",
    "`kill -USR1` ends a child that is running. Any other signal counts as a failed save, which "
    "makes the server refuse writes.",
)


class Settings(RuleSettings, frozen=True, kw_only=True):
    stuck_after: Duration = 180.0
    max_duration: Duration = 600.0
    max_busy_ratio: Ratio = 0.25
    fork_pause: Duration = 0.5


def evaluate(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    sample = node.current
    if sample is None:
        return no_sample(node)
    verdict = _too_long(node, sample, settings) if sample.saving else CLEAR
    if verdict is None and node.history.events:
        return _busy_disk(node, snapshot, settings) or _slow_fork(node, sample, settings)
    return verdict


def _too_long(node: Node, sample: Sample, settings: Settings) -> Verdict:
    running, info = sample.save_seconds, sample.info
    if running is None:
        return CLEAR
    rewrite = not info.rdb_bgsave_in_progress
    last = info.aof_last_rewrite_time_sec if rewrite else info.rdb_last_bgsave_time_sec
    usual = TIMES_THE_LAST * last if last is not None and last >= 0 else None
    by_size = None if sample.data_bytes is None else sample.data_bytes / SLOWEST_SAVE
    advanced_at = node.history.save_advanced_at
    still_for = None if advanced_at is None else sample.time - advanced_at
    # The key counter moves once in 1,024 keys, and a sync's save goes at the replica's pace.
    feeds_sync = not rewrite and any(line.state != "online" for line in sample.replicas)
    patience = settings.stuck_after * (TIMES_THE_LAST if feeds_sync else 1)
    stuck = above(still_for, patience) and not at_least(usual, running)
    advancing = below(still_for, min(running, patience))
    allowed = settings.max_duration * (ADVANCING_TIMES if advancing else 1)
    if not stuck and running <= max(known(allowed, usual, by_size)):
        return CLEAR
    progress = f", with no progress for {format_seconds(still_for)}" if stuck and still_for else ""
    return Problem(
        Severity.WARNING,
        f"The {sample.saving} on {node.address} has run for {format_seconds(running)}{progress}, "
        "and no other save or full sync can start until it ends.",
        {
            "running_seconds": running,
            "last_took_seconds": None if usual is None else last,
            "data_bytes": sample.data_bytes,
        },
        FIND_THE_CHILD,
    )


def busy_ratio(saves: Sequence[Event]) -> float | None:
    """The share of the time that these saves took. None if they are too few or short to matter."""
    took = known(*(save.seconds for save in saves))
    if len(took) < SAVES_COUNTED or min(took) < SHORT_SAVE:
        return None
    span = saves[-1].time - saves[0].time
    return min(sum(took[1:]) / span, 1.0) if span > 0 else 0.0


def _busy_disk(node: Node, snapshot: Snapshot, settings: Settings) -> Verdict:
    history = node.history
    finished = history.of_kind(EventKind.SAVE_FINISHED)[-8:]
    saves = [each for each in finished if each.during not in ("full sync", "transfer")]
    saves = saves[-SAVES_COUNTED:]
    busy, took = busy_ratio(saves), known(*(save.seconds for save in saves))
    if busy is None:
        return CLEAR
    if history.since(saves[0].time, EventKind.FSYNC_DELAYED):
        return CLEAR  # fsync_stall reports the harm, and names these saves
    cycle = (saves[-1].time - saves[0].time) / (len(saves) - 1)
    if busy < settings.max_busy_ratio or above(node.seconds_since(saves[-1]), 2 * cycle):
        return CLEAR
    rule = active_save_rule(node)
    return Problem(
        Severity.WARNING,
        f"Saves keep the disk of {node.address} busy {busy:.0%} of the time: "
        f"{format_seconds(took[-1])} in every {format_seconds(cycle)}"
        f"{f' (`{rule[0]}`)' if rule else ''}.",
        {"busy_ratio": busy, "save_seconds": saves[-1].seconds, "cycle_seconds": cycle},
        save_choices(node, snapshot),
    )


def _slow_fork(node: Node, sample: Sample, settings: Settings) -> Verdict:
    forks = node.history.of_kind(EventKind.FORKED)
    pause = forks[-1].seconds if forks else None
    if pause is None or pause < settings.fork_pause:
        return CLEAR
    if above(node.seconds_since(forks[-1]), FORK_MATTERS_FOR) and not sample.saving:
        return CLEAR
    return Problem(
        Severity.WARNING,
        f"Forking for a save paused {node.address} and all its clients for {pause * 1000:,.0f} ms.",
        {"fork_seconds": pause, "memory_bytes": sample.info.used_memory_rss},
        (
            "Turn off transparent huge pages. A fork takes longer when the server uses more "
            "memory, so use smaller shards, or save on a replica.",
        ),
    )


def bounds(node: Node, snapshot: Snapshot, settings: Settings) -> Iterator[Bound]:
    yield under("save_seconds", min(SHORT_SAVE, settings.stuck_after, settings.max_duration))
    yield under("fork_seconds", settings.fork_pause)


RULE = Rule(
    "bgsave_stall",
    "A save or rewrite runs far too long, saves keep the disk busy, or the fork pauses the server.",
    Settings,
    servers,
    evaluate,
    uses=("CONFIG GET",),
    bounds=bounds,
    durations=("running_seconds",),
)

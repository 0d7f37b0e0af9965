"""Full syncs repeat, however slow the cycle."""

from collections.abc import Iterator, Sequence

from msgspec import Struct

from redismon.facts.events import Event, EventKind, count_of, span_of
from redismon.facts.quantities import Duration, PositiveCount
from redismon.facts.recurrence import latest_run, quiet_needed
from redismon.facts.unknown import above, at_least, below
from redismon.report.result import Evidence, Severity
from redismon.report.units import format_seconds, plural
from redismon.rules.base import (
    CLEAR,
    GraceReason,
    Key,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    no_sample,
)
from redismon.rules.wording import opening, over
from redismon.snapshot.forecast import effective_limit
from redismon.snapshot.link import Link
from redismon.snapshot.load import sustained_write_rate
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

ONE_LOOK = 30.0  # with less history than this, the lifetime counters are all there is
SLOW_CYCLE = 600.0


class Settings(RuleSettings, frozen=True, kw_only=True):
    count: PositiveCount = 3
    max_gap: Duration = 7200.0
    quiet: Duration = 30.0


class Suspect(Struct, frozen=True, gc=False):
    """One link; or, without one, the replicas that came and went under other addresses."""

    upstream: Node
    link: Link | None

    @property
    def key(self) -> Key:
        return self.upstream.address, self.link.replica if self.link else None


def suspects(snapshot: Snapshot) -> Iterator[Suspect]:
    for node in snapshot.servers:
        if node.sample is not None and (node.sample.info.sync_full or node.history.events):
            yield Suspect(node, None)
            for link in snapshot.links_below(node.address):
                yield Suspect(node, link)


def evaluate(suspect: Suspect, snapshot: Snapshot, settings: Settings) -> Verdict:
    upstream, link = suspect.upstream, suspect.link
    if upstream.current is None:
        return no_sample(upstream) if link is None else Unknown()
    starts = upstream.history.of_kind(EventKind.FULL_SYNC_STARTED)
    if len(starts) >= settings.count:
        own = _of_link(starts, link) if link else _of_departed(starts, upstream, snapshot, settings)
        run = latest_run(own, settings.count, settings.max_gap, settings.quiet)
        if len(run) >= settings.count:
            still_at_it = link is not None and link.state == "syncing" and link.attempts > 0
            is_over = at_least(upstream.seconds_since(run[-1]), quiet_needed(run, settings.quiet))
            if still_at_it or not is_over:
                return loop_of(suspect, count_of(run), span_of(run), run[0].time, snapshot)
    is_one_look = snapshot.now - (upstream.history.began or snapshot.now) < ONE_LOOK
    return _from_one_look(suspect, snapshot, settings) if is_one_look else CLEAR


def _of_link(starts: Sequence[Event], link: Link) -> list[Event]:
    return [event for event in starts if event.replica == link.replica and not event.expected]


def _of_departed(
    starts: Sequence[Event], upstream: Node, snapshot: Snapshot, settings: Settings
) -> list[Event]:
    """Failed syncs that no one link accounts for, and the attempt that follows them."""
    present = {link.replica: link for link in snapshot.links_below(upstream.address)}
    unexpected = [event for event in starts if not event.expected]
    if any(len(_of_link(starts, link)) >= settings.count for link in present.values()):
        return []
    failed = [
        event
        for event in unexpected
        if (link := present.get(event.replica or "")) is None or link.state in ("missing", "down")
    ]
    later = [event for event in unexpected if failed and event.time > failed[-1].time]
    # Syncs that began together are one round, not a loop.
    rounds = {round(event.time): event for event in failed if event.replica is not None}
    unnamed = [event for event in failed if event.replica is None]
    return sorted([*rounds.values(), *unnamed, *later[:1]], key=lambda event: event.time)


def loop_of(suspect: Suspect, count: int, span: float, since: float, snapshot: Snapshot) -> Problem:
    upstream, link, cycle = suspect.upstream, suspect.link, span / max(count - 1, 1)
    if link is None:
        working = snapshot.working_replicas(upstream.address)
        unprotected = upstream.lists_every_replica and not working
    else:
        unprotected = snapshot.is_last_copy(link) and (cycle < SLOW_CYCLE or not link.working)
    return Problem(
        critical_if(unprotected),
        f"{opening(link.replica) if link else 'A replica'} has begun {plural(count, 'full sync')} "
        f"from {upstream.address}{over(span, upstream)}.",
        {"full_syncs": count, "cycle_seconds": cycle, **_limits(upstream)},
        cycle=(since, cycle),
        span=(since, snapshot.now if link and not link.working else since + span),
        size=float(count),
    )


def _limits(upstream: Node) -> Evidence:
    limit = effective_limit(upstream)
    return {
        "write_bytes_per_second": sustained_write_rate(upstream),
        "hard_limit_bytes": limit.hard if limit else None,
        "repl_timeout_seconds": upstream.settings.repl_timeout,
        "backlog_bytes": upstream.sample.info.repl_backlog_size if upstream.sample else None,
    }


def _from_one_look(suspect: Suspect, snapshot: Snapshot, settings: Settings) -> Verdict:
    upstream, link = suspect.upstream, suspect.link
    sample, links = upstream.current, snapshot.links_below(upstream.address)
    if sample is None or (syncs := sample.replica_syncs) is None:
        return CLEAR
    repeats, uptime = syncs - max(len(links), 1), sample.info.uptime_in_seconds
    if repeats < max(settings.count - 1, 1):
        return CLEAR
    if uptime is None:
        return Unknown("INFO has no uptime, so the rate of full syncs is unknown")
    history = f"{plural(syncs, 'full sync')} in the {format_seconds(uptime)} since it started"
    frequent = uptime / repeats < settings.max_gap / settings.count
    # Between two attempts the upstream lists no replica at all.
    has_none = not links and upstream.lists_every_replica
    between = frequent and has_none and at_least(sample.info.sync_partial_err, settings.count - 1)
    if link is None and not between:
        settled = links and all(e.client and above(e.client.age, settings.max_gap) for e in links)
        reason = (
            f"it has served {history}, and a single check cannot tell whether they continue; use "
            "`check --state FILE` or `run`"
        )
        return CLEAR if settled else Unknown(reason, needs_time=True, is_only_a_note=True)
    if link is not None and not (frequent and _syncs_again(link)):
        return CLEAR
    return Problem(
        Severity.WARNING,
        f"{link.replica if link else 'A replica'} seems to be in a resync loop: it is "
        f"{'syncing again' if link else 'not connected'}, and "
        f"{upstream.address} has served {history}.",
        {"full_syncs": syncs, "uptime_seconds": uptime, **_limits(upstream)},
        grace=GraceReason.THIN_EVIDENCE,
        cycle=(0.0, min(uptime / repeats, SLOW_CYCLE)),
        size=float(syncs),
    )


def _syncs_again(link: Link) -> bool:
    sample = link.replica_sample
    new_process = sample and below(sample.info.uptime_in_seconds, ONE_LOOK) and link.first_sync
    resyncing = link.attempts > 0 or link.resynced_at is not None or link.state == "syncing"
    return resyncing and not new_process


RULE = Rule(
    "full_resync_loop",
    "Full syncs keep repeating. A completed sync of a new replica or a backup tool does not count.",
    Settings,
    suspects,
    evaluate,
    uses=("CONFIG GET", "CLIENT LIST", "INFO COMMANDSTATS"),
)

"""Full syncs repeat, however slow the cycle."""

from collections.abc import Iterator

from msgspec import Struct

from redismon.facts.events import Event, EventKind
from redismon.facts.quantities import Duration, PositiveCount
from redismon.model.link import Link
from redismon.model.node import Node
from redismon.model.recurrence import latest_run, quiet_needed
from redismon.model.view import View
from redismon.report.result import Severity
from redismon.report.units import format_seconds, plural
from redismon.rules.base import (
    CLEAR,
    UNCONFIRMED,
    Key,
    Problem,
    Rule,
    RuleSettings,
    Unknown,
    Verdict,
    critical_if,
    no_sample,
)
from redismon.rules.resync_cure import diagnose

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


def suspects(view: View) -> Iterator[Suspect]:
    for node in view.servers:
        if node.state is not None and (node.state.info.sync_full or node.history.events):
            yield Suspect(node, None)
            for link in view.links_below(node.address):
                yield Suspect(node, link)


def judge(suspect: Suspect, view: View, settings: Settings) -> Verdict:
    upstream, link = suspect.upstream, suspect.link
    if upstream.current is None:
        return no_sample(upstream) if link is None else Unknown()
    starts = upstream.history.of_kind(EventKind.FULL_SYNC_STARTED)
    if len(starts) >= settings.count:
        own = _of_link(starts, link) if link else _of_strangers(starts, upstream, view, settings)
        run = latest_run(own, settings.count, settings.max_gap, settings.quiet)
        if len(run) >= settings.count:
            still_at_it = link is not None and link.state == "syncing" and link.attempts > 0
            quiet_for = upstream.current.time - run[-1].time
            if still_at_it or quiet_for < quiet_needed(run, settings.quiet):
                return _loop(suspect, run, view)
    if view.now - (upstream.history.began or view.now) < ONE_LOOK:
        return _from_one_look(suspect, view, settings)
    return CLEAR


def _of_link(starts: list[Event], link: Link) -> list[Event]:
    return [event for event in starts if event.replica == link.replica and not event.excused]


def _of_strangers(
    starts: list[Event], upstream: Node, view: View, settings: Settings
) -> list[Event]:
    """Failed syncs that no one link accounts for, and the attempt that follows them."""
    present = {link.replica: link for link in view.links_below(upstream.address)}
    unexcused = [event for event in starts if not event.excused]
    if any(len(_of_link(starts, link)) >= settings.count for link in present.values()):
        return []
    failed = [
        event
        for event in unexcused
        if (link := present.get(event.replica or "")) is None or link.state in ("missing", "down")
    ]
    later = [event for event in unexcused if failed and event.time > failed[-1].time]
    # Syncs that began together are one round, not a loop.
    rounds = {round(event.time): event for event in failed if event.replica is not None}
    unnamed = [event for event in failed if event.replica is None]
    return sorted([*rounds.values(), *unnamed, *later[:1]], key=lambda event: event.time)


def _loop(suspect: Suspect, run: list[Event], view: View) -> Problem:
    upstream, link = suspect.upstream, suspect.link
    span = run[-1].time - run[0].time
    cycle = span / max(len(run) - 1, 1)
    diagnosis = diagnose(upstream, link, view, run[0].time, cycle)
    if link is None:
        unprotected = not any(other.working for other in view.links_below(upstream.address))
    else:
        unprotected = view.is_last_copy(link) and (cycle < SLOW_CYCLE or not link.working)
    return Problem(
        critical_if(unprotected),
        f"{link.replica if link else 'A replica'} has begun {plural(len(run), 'full sync')} from "
        f"{upstream.address} in {format_seconds(span)}{diagnosis.reason}.",
        {"full_syncs": len(run), "cycle_seconds": cycle, **diagnosis.evidence},
        diagnosis.advice,
        tuple(
            ("full_resync_loop", *above.key)
            for above in [view.above.get(upstream.address)]
            if above is not None
        ),
    )


def _from_one_look(suspect: Suspect, view: View, settings: Settings) -> Verdict:
    upstream, link = suspect.upstream, suspect.link
    state, links = upstream.current, view.links_below(upstream.address)
    if state is None or state.info.sync_full is None:
        return CLEAR
    syncs = state.info.sync_full - state.backup_syncs
    repeats = syncs - max(len(links), 1)
    if repeats < max(settings.count - 1, 1):
        return CLEAR
    uptime = state.info.uptime_in_seconds or 0
    history = f"{plural(syncs, 'full sync')} in the {format_seconds(uptime)} since it started"
    frequent = uptime / repeats < settings.max_gap / settings.count
    # Between two attempts the upstream lists no replica at all.
    between = frequent and not links and (state.info.sync_partial_err or 0) >= settings.count - 1
    if link is None and not between:
        settled = links and all(e.client and (e.client.age or 0) > settings.max_gap for e in links)
        reason = (
            f"it has served {history}, and one look cannot tell whether they go on; "
            "use `check --state FILE` or `run`"
        )
        return CLEAR if settled or not view.one_shot else Unknown(reason)
    if link is not None and not (frequent and _syncs_again(link)):
        return CLEAR
    diagnosis = diagnose(upstream, link, view, 0.0, min(uptime / repeats, SLOW_CYCLE))
    return Problem(
        Severity.WARNING,
        f"{link.replica if link else 'A replica'} seems to be in a resync loop: it is "
        f"{'syncing again' if link else 'not connected'}, and "
        f"{upstream.address} has served {history}.",
        {"full_syncs": syncs, "uptime_seconds": uptime, **diagnosis.evidence},
        diagnosis.advice,
        wait=UNCONFIRMED,
    )


def _syncs_again(link: Link) -> bool:
    new_process = link.own and (link.own.info.uptime_in_seconds or 0) < ONE_LOOK and link.first_sync
    resyncing = link.attempts > 0 or link.resynced_at is not None or link.state == "syncing"
    return resyncing and not new_process


RULE = Rule(
    "full_resync_loop",
    "Full syncs repeat; only a new replica's completed sync, or a backup tool's, is excused.",
    Settings,
    suspects,
    judge,
    uses=("CONFIG GET", "CLIENT LIST", "INFO COMMANDSTATS"),
)

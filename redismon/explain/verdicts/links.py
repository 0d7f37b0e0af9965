"""What a log, or one INFO reply, shows of a link that breaks."""

import dataclasses

from msgspec.structs import replace

from redismon.explain.faults.cluster import MASTER_IS_GONE
from redismon.explain.verdicts.counters import MANY, counted_too_often, likely_replicas
from redismon.explain.verdicts.reported import also_of_nodes, because
from redismon.facts.events import EventKind, count_of, span_of
from redismon.facts.logged import LinkFault, Outage
from redismon.facts.recurrence import latest_run
from redismon.facts.unknown import at_least
from redismon.report.result import Severity
from redismon.report.units import format_seconds
from redismon.rules import full_resync_loop, link_down, link_flapping, replica_missing
from redismon.rules.base import CLEAR, Problem, Verdict
from redismon.rules.wording import DO_NOT_PROMOTE, opening
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.snapshot.snapshot import Snapshot

_DOWN = link_down.Settings()
_MAY_BE_GONE: tuple[LinkFault, ...] = (
    "tls_closed",
    "closed",
    "network",
    "name_not_resolved",
    "hangup",
)


def _promotion_warning(fault: str | None) -> tuple[str, ...]:
    if fault in (*MASTER_IS_GONE, *_MAY_BE_GONE):
        return (
            "It does not have the writes made since then. Check that the master is gone, and that "
            "no other replica has more, before you promote it.",
        )
    return () if fault in ("follows_itself", "ring") else (DO_NOT_PROMOTE,)


def _down(link: Link, snapshot: Snapshot, settings: link_down.Settings) -> Verdict:
    replica, outage = opening(link.replica), link.outage
    if outage is None or link.replica_sample is None:
        return link_down.evaluate(link, snapshot, settings)
    if not outage.has_ended:
        return _still_out(link, outage, snapshot, f"{replica} has no link to {link.upstream}")
    if outage.seconds is None or outage.seconds < settings.resync_wait:
        return CLEAR
    summary = f"{replica} had no link for {format_seconds(outage.seconds)}, and then recovered."
    return Problem(Severity.INFO, summary, {"down_seconds": outage.seconds}, stands_alone=True)


def _missing(link: Link | Node, snapshot: Snapshot, settings: replica_missing.Settings) -> Verdict:
    if isinstance(link, Link) and link.state == "missing" and link.outage is not None:
        headline = f"{opening(link.replica)} was disconnected from {link.upstream}"
        return _still_out(link, link.outage, snapshot, headline)
    return replica_missing.evaluate(link, snapshot, settings)


def _still_out(link: Link, outage: Outage, snapshot: Snapshot, headline: str) -> Verdict:
    """For a link that has not come back where the log of either end stops."""
    seconds, summary = outage.seconds, f"{headline}{because(outage.fault, link.key, snapshot)}."
    advice, cause = _promotion_warning(outage.fault), outage.fault or "not_logged"
    if not outage.is_from_log:
        return Problem(Severity.WARNING, summary, {"down_seconds": seconds}, advice, cause=cause)
    if outage.fault is None and not at_least(seconds, _DOWN.for_) and _is_flapping(link, snapshot):
        return CLEAR
    is_looping = _is_looping(link, snapshot)
    has_failed = link.failed_syncs > 0 or outage.fault == "backlog"
    is_doubtful = is_looping or has_failed or at_least(seconds, _DOWN.resync_wait)
    is_coming_back = outage.is_resyncing and not is_doubtful
    is_replaced = outage.may_be_replaced and not is_looping and link.overflow is None
    later = f", {format_seconds(seconds)} later," if seconds and seconds >= 1 else ""
    state = "a full sync is in progress" if outage.is_resyncing else "it is not back in sync"
    other = " A replica at another address synced later, and may be its replacement." * is_replaced
    return Problem(
        Severity.INFO if is_coming_back or is_replaced else Severity.WARNING,
        f"{summary} At the end of the log{later or ','} {state}.{other}",
        {"down_at_least_seconds": seconds},
        advice,
        cause=cause,
    )


def _is_flapping(link: Link, snapshot: Snapshot) -> bool:
    return isinstance(link_flapping.evaluate(link, snapshot, link_flapping.Settings()), Problem)


def _flapping(
    subject: Link | Node, snapshot: Snapshot, settings: link_flapping.Settings
) -> Verdict:
    if isinstance(subject, Link):
        return link_flapping.evaluate(subject, snapshot, settings)
    if any(_is_flapping(link, snapshot) for link in snapshot.links_below(subject.address)):
        return CLEAR
    normal = MANY * likely_replicas(subject)
    return counted_too_often(subject, EventKind.PARTIAL_SYNC, normal, link_flapping.ADVICE[0])


def _is_looping(link: Link, snapshot: Snapshot) -> bool:
    suspect = full_resync_loop.Suspect(snapshot.nodes[link.upstream], link)
    return isinstance(_looping(suspect, snapshot, full_resync_loop.Settings()), Problem)


def _looping(
    suspect: full_resync_loop.Suspect, snapshot: Snapshot, settings: full_resync_loop.Settings
) -> Verdict:
    upstream, link = suspect.upstream, suspect.link
    failed, fault = (link.failed_syncs, link.resync_fault) if link else (0, None)
    verdict = full_resync_loop.evaluate(suspect, snapshot, settings)
    # Failed syncs call for one more, whether or not it is seen to begin.
    starts = upstream.history.of_kind(EventKind.FULL_SYNC_STARTED)
    run = latest_run(starts, settings.count, settings.max_gap, settings.quiet)
    if run and failed >= settings.count - 1:
        # Those that are too far apart to be one run have no span.
        count, span = (failed, 0.0) if failed > count_of(run) else (count_of(run), span_of(run))
        verdict = full_resync_loop.loop_of(suspect, count, span, run[0].time, snapshot)
    if not isinstance(verdict, Problem):
        return verdict if link else _from_the_counter(upstream, snapshot)
    summary = f"{verdict.summary[:-1]}{because(fault, suspect.key, snapshot)}."
    summary += f" {failed:,} failed in a row." * (failed > 1)
    if link is not None and link.state == "online" and verdict.grace is None:
        summary += " The last one succeeded."
    evidence = {"full_syncs": int(verdict.size)}
    return replace(verdict, summary=summary, evidence=evidence, cause=fault or "not_logged")


def _from_the_counter(upstream: Node, snapshot: Snapshot) -> Verdict:
    if any(_is_looping(link, snapshot) for link in snapshot.links_below(upstream.address)):
        return CLEAR
    normal = likely_replicas(upstream) + (upstream.current.backups if upstream.current else 0)
    advice = "Paste its log to find the cause."
    return counted_too_often(upstream, EventKind.FULL_SYNC_STARTED, normal, advice)


RULES = (
    dataclasses.replace(link_down.RULE, evaluate=_down),
    dataclasses.replace(replica_missing.RULE, evaluate=_missing),
    also_of_nodes(link_flapping.RULE, _flapping),
    dataclasses.replace(full_resync_loop.RULE, evaluate=_looping),
)

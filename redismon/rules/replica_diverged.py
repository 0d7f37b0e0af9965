"""A replica's data differs from its upstream's, although its offset agrees."""

from collections.abc import Iterator

from redismon.facts.link import NO_DRIFT, Drift
from redismon.facts.quantities import Duration
from redismon.report.result import Severity
from redismon.rules.advice.catalogue import READ_ONLY, RESYNC
from redismon.rules.advice.remedy import advise
from redismon.rules.base import (
    CLEAR,
    WAITING,
    GraceReason,
    Problem,
    Rule,
    RuleSettings,
    Verdict,
    only_if,
)
from redismon.rules.failover.fitness import describe_drift
from redismon.rules.rehearsal.actions import Resync, Set
from redismon.snapshot.link import Link
from redismon.snapshot.snapshot import Snapshot, links

IS_SURE_WITHIN = 22.0


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 6.0
    keep_firing_for: Duration = 4.0


def evaluate(link: Link, snapshot: Snapshot, settings: Settings) -> Verdict:
    drift = link.drift
    if link.replica_sample is None:
        return WAITING
    if drift == NO_DRIFT:
        return CLEAR
    may_be_over = drift == Drift(earlier_rejections=drift.earlier_rejections)
    # keys_vanished pages for that, once it is sure.
    falls = snapshot.nodes[link.upstream].history.keyspace.falls_since(
        snapshot.now - IS_SURE_WITHIN
    )
    is_too_early = falls and snapshot.has_kept_lost_keys(link)
    return Problem(
        Severity.WARNING,
        f"The data of {link.replica} {'may differ' if may_be_over else 'differs'} from that of "
        f"{link.upstream}, although it is replicating: the replica {describe_drift(drift)}.",
        {
            "extra_keys": drift.extra_keys,
            "misplaced_keys": drift.misplaced_keys,
            "evicted_keys": drift.evicted_keys,
            "own_writes": drift.own_writes,
            "rejected_writes": drift.rejected_writes + drift.earlier_rejections,
        },
        tuple(_advice(link, snapshot)),
        only_if(may_be_over or is_too_early, GraceReason.THIN_EVIDENCE),
    )


def _advice(link: Link, snapshot: Snapshot) -> Iterator[str]:
    drift, info = link.drift, link.replica_sample.info if link.replica_sample else None
    if snapshot.has_kept_lost_keys(link):
        yield (
            f"{link.upstream} has lost about as many keys, so {link.replica} may have the only "
            "copy. Send it SAVE, and copy its RDB file elsewhere, before it gets a full sync."
        )
        return
    is_master_down = snapshot.root_of(link).failure is not None
    yield "Promote it only if there is no better copy." if is_master_down else "Do not promote it."
    if drift.rejected_writes or drift.earlier_rejections:
        yield f"The log of {link.replica} names each command that it rejected. Fix that first."
    if drift.misplaced_keys:
        yield "Check that it has as many `databases` as its master, and look for a SWAPDB or MOVE."
    if info is not None and info.slave_read_only is False:
        setting = Set(link.replica, READ_ONLY.id, "yes")
        purpose = "It accepts writes from clients. Make it read-only."
        yield from advise(READ_ONLY, purpose, [setting], snapshot, old="no")
    if info is not None and info.evicted_keys:
        yield "If it has the memory for all of the data, set replica-ignore-maxmemory to yes."
    resync = Resync(link.replica, link.upstream)
    yield from advise(RESYNC, "Only a full sync repairs it.", [resync], snapshot, may_lose=True)


RULE = Rule(
    "replica_diverged",
    "A replica's data differs from its upstream's, although their offsets match.",
    Settings,
    links,
    evaluate,
)

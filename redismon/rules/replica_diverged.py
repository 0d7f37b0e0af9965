"""A replica's data differs from its upstream's, although its offset agrees."""

from redismon.facts.link import NO_DRIFT, Drift
from redismon.facts.quantities import Duration
from redismon.report.result import Severity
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
from redismon.snapshot.link import Link
from redismon.snapshot.snapshot import Snapshot, links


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
    return Problem(
        Severity.WARNING,
        f"The data of {link.replica} {'may differ' if may_be_over else 'differs'} from that of "
        f"{link.upstream}, although it is replicating: the replica {describe_drift(drift)}.",
        {
            "extra_keys": drift.extra_keys,
            "evicted_keys": drift.evicted_keys,
            "own_writes": drift.own_writes,
            "rejected_writes": drift.rejected_writes + drift.earlier_rejections,
        },
        (*_stop_the_cause(link, may_be_over), _RESYNC),
        only_if(may_be_over, GraceReason.THIN_EVIDENCE),
    )


_RESYNC = (
    "Do not promote it. Only a full sync repairs it, and that deletes any data that only this "
    "replica has. To force one, stop the replica, move its RDB and AOF files away, and start it "
    "again."
)


def _stop_the_cause(link: Link, may_be_over: bool) -> list[str]:
    drift, info = link.drift, link.replica_sample.info if link.replica_sample else None
    advice = []
    if drift.rejected_writes or drift.earlier_rejections:
        advice.append(f"The log of {link.replica} names each command that it rejected.")
    if may_be_over:
        advice.append("If it has had a full sync since then, CONFIG RESETSTAT clears the count.")
    if info is not None and info.slave_read_only is False:
        advice.append("It accepts writes from clients. Set replica-read-only to yes.")
    if info is not None and info.evicted_keys:
        advice.append(
            "Give it as much maxmemory as its master, and set replica-ignore-maxmemory to yes."
        )
    return advice


RULE = Rule(
    "replica_diverged",
    "A replica's data differs from its upstream's, although their offsets match.",
    Settings,
    links,
    evaluate,
)

"""One deployment's review: its past from the history, and its present limits from the snapshot."""

from collections.abc import Generator, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple, get_args

from redismon.facts.failovers import Failover
from redismon.facts.unknown import known
from redismon.report.history import IncidentSummary, PastFinding
from redismon.report.result import DeploymentReport
from redismon.report.review import DeploymentReview, Fix, Resource, ReviewedFailover, to_the_second
from redismon.report.summaries import UNDATED_FIGURE, Dated, PeriodSummary
from redismon.rules import resync_risk
from redismon.rules.base import RuleSettings
from redismon.rules.review import fixes, survival
from redismon.rules.review.headroom import Margin, margins, tightest
from redismon.rules.review.machines import Placement
from redismon.rules.review.peaks import shards_at_their_peaks
from redismon.rules.review.saves import backup_age, has_aof
from redismon.snapshot.snapshot import Snapshot


class Past(NamedTuple):
    """What the history has of one deployment in the period."""

    began: float
    ended: float
    summary: PeriodSummary
    failovers: Sequence[Failover]  # oldest first
    losses: Sequence[IncidentSummary]  # the incidents of lost writes, oldest first
    loss_findings: Sequence[PastFinding] = ()  # of the latest of them


def review_of(
    report: DeploymentReport,
    snapshot: Snapshot,
    placements: Mapping[str, Placement],
    past: Past,
    rules: Mapping[str, RuleSettings],
) -> Generator[None, None, tuple[DeploymentReview, list[Fix]]]:
    """In small steps."""
    summary, settings = past.summary, rules.get(resync_risk.RULE.id)
    settings = settings if isinstance(settings, resync_risk.Settings) else resync_risk.Settings()
    at_peak, shards = shards_at_their_peaks(snapshot, summary.nodes, past.failovers)
    by_resource: dict[Resource, list[Margin]] = {resource: [] for resource in get_args(Resource)}
    for shard in shards:
        for margin in margins(shard, at_peak, settings.min_backlog):
            by_resource[margin.headroom.resource].append(margin)
        yield
    ages, aofs = [backup_age(each, past.ended) for each in shards], {*map(has_aof, shards)}
    write_rate = max((each.write_rate for each in summary.nodes.values()), default=UNDATED_FIGURE)

    def while_watched(milliseconds: int) -> float | None:
        return _seconds(milliseconds) if summary.watched else None

    review = DeploymentReview(
        name=report.name,
        watched_seconds=summary.watched / 1000,
        watched_ratio=round(min(summary.watched / 1000 / max(past.ended - past.began, 1), 1.0), 6),
        typical_lag_seconds=_seconds(summary.lag_within(0.5)),
        p99_lag_seconds=_seconds(summary.lag_within(0.99)),
        worst_lag_seconds=_seconds(_figure(summary.worst_lag)),
        worst_lag_at=_date(summary.worst_lag),
        no_safe_replica_seconds=while_watched(summary.without_safe_replica),
        safety_unknown_seconds=while_watched(summary.safety_unknown),
        master_down_seconds=while_watched(summary.master_down),
        failovers=tuple(map(_reviewed, past.failovers)),
        last_backup_age_seconds=round(max(known(*ages))) if ages and None not in ages else None,
        has_aof=False if False in aofs else True if aofs == {True} else None,
        peak_write_bytes_per_second=_figure(write_rate),
        peak_write_at=_date(write_rate),
        headroom=tuple(tightest(found).headroom for found in by_resource.values() if found),
        host_loss=(yield from survival.of_any_host(snapshot, placements)),
        zone_loss=(yield from survival.of_any_zone(snapshot)),
    )
    found = [
        *fixes.of_open_incidents(report),
        *fixes.of_lost_writes(report.name, past.failovers, past.losses, past.loss_findings),
        *fixes.of_redundancy(review, sum(max(each.peaks.used_memory, 0) for each in shards)),
        *fixes.of_the_disk(report.name, shards, at_peak, past.ended),
        *fixes.of_headroom(report.name, by_resource.values()),
    ]
    return review, found


def _reviewed(failover: Failover) -> ReviewedFailover:
    was_watched = failover.outage is not None and failover.outage.was_watched
    is_loss_known = was_watched or failover.lost_writes > 0
    return ReviewedFailover(
        at=to_the_second(failover.at),
        old_master=failover.old_master,
        new_master=failover.new_master,
        write_outage_seconds=failover.write_outage_seconds,
        is_outage_over=failover.outage is None or failover.outage.is_over,
        lost_writes=failover.lost_writes if is_loss_known else None,
    )


def _seconds(milliseconds: int | None) -> float | None:
    return None if milliseconds is None else milliseconds / 1000


def _figure(dated: Dated) -> int | None:
    return None if dated == UNDATED_FIGURE else dated[0]


def _date(dated: Dated) -> datetime | None:
    return None if dated == UNDATED_FIGURE else to_the_second(dated[1])

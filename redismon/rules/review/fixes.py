"""What to fix in one deployment. `FixKind` orders the fixes of the whole fleet."""

from collections.abc import Iterable, Iterator, Sequence

from redismon.facts.failovers import Failover
from redismon.facts.losses import Story
from redismon.report.failovers import LEEWAY, cause_of_loss
from redismon.report.history import IncidentSummary, PastFinding
from redismon.report.result import DeploymentReport, Severity
from redismon.report.review import DeploymentReview, Fix, FixKind, Survival
from redismon.report.units import format_seconds, plural, some_of
from redismon.rules.review.headroom import Margin, tightest
from redismon.rules.review.peaks import LoadedShard
from redismon.rules.review.saves import put_on_disk, risk_on_disk
from redismon.snapshot.snapshot import Snapshot

# Of the watched time, and at least. A restart or a failover leaves no safe replica for a moment.
OFTEN_UNSAFE = 0.001
LONG_UNSAFE = 60.0
_HAND_OVER = (
    "A replica was promoted by hand, and no poll showed that its master had stopped "
    "taking writes. Next time, ask `redismon failover-check --node MASTER --hand-over` first, and "
    "pause the writes until the replica has all of them. Without Sentinel, FAILOVER does that."
)
_TWO_MASTERS = (
    "A master went on taking writes after another had taken over. Make clients follow the new "
    "master at once, and use WAIT for the writes that must not be lost."
)
_RESTARTED = (
    "A master restarted without its latest data. Keep a recent copy on its disk, or promote a "
    "replica before it starts again."
)
_PREVENTION: dict[Story | None, str] = {
    "was_behind": (
        "The new master had not yet received these writes. Remove the causes of lag, and make "
        "clients use WAIT for the writes that must not be lost."
    ),
    "demoted": _TWO_MASTERS,
    "left_behind": _TWO_MASTERS,
    "empty_restart": _RESTARTED,
    "older_snapshot": _RESTARTED,
    "other_data": "A master with other data took over. Check what each replica is told to follow.",
    None: "Make clients use WAIT for the writes that must not be lost.",
}


def of_open_incidents(report: DeploymentReport) -> Iterator[Fix]:
    for page in report.pages:
        if page.finding.loss is None or page.finding.loss.is_recoverable:
            is_critical = page.severity is Severity.CRITICAL
            harm = FixKind.CRITICAL_INCIDENT if is_critical else FixKind.OPEN_INCIDENT
            summary = f"Incident {page.finding.id} is open. {page.finding.summary}"
            yield Fix(
                report.name,
                harm,
                1 + len(page.effects),
                summary,
                page.finding.advice,
                page.finding.id,
            )


def of_lost_writes(
    name: str,
    failovers: Sequence[Failover],
    incidents: Sequence[IncidentSummary],
    findings: Sequence[PastFinding],
) -> Iterator[Fix]:
    """Writes are also lost without a failover, as when a master restarts empty."""
    lossy = [each for each in failovers if each.lost_writes]
    writes, said = sum(each.lost_writes for each in lossy), []
    if lossy:
        said.append(f"{plural(len(lossy), 'failover')} lost at least {plural(writes, 'write')}.")
    if len(incidents) > len(lossy):
        count = plural(len(incidents), "incident")
        said.append(f"Writes were lost in {count}. The latest: {incidents[-1].summary}")
    latest = incidents[-1].id if incidents else None
    advice = [f"Read why, with `redismon history {latest}`."] if latest else []
    untold = set(lossy)  # such as those that a maintenance window kept from opening an incident
    for finding in reversed(findings):
        if loss := finding.loss:
            earlier = [each for each in lossy if each.at <= finding.started_at + LEEWAY]
            failover = cause_of_loss(loss.old_master, finding.node, earlier)
            untold -= {failover}
            advice.append(_prevention(loss.story, failover))
    advice += sorted(_prevention(None, each) for each in untold)
    if said:
        yield Fix(
            name, FixKind.LOST_WRITES, writes, " ".join(said), (*dict.fromkeys(advice),), latest
        )


def _prevention(story: Story | None, failover: Failover | None) -> str:
    """A replica that is promoted beside a working master always lacks the latest writes."""
    outage = failover.outage if failover and failover.was_by_hand else None
    was_working = outage is not None and outage.was_watched and not outage.least
    is_of_the_promotion = story in (None, "was_behind", "demoted", "left_behind")
    return _HAND_OVER if was_working and is_of_the_promotion else _PREVENTION[story]


def of_redundancy(review: DeploymentReview, data_bytes: int) -> Iterator[Fix]:
    """Of two deployments with the same fault, the one with more data comes first."""
    name, host, zone = review.name, review.host_loss, review.zone_loss
    if host.survives is False:
        harm = FixKind.HOST_LOSES_DATA if host.loses_data else FixKind.HOST_STOPS_WRITES
        yield Fix(name, harm, data_bytes, _not_survived("host", host), host.remedies)
    elif zone.survives is False:
        summary = _not_survived("zone", zone)
        yield Fix(name, FixKind.ZONE_NOT_SURVIVED, data_bytes, summary, zone.remedies)
    if host.survives is None:
        why = "; ".join(host.reasons)
        summary = f"It is not known whether it would survive the loss of a host: {why}."
        yield Fix(name, FixKind.UNKNOWN, data_bytes, summary, host.remedies)
    if (host.survives or host.survives_if_apart) and host.needs_operator:
        summary = "If a master is lost, writes stop until someone promotes a replica."
        advice = ("If no other tool of yours does that, run three Sentinels on three hosts.",)
        yield Fix(name, FixKind.MANUAL_FAILOVER, data_bytes, summary, advice)
    unsafe = review.no_safe_replica_seconds or 0.0
    if unsafe >= max(OFTEN_UNSAFE * review.watched_seconds, LONG_UNSAFE) and not host.loses_data:
        share = unsafe / review.watched_seconds
        summary = (
            f"A master had no safe replica for {format_seconds(unsafe)}, which is {share:.1%} of "
            "the watched time."
        )
        advice = ("`redismon history` shows why. A second replica covers for one that fails.",)
        yield Fix(name, FixKind.NO_SAFE_REPLICA, share, summary, advice)


def _not_survived(kind: str, found: Survival) -> str:
    effect = "lose data" if found.loses_data else "not be survived"
    return f"The loss of the {kind} {found.place} would {effect}: {'; '.join(found.reasons)}."


def of_the_disk(
    name: str, shards: Sequence[LoadedShard], snapshot: Snapshot, now: float
) -> Iterator[Fix]:
    risks = [(shard, risk) for shard in shards if (risk := risk_on_disk(shard, now))]
    if risks and not snapshot.is_cache:
        (first, summary), *others = risks
        advice = put_on_disk(first.master, snapshot)
        size = sum(max(shard.peaks.used_memory, 0) for shard, _ in risks)
        more = _also([shard.master.address for shard, _ in others])
        yield Fix(name, FixKind.NOT_ON_DISK, size, summary + more, advice)


def of_headroom(name: str, by_resource: Iterable[Sequence[Margin]]) -> Iterator[Fix]:
    for found in by_resource:
        if short := [each for each in found if each.shortage]:
            worst = tightest(short)
            fits_peak = worst.headroom.fits_peak is not False
            harm = FixKind.SHORT_AT_TWICE_PEAK if fits_peak else FixKind.SHORT_AT_PEAK
            if not fits_peak and worst.headroom.resource == "backlog":
                harm = FixKind.SMALL_BACKLOG
            more = _also([each.headroom.node for each in short if each is not worst])
            yield Fix(name, harm, worst.used_share, worst.shortage + more, worst.cure())


def _also(addresses: Sequence[str]) -> str:
    return f" This also concerns {some_of(addresses)}." if addresses else ""

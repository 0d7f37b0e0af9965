"""The tables of a review, and its figures in words."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from redismon.output.post_mortem_report import DocumentLayout
from redismon.output.wording import format_duration
from redismon.report.review import (
    DeploymentReview,
    Headroom,
    ReviewedFailover,
    Survival,
)
from redismon.report.units import (
    format_bytes,
    format_rate,
    format_seconds,
    sentence,
)

MOST_FAILOVERS = 50
UNKNOWN = "unknown"
IF_APART = "only if on separate machines"
_RESOURCES = {
    "backlog": "Backlog",
    "buffer": "Replica buffer",
    "fork": "Memory for a fork",
    "connections": "Connections",
}


class Cell(str):
    """A text, with a colour or a link where the layout has them."""

    tone: str = ""
    deployment: str | None = None
    incident: str | None = None


def _toned(text: str, tone: str) -> Cell:
    cell = Cell(text)
    cell.tone = tone
    return cell


def _named(name: str) -> Cell:
    cell = Cell(name)
    cell.deployment = name
    return cell


_NOT_KNOWN = _toned(UNKNOWN, "unknown")


def describe_watched(each: DeploymentReview) -> str:
    return f"{format_seconds(each.watched_seconds)} ({percent(each.watched_ratio)})"


def date_and_time(time: datetime) -> str:
    return f"{time:%Y-%m-%d %H:%M:%S}"


def percent(ratio: float) -> str:
    if 0 < ratio < 0.001:
        return "under 0.1%"
    return f"{ratio * 100:.1f}".removesuffix(".0") + "%"


def failover_table(
    deployments: Sequence[DeploymentReview], layout: DocumentLayout
) -> Iterator[str]:
    found = [(failover, each.name) for each in deployments for failover in each.failovers]
    if not found:
        return
    found.sort(key=lambda each: each[0].at, reverse=True)
    columns = "Time (UTC)", "Deployment", "Old master", "New master", "Write outage", "Lost writes"
    rows = [
        (date_and_time(each.at), _named(name), each.old_master, each.new_master, *_cost(each))
        for each, name in found[:MOST_FAILOVERS]
    ]
    yield layout.heading("Failovers", 2)
    yield layout.table(columns, rows)
    if len(found) > MOST_FAILOVERS:
        yield layout.paragraph(f"And {len(found) - MOST_FAILOVERS:,} earlier ones, in the JSON.")


def _cost(failover: ReviewedFailover) -> tuple[str, str]:
    seconds, lost = failover.write_outage_seconds, failover.lost_writes
    so_far = "" if failover.is_outage_over else " so far"
    outage = _NOT_KNOWN if seconds is None else format_seconds(seconds) + so_far
    if lost is None:
        return outage, _NOT_KNOWN
    return outage, _toned(f"at least {lost:,}", "critical") if lost else "none seen"


def fleet_tables(deployments: Sequence[DeploymentReview], layout: DocumentLayout) -> Iterator[str]:
    yield layout.heading("What each delivered", 2)
    lags = "Typical lag", "99th pct", "Worst"
    yield layout.table(
        ("Deployment", "Watched", *lags, "No safe replica", "Master down", "Failovers"),
        [
            (
                _named(each.name),
                percent(each.watched_ratio),
                *map(
                    _lag, (each.typical_lag_seconds, each.p99_lag_seconds, each.worst_lag_seconds)
                ),
                _without_replica(each),
                _time(each.master_down_seconds),
                f"{len(each.failovers):,}" if each.watched_seconds else _NOT_KNOWN,
            )
            for each in deployments
        ],
    )
    yield layout.heading("What each would survive", 2)
    yield layout.table(
        ("Deployment", "Loss of a host", "Loss of a zone", "Peak", "Twice the peak", "Last save"),
        [
            (
                _named(each.name),
                describe_survival(each.host_loss),
                describe_survival(each.zone_loss),
                _short_of([(room.resource, room.fits_peak) for room in each.headroom]),
                _short_of([(room.resource, room.fits_twice_peak) for room in each.headroom]),
                _last_save(each),
            )
            for each in deployments
        ],
    )


def _lag(seconds: float | None) -> str:
    return _NOT_KNOWN if seconds is None else format_duration(seconds)


def _time(seconds: float | None) -> str:
    if seconds is None:
        return _NOT_KNOWN
    return _toned(format_duration(seconds), "warning") if seconds else "not seen"


def _without_replica(each: DeploymentReview) -> str:
    """A few seconds are unknown at each start, and only the details give those."""
    is_often_unknown = (each.safety_unknown_seconds or 0) > 0.01 * each.watched_seconds
    if is_often_unknown and not each.no_safe_replica_seconds:
        return _NOT_KNOWN
    return _time(each.no_safe_replica_seconds)


def describe_survival(found: Survival) -> str:
    if found.survives is None:
        return _toned(IF_APART, "unknown") if found.survives_if_apart else _NOT_KNOWN
    if not found.survives:
        return _toned("no, loses data" if found.loses_data else "no", "critical")
    return _toned("yes, by hand", "warning") if found.needs_operator else "yes"


def _short_of(answers: Sequence[tuple[str, bool | None]]) -> str:
    if short := [resource for resource, fits in answers if fits is False]:
        return _toned(f"no: {', '.join(short)}", "critical")
    unknown = [resource for resource, fits in answers if fits is None]
    if len(unknown) == len(answers):
        return _NOT_KNOWN
    return _toned(f"{UNKNOWN}: {', '.join(unknown)}", "unknown") if unknown else "yes"


def _last_save(each: DeploymentReview) -> str:
    age = each.last_backup_age_seconds
    if age is None:
        return "none seen; has an AOF" if each.has_aof else _toned("none seen", "unknown")
    return f"{format_seconds(age)} ago{'; has an AOF' if each.has_aof else ''}"


def deployment_tables(each: DeploymentReview, layout: DocumentLayout) -> Iterator[str]:
    lag, writes, unsafe = UNKNOWN, UNKNOWN, _without_replica(each)
    if each.worst_lag_at is not None:
        lag = (
            f"typical {_lag(each.typical_lag_seconds)}, 99th percentile "
            f"{_lag(each.p99_lag_seconds)}, worst {_lag(each.worst_lag_seconds)} at "
            f"{date_and_time(each.worst_lag_at)}"
        )
    if each.peak_write_at and each.peak_write_bytes_per_second is not None:
        rate = format_rate(each.peak_write_bytes_per_second)
        writes = f"{rate} at {date_and_time(each.peak_write_at)}"
    if each.safety_unknown_seconds:
        seen = f"{unsafe}, and " if each.no_safe_replica_seconds else "not seen, but "
        unsafe = f"{seen}not known for {format_duration(each.safety_unknown_seconds)}"
    facts = [
        ("Watched", describe_watched(each)),
        ("Lag", lag),
        ("No safe replica", unsafe),
        ("Master down", _time(each.master_down_seconds)),
        ("Last save or backup", _last_save(each)),
        ("Peak writes", writes),
        ("Survives a host's loss", _explained(each.host_loss)),
        ("Survives a zone's loss", _explained(each.zone_loss)),
    ]
    yield layout.heading(each.name, 2)
    yield layout.table(("Measure", "Result"), facts)
    if each.headroom:
        columns = "Headroom", "Tightest node", "Has", "Peak needs", "Twice the peak needs"
        yield layout.table(columns, [_headroom_row(room) for room in each.headroom])
    for room in each.headroom:
        if room.note:
            yield layout.paragraph(sentence(f"{_RESOURCES[room.resource]}: {room.note}"))


def _explained(found: Survival) -> str:
    word = describe_survival(found)
    if found.survives:
        said = "yes, but someone has to promote a replica" if found.needs_operator else word
    else:
        place = f" (if {found.place} is lost)" if found.place else ""
        said = f"{word}{place}: {'; '.join(found.reasons)}"
    return _toned(said, getattr(word, "tone", ""))


def _headroom_row(room: Headroom) -> tuple[str, ...]:
    def amount(value: int) -> str:
        return f"{value:,}" if room.resource == "connections" else format_bytes(value)

    def needs(value: int | None, fits: bool | None) -> str:
        if value is None:
            return _NOT_KNOWN
        if fits is None:
            return _toned(f"{amount(value)}, may fit", "unknown")
        return (
            f"{amount(value)}, fits" if fits else _toned(f"{amount(value)}, too much", "critical")
        )

    no_figure = _NOT_KNOWN if room.needed_at_peak is None else "no limit"
    return (
        _RESOURCES[room.resource],
        room.node,
        no_figure if room.available is None else amount(room.available),
        needs(room.needed_at_peak, room.fits_peak),
        needs(room.needed_at_twice_peak, room.fits_twice_peak),
    )

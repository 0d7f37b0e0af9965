"""A review as a document: for a terminal, as Markdown, or as a page."""

from collections import Counter
from collections.abc import Iterator, Sequence

from redismon.output.post_mortem_report import DocumentLayout
from redismon.output.review_tables import (
    IF_APART,
    UNKNOWN,
    Cell,
    date_and_time,
    deployment_tables,
    describe_survival,
    describe_watched,
    failover_table,
    fleet_tables,
    percent,
)
from redismon.output.wording import COMMAND_PREFIX
from redismon.report.review import (
    DeploymentReview,
    Fix,
    FixKind,
    Review,
)
from redismon.report.units import (
    format_seconds,
    plural,
    some_of,
)

MOST_FIXES = 20
MOST_IN_DETAIL = 10
_HARMS = {
    FixKind.CRITICAL_INCIDENT: "a critical incident is open",
    FixKind.LOST_WRITES: "writes were lost",
    FixKind.HOST_LOSES_DATA: "one host can take data with it",
    FixKind.NOT_ON_DISK: "no recent copy on disk",
    FixKind.HOST_STOPS_WRITES: "one host can stop the service",
    FixKind.NO_SAFE_REPLICA: "too long without a safe replica",
    FixKind.OPEN_INCIDENT: "an incident is open",
    FixKind.SHORT_AT_PEAK: "no room at the peak",
    FixKind.ZONE_NOT_SURVIVED: "it depends on one zone",
    FixKind.SMALL_BACKLOG: "the backlog is too small for the peak",
    FixKind.MANUAL_FAILOVER: "no automatic failover",
    FixKind.UNKNOWN: "redismon cannot tell",
    FixKind.SHORT_AT_TWICE_PEAK: "no room for twice the peak",
}
_OUTCOMES = {
    "no, loses data": "would lose data",
    "no": "would not survive it",
    "yes, by hand": "would wait for someone to promote a replica",
    "yes": "would recover without help",
    IF_APART: "would survive it only if each address is a separate machine",
    UNKNOWN: "could not be checked",
}


def review_blocks(review: Review, layout: DocumentLayout) -> Iterator[str]:
    heading, paragraph, deployments = layout.heading, layout.paragraph, review.deployments
    subject = (
        deployments[0].name if len(deployments) == 1 else plural(len(deployments), "deployment")
    )
    yield heading(f"Review of {subject}", 1)
    yield from (paragraph(f"Warning: {warning}.") for warning in review.warnings)
    yield paragraph(_period(review))
    if not deployments:
        return
    yield paragraph(_outcome(deployments))
    yield heading("What to fix first", 2)
    yield from _fixes(review.fixes, layout)
    yield from failover_table(deployments, layout)
    if len(deployments) > 1:
        yield from fleet_tables(deployments, layout)
    for each in deployments if len(deployments) <= MOST_IN_DETAIL else ():
        yield from deployment_tables(each, layout)


def _period(review: Review) -> str:
    length = review.until - review.since
    said = (
        f"From {date_and_time(review.since)} to {date_and_time(review.until)} UTC "
        f"({format_seconds(length.total_seconds())})."
    )
    if not review.deployments:
        return said
    by_time = sorted(review.deployments, key=lambda each: each.watched_ratio)
    least, most = by_time[0], by_time[-1]
    said += f" redismon watched {describe_watched(most)} of it"
    if percent(least.watched_ratio) != percent(most.watched_ratio):
        said += f", but {least.name} only for {describe_watched(least)}"
    return said + "." + " Nothing is known of the rest." * (percent(least.watched_ratio) != "100%")


def _outcome(deployments: Sequence[DeploymentReview]) -> str:
    failovers = [failover for each in deployments for failover in each.failovers]
    said = [f"It saw {plural(len(failovers), 'failover') if failovers else 'no failover'}."]
    if outages := [e.write_outage_seconds for e in failovers if e.write_outage_seconds is not None]:
        longest = "The longest write outage" if len(failovers) > 1 else "Its write outage"
        said.append(f"{longest} was {format_seconds(max(outages))}.")
    if lost := sum(each.lost_writes or 0 for each in failovers):
        said.append(f"Lost in failovers: at least {plural(lost, 'write')}.")
    if len(deployments) > 1:
        answers = Counter(describe_survival(each.host_loss) for each in deployments)
        counts = (
            f"{plural(answers[key], 'deployment')} {words}"
            for key, words in _OUTCOMES.items()
            if answers[key]
        )
        said.append(f"After the loss of their most important host, {', and '.join(counts)}.")
    return " ".join(said)


def _fixes(fixes: Sequence[Fix], layout: DocumentLayout) -> Iterator[str]:
    if not fixes:
        yield layout.paragraph(f"Nothing, apart from what is {UNKNOWN} below.")
    alike: dict[tuple[FixKind, str, tuple[str, ...], str | None], list[str]] = {}
    for fix in fixes:
        alike.setdefault((fix.harm, fix.summary, fix.advice, fix.incident), []).append(
            fix.deployment
        )
    for number, ((harm, summary, advice, incident), names) in enumerate(
        [*alike.items()][:MOST_FIXES], 1
    ):
        yield layout.heading(f"{number}. {some_of(names)}: {_HARMS[harm]}", 3)
        said = Cell(summary)
        said.incident = incident
        yield layout.paragraph(said)
        for line in advice:
            yield (
                layout.command(line) if line.startswith(COMMAND_PREFIX) else layout.paragraph(line)
            )
    if len(alike) > MOST_FIXES:
        yield layout.paragraph(
            f"And {len(alike) - MOST_FIXES:,} more. The review of one deployment shows its own, "
            "and the JSON has all of them."
        )

"""`redismon review`."""

import json
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import urlencode

import click
import msgspec

from redismon.cli.daemon_client import EXIT_FAILED, DaemonClient, NotFound, find_daemons
from redismon.cli.history import period_of, print_document
from redismon.cli.options import daemon_options, format_option
from redismon.errors import UserError
from redismon.facts.text import printable
from redismon.output.post_mortem_report import Markdown, Terminal
from redismon.output.review_document import review_blocks
from redismon.report.review import Review


@click.command()
@click.option(
    "--since",
    metavar="WHEN",
    default="30d",
    show_default=True,
    help="How far back to review: a duration, or a time such as 2026-01-31T03:00 (UTC).",
)
@click.option("--deployment", metavar="NAME", help="Review only this deployment.")
@format_option("markdown")
@daemon_options
def command(
    since: str,
    deployment: str | None,
    output_format: str,
    urls: tuple[str, ...],
    config_path: Path | None,
) -> int:
    """Show what replication delivered, and what to fix first."""
    asked = {"since": period_of(since)[0]}
    if deployment is not None:
        asked["deployment"] = printable(deployment)
    review = _ask(find_daemons(urls, config_path), f"/api/v1/review?{urlencode(asked)}")
    if output_format == "json":
        print_document(json.dumps(msgspec.to_builtins(review), indent=2))
    else:
        layout = Markdown() if output_format == "markdown" else Terminal()
        print_document("\n\n".join(review_blocks(review, layout)))
    for warning in review.warnings:
        click.echo(f"redismon: {printable(warning)}", err=True)
    return EXIT_FAILED if review.warnings else 0


def _ask(daemons: Sequence[DaemonClient], path: str) -> Review:
    reviews: list[Review] = []
    faults: list[str] = []
    unknown: list[str] = []  # of several shards, only one knows a deployment
    for daemon in daemons:
        try:
            reviews.append(daemon.get(path, Review))
        except UserError as error:
            (unknown if isinstance(error, NotFound) else faults).append(str(error))
    if not reviews:
        raise UserError("\n".join(faults + unknown))
    return _merged(reviews, faults)


def _merged(reviews: Sequence[Review], faults: Sequence[str]) -> Review:
    """Of a pair, the daemon that watched a deployment for longer speaks for it."""
    answers = [(each, review) for review in reviews for each in review.deployments]
    chosen = {each.name: (each, review) for each, review in answers}
    for each, review in answers:
        if each.watched_seconds > chosen[each.name][0].watched_seconds:
            chosen[each.name] = each, review
    speakers = {name: review for name, (_, review) in chosen.items()}
    fixes = [fix for each in reviews for fix in each.fixes if speakers.get(fix.deployment) is each]
    return msgspec.structs.replace(
        reviews[0],
        deployments=tuple(each for each, _ in chosen.values()),
        fixes=tuple(sorted(fixes, key=lambda fix: fix.place)),
        warnings=(*faults, *(warning for each in reviews for warning in each.warnings)),
    )

"""`redismon replay`: judge a recording."""

import sys
from pathlib import Path

import click

from redismon.cli.options import config_option, format_option
from redismon.errors import UserError


@click.command()
@click.argument("file")
@config_option("Use the thresholds in this YAML file instead of the recorded ones.")
@format_option()
def command(file: str, config_path: Path | None, output_format: str) -> None:
    """Show when alerts fired and resolved in a recording.

    FILE comes from `redismon record` or from the daemon's recorder; `-` is standard input.

    Exits with the highest severity: 0 (ok), 1 (warning), 2 (critical) or 3 (unknown).
    """
    from redismon.config.loading import load_thresholds
    from redismon.facts.text import printable
    from redismon.output.json_report import render_json
    from redismon.output.timeline import print_replay
    from redismon.recording.replay import replay

    thresholds = load_thresholds(config_path) if config_path else None
    name = "standard input" if file == "-" else file
    if file == "-" and sys.stdin is None:
        raise UserError("cannot read standard input: it is closed")
    try:
        with sys.stdin.buffer if file == "-" else open(file, "rb") as stream:
            digest = replay(stream, name, thresholds)
    except OSError as error:
        raise UserError(f"cannot read {name}: {error.strerror}") from None
    for warning in digest.warnings:
        click.echo(f"redismon: warning: {printable(warning)}", err=True)
    report = digest.report()
    if output_format == "json":
        click.echo(render_json(report))
    else:
        print_replay(report, digest.timeline, digest.pending())
    click.get_current_context().exit(report.status.exit_code)

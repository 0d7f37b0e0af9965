"""`redismon explain`: judge pasted output and logs."""

import sys

import click

from redismon.cli.options import format_option


@click.command()
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@format_option()
def command(files: tuple[str, ...], output_format: str) -> None:
    """Find problems in pasted command output and logs.

    It reads INFO, CLIENT LIST, CLUSTER NODES, and server and Sentinel logs.

    Give - as FILE to read standard input. No server is contacted.

    Exits with 0 (ok), 1 (warning), 2 (critical) or 3 (nothing to evaluate).
    """
    from redismon.explain.explanation import explain
    from redismon.output.explained import show_explanation, with_quotes
    from redismon.output.json_report import render_json
    from redismon.output.screen import Screen

    explanation = explain(files)
    if output_format == "json":
        click.echo(render_json(with_quotes(explanation)))
    else:
        screen = Screen.fitting(sys.stdout)
        show_explanation(screen, explanation)
        click.echo(screen.text(), nl=False)
    click.get_current_context().exit(explanation.report.status.exit_code)

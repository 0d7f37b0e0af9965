"""`redismon check`: sample for a few seconds, judge, and exit."""

import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NoReturn

import click

from redismon.cli.options import DURATION, format_option, only_deployment_option, target_options
from redismon.errors import UserError, hide_passwords

if TYPE_CHECKING:
    from redismon.report.result import Report

DEFAULT_WINDOW = 5.0
DEFAULT_TIMEOUT = 30.0


class PluginCommand(click.Command):
    """However it fails, it exits as UNKNOWN, and says so where Nagios will look."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        nagios = "--format=nagios" in args or ("--format", "nagios") in pairwise(args)
        with _failures_reported(nagios):
            return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        with _failures_reported(ctx.params["output_format"] == "nagios"):
            return super().invoke(ctx)


@contextmanager
def _failures_reported(nagios: bool) -> Iterator[None]:
    def announce(message: str) -> None:
        if nagios:
            from redismon.output.nagios import render_failure

            click.echo(render_failure(hide_passwords(message)))

    try:
        yield
    except click.ClickException as error:
        announce(error.format_message())
        raise
    except UserError as error:
        announce(str(error))
        raise
    except (click.exceptions.Exit, click.Abort, BrokenPipeError):
        raise
    except Exception as error:
        # Left alone, Python would exit with 1, which means a mere warning.
        click.echo(hide_passwords(traceback.format_exc()), err=True, nl=False)
        message = f"internal error ({type(error).__name__}); please report it"
        announce(message)
        raise UserError(message) from error


def plan_time(window: float | None, timeout: float | None) -> tuple[float, float]:
    """The window and the timeout. Whichever was not given makes room for the other."""
    for flag, value in (("--window", window), ("--timeout", timeout)):
        if value is not None and value <= 0:
            raise UserError(f"{flag} must be longer than 0")
    if window is None:
        window = DEFAULT_WINDOW if timeout is None else min(DEFAULT_WINDOW, timeout / 2)
    if timeout is None:
        timeout = max(DEFAULT_TIMEOUT, window + DEFAULT_TIMEOUT - DEFAULT_WINDOW)
    if timeout <= window:
        raise UserError(f"--timeout ({timeout:g}s) must be longer than --window ({window:g}s)")
    return window, timeout


def refuse_with_watch(
    output_format: str, window: float | None, timeout: float | None, state: Path | None
) -> None:
    if output_format != "text":
        raise UserError(
            f"--watch shows text, so it cannot be combined with --format {output_format}. To get "
            "the data in a program, read /api/v1/report from `redismon run`."
        )
    for flag, value in (("--window", window), ("--timeout", timeout), ("--state", state)):
        if value is not None:
            raise UserError(f"--watch runs until you stop it, so {flag} does not apply")


def refuse_with_url(urls: tuple[str, ...], given: dict[str, object]) -> None:
    if len(urls) > 1:
        raise UserError("give --url once; run one check for each daemon")
    for name, value in given.items():
        if value not in (None, ()) and value is not False:
            raise UserError(f"--url prints the report of a daemon, so {name} does not apply")


def ask_daemon(
    url: str, config_path: Path | None, deployment: str | None, timeout: float
) -> "Report":
    """The daemon answers with an error while it starts, and when its report is old."""
    import asyncio
    from urllib.parse import urlencode

    from redismon.cli.daemon_client import find_daemons
    from redismon.report.result import Report
    from redismon.service.threads import in_thread

    [daemon] = find_daemons([url], config_path)
    daemon.timeout = timeout
    query = (
        "" if deployment is None else f"?{urlencode({'deployment': deployment}, errors='replace')}"
    )

    async def ask() -> Report:
        # A socket's own timeout covers neither the lookup nor an answer that trickles in.
        async with asyncio.timeout(timeout):
            return await in_thread(lambda: daemon.get(f"/api/v1/check{query}", Report))

    try:
        return asyncio.run(ask())
    except TimeoutError:
        raise UserError(f"no answer from {daemon.url} within {timeout:g}s") from None


def finish(report: "Report", output_format: str, *, tree: bool, with_events: bool) -> NoReturn:
    from redismon.output.json_report import render_json
    from redismon.output.nagios import render_nagios
    from redismon.output.terminal import print_report

    if output_format == "text":
        print_report(report, full_tree=tree, with_events=with_events)
    else:
        click.echo(render_json(report) if output_format == "json" else render_nagios(report))
    click.get_current_context().exit(report.status.exit_code)


@click.command(cls=PluginCommand)
@target_options
@only_deployment_option
@click.option("--window", type=DURATION, help="How long to sample.  [default: 5s]")
@format_option("nagios")
@click.option(
    "-t",
    "--timeout",
    type=DURATION,
    help="Time limit for the whole run.  [default: 30s, or more for a longer window]",
)
@click.option(
    "--state",
    "state_path",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Save counters in this file, to detect what happens between runs.",
)
@click.option("--tree", is_flag=True, help="Show every node, even in a large deployment.")
@click.option("--watch", is_flag=True, help="Keep polling, and show changes until Ctrl-C.")
@click.option(
    "--url",
    "urls",
    multiple=True,  # or else a second one would silently take the place of the first
    metavar="URL",
    help="Print the present report of the daemon at this URL, and poll no server.",
)
def command(
    targets: tuple[str, ...],
    config_path: Path | None,
    no_discover: bool,
    purpose: Literal["store", "cache"] | None,
    deployment: str | None,
    window: float | None,
    output_format: str,
    timeout: float | None,
    state_path: Path | None,
    tree: bool,
    watch: bool,
    urls: tuple[str, ...],
) -> None:
    """Sample the servers briefly, and say what is wrong.

    A TARGET is host, host:port, [v6]:port, or a redis://, rediss://, valkey://, valkeys:// or
    unix:// URL. With no target and no config, the default is localhost:6379.

    Exits with 0 (ok), 1 (warning), 2 (critical) or 3 (unknown).
    """
    if watch:
        refuse_with_watch(output_format, window, timeout, state_path)
    if urls:
        of_sampling = {
            "a target": targets,
            "--no-discover": no_discover,
            "--purpose": purpose,
            "--window": window,
            "--state": state_path,
            "--watch": watch,
        }
        refuse_with_url(urls, of_sampling)
    window, timeout = plan_time(window, timeout)
    if urls:
        report = ask_daemon(urls[0], config_path, deployment, timeout)
        finish(report, output_format, tree=tree, with_events=False)

    import asyncio

    from redismon.cli.one_shot_config import load_once
    from redismon.output.progress import progress_bar

    config = load_once(
        config_path, targets, no_discover=no_discover, purpose=purpose, deployment=deployment
    )

    if watch:
        from redismon.collect.monitor import Monitor
        from redismon.output.watch import Watch

        view = Watch(sys.stdout, config.interval, full_tree=tree)
        status = asyncio.run(view.follow(Monitor(config, view.note)))
        click.get_current_context().exit(status.exit_code)

    from redismon.collect.one_shot_check import OneShotCheck

    with progress_bar("Sampling", sys.stderr) as on_progress:
        if state_path is None:
            report = asyncio.run(OneShotCheck(config, window).take(timeout, on_progress))
        else:
            from redismon.collect.remembered import look_again

            report = asyncio.run(look_again(config, state_path, window, timeout, on_progress))
    finish(report, output_format, tree=tree, with_events=state_path is not None)

"""`redismon failover-check`: which replica is safe to promote, and what would be lost."""

import sys
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import click

from redismon.cli.options import DURATION, format_option, only_deployment_option, target_options
from redismon.errors import UserError
from redismon.facts.planned import StopQuestion

EXIT_NOT_SAFE = 2
SLOW_NODES_GET = 25.0


@click.command()
@target_options
@only_deployment_option
@format_option()
@click.option(
    "--node",
    "nodes",
    multiple=True,
    metavar="ADDRESS",
    help="Check only whether it is safe to stop this node, and start it again. Repeat it for nodes "
    "that stop together.",
)
@click.option(
    "--host", "hosts", multiple=True, metavar="HOST", help="The same for every node on this host."
)
@click.option(
    "--zone", "zones", multiple=True, metavar="ZONE", help="The same for every node in this zone."
)
@click.option("--for-good", is_flag=True, help="The nodes will not start again.")
@click.option(
    "--hand-over",
    is_flag=True,
    help="Check instead whether --node, a master, may hand its role to a replica. Prints only "
    "that replica's address, and the reasons on standard error.",
)
@click.option(
    "--wait",
    type=DURATION,
    default="0s",
    help="Keep checking until it is safe, for at most this long.",
)
@click.option(
    "--window", type=DURATION, default="3s", show_default=True, help="How long to sample."
)
def command(
    targets: tuple[str, ...],
    config_path: Path | None,
    no_discover: bool,
    purpose: Literal["store", "cache"] | None,
    deployment: str | None,
    output_format: str,
    nodes: tuple[str, ...],
    hosts: tuple[str, ...],
    zones: tuple[str, ...],
    for_good: bool,
    hand_over: bool,
    wait: float,
    window: float,
) -> None:
    """Predict each failover, and list the safe replicas.

    Exits with 0 when every master has a safe replica (with --node, --host or --zone: when there is
    evidence that the stop, or the handover, does no harm), with 2 when not, and with 3 on bad
    usage.
    """
    if window <= 0:
        raise UserError("--window must be longer than 0")
    if hand_over and (len(nodes) != 1 or hosts or zones or for_good):
        raise UserError(
            "--hand-over needs --node once, with the address of a master, and no --host, --zone or "
            "--for-good"
        )
    if for_good and not (nodes or hosts or zones):
        raise UserError("--for-good needs --node, --host or --zone")
    if not targets and config_path is None:
        if hosts or zones:
            raise UserError("--host and --zone need targets or --config, to find the nodes there")
        targets = tuple(sorted(nodes))

    import asyncio

    from redismon.cli.one_shot_config import load_once
    from redismon.collect.one_shot_check import OneShotCheck
    from redismon.config.targets import parse_target
    from redismon.engine.failover import assess, has_no_role_to_hand_over, needs_another_poll
    from redismon.engine.selection import select
    from redismon.output.failover_text import render_failover_json, show_failover
    from redismon.output.progress import progress_bar
    from redismon.output.screen import Screen
    from redismon.report.result import Report

    question = _question(nodes, hosts, zones, for_good) if nodes or hosts or zones else None
    give_up_at = time.monotonic() + wait

    def missing(check: OneShotCheck) -> list[str]:
        """As they were typed, since a URL may have a password."""
        unknown = select(check.cores, question).unknown_nodes if question else ()
        return sorted(node for node in nodes if parse_target(node).address in unknown)

    def run_check(targets: tuple[str, ...], may_add_nodes: bool) -> tuple[OneShotCheck, Report]:
        config = load_once(
            config_path, targets, no_discover=no_discover, purpose=purpose, deployment=deployment
        )
        check = OneShotCheck(config, window)

        def keep_going() -> bool:
            if hand_over and question and has_no_role_to_hand_over(check.cores, question):
                return False
            is_futile = time.monotonic() >= give_up_at or (may_add_nodes and missing(check))
            may_change = not is_futile or needs_another_poll(check.cores, question)
            return may_change and not assess(check.cores, question, hand_over=hand_over).safe

        with progress_bar("Sampling", sys.stderr) as on_progress:
            timeout = max(window, wait) + SLOW_NODES_GET
            return check, asyncio.run(check.take(timeout, on_progress, keep_going))

    check, report = run_check(targets, may_add_nodes=bool(targets))
    if targets and missing(check):
        # No target lists a replica whose link is cut, or that announces another address.
        check, report = run_check((*targets, *missing(check)), may_add_nodes=False)
    failover = assess(check.cores, question, hand_over=hand_over)
    if output_format == "json":
        click.echo(render_failover_json(report, failover))
    else:
        screen = Screen.fitting(sys.stderr if hand_over else sys.stdout)
        show_failover(screen, failover, hand_over)
        click.echo(screen.text(), nl=False, err=hand_over)
        if hand_over and failover.node is not None and failover.node.successor is not None:
            click.echo(failover.node.successor)
    click.get_current_context().exit(0 if failover.safe else EXIT_NOT_SAFE)


def _question(
    nodes: Sequence[str], hosts: Sequence[str], zones: Sequence[str], for_good: bool
) -> StopQuestion:
    import asyncio

    from redismon.collect.resolver import Resolver
    from redismon.collect.spellings import with_spellings
    from redismon.config.stop_question import parse_question

    try:
        question = parse_question(nodes=nodes, hosts=hosts, zones=zones, for_good=for_good)
    except ValueError as error:
        raise UserError(str(error)) from None
    return asyncio.run(with_spellings(question, Resolver()))

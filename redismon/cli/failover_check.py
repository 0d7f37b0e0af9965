"""`redismon failover-check`: which replica is safe to promote, and what would be lost."""

import socket
import sys
import time
from functools import cache
from pathlib import Path
from typing import Literal

import click

from redismon.cli.options import DURATION, format_option, only_deployment_option, target_options
from redismon.errors import UserError
from redismon.facts.address import join_address, split_address

EXIT_NOT_SAFE = 2
SLOW_NODES_GET = 25.0


@click.command()
@target_options
@only_deployment_option
@format_option()
@click.option("--node", metavar="ADDRESS", help="Check only whether it is safe to stop this node.")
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
    node: str | None,
    hand_over: bool,
    wait: float,
    window: float,
) -> None:
    """Predict each failover, and list the safe replicas.

    Exits with 0 when every master has a safe replica (with --node: when there is evidence that
    stopping that node, or its handover, does no harm), with 2 when not, and with 3 on bad usage.
    """
    if window <= 0:
        raise UserError("--window must be longer than 0")
    if hand_over and not node:
        raise UserError("--hand-over needs --node, with the address of a master")

    import asyncio

    from redismon.cli.one_shot_config import load_once
    from redismon.collect.one_shot_check import OneShotCheck
    from redismon.config.loading import load_config
    from redismon.engine.failover import assess, has_no_role_to_hand_over, needs_another_poll
    from redismon.output.failover_text import render_failover_json, show_failover
    from redismon.output.progress import progress_bar
    from redismon.output.screen import Screen
    from redismon.report.result import Report

    given = load_config(None, [node]).deployments[0].targets[0].address if node else None
    if node and not targets and config_path is None:
        targets = (node,)
    give_up_at = time.monotonic() + wait

    def known_address(check: OneShotCheck) -> str | None:
        """The node's address as it was given, or else the one node that its host name leads to."""
        if given is None or any(core.find(given) for core in check.cores):
            return given
        nodes = (core.find(each) for each in _ip_addresses(given) for core in check.cores)
        found = {each.address for each in nodes if each is not None}
        return found.pop() if len(found) == 1 else None

    def is_missing(check: OneShotCheck) -> bool:
        return given is not None and known_address(check) is None

    def run_check(targets: tuple[str, ...], may_add_node: bool) -> tuple[OneShotCheck, Report]:
        config = load_once(
            config_path, targets, no_discover=no_discover, purpose=purpose, deployment=deployment
        )
        check = OneShotCheck(config, window)

        def keep_going() -> bool:
            address = known_address(check) or given
            if hand_over and address and has_no_role_to_hand_over(check.cores, address):
                return False
            is_futile = time.monotonic() >= give_up_at or (may_add_node and is_missing(check))
            may_change = not is_futile or needs_another_poll(check.cores, address)
            return may_change and not assess(check.cores, address, hand_over=hand_over).safe

        with progress_bar("Sampling", sys.stderr) as on_progress:
            timeout = max(window, wait) + SLOW_NODES_GET
            return check, asyncio.run(check.take(timeout, on_progress, keep_going))

    check, report = run_check(targets, may_add_node=bool(targets))
    if node and targets and is_missing(check):
        # No target lists a replica whose link is cut, or that announces another address.
        check, report = run_check((*targets, node), may_add_node=False)
    failover = assess(check.cores, known_address(check) or given, hand_over=hand_over)
    if output_format == "json":
        click.echo(render_failover_json(report, failover))
    else:
        screen = Screen.fitting(sys.stderr if hand_over else sys.stdout)
        show_failover(screen, failover, hand_over)
        click.echo(screen.text(), nl=False, err=hand_over)
        if hand_over and failover.node is not None and failover.node.successor is not None:
            click.echo(failover.node.successor)
    click.get_current_context().exit(0 if failover.safe else EXIT_NOT_SAFE)


@cache
def _ip_addresses(address: str) -> set[str]:
    host, port = split_address(address)
    try:
        found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM) if port else []
    except (OSError, UnicodeError):
        return set()
    return {join_address(str(entry[4][0]), port) for entry in found}

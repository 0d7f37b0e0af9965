"""The configuration of a command that reads its inventory once."""

from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path

import click
from msgspec.structs import replace

from redismon.collect.password_commands import run_all
from redismon.config.loading import load_config
from redismon.config.schema import Config, Purpose
from redismon.errors import UserError
from redismon.inventory.deployments import read_once


def load_once(
    path: Path | None,
    targets: Sequence[str] = (),
    *,
    no_discover: bool = False,
    purpose: Purpose | None = None,
    deployment: str | None = None,
    interval: float | None = None,
) -> Config:
    """A fault of the inventory is an error: an OK for a part of the fleet would be false."""
    if deployment is not None and (targets or path is None):
        raise UserError(
            "--deployment selects a deployment from --config, and cannot be combined with a target"
        )
    discover = False if no_discover else None
    config = load_config(path, targets, discover=discover, purpose=purpose, interval=interval)
    if any(each.name == deployment for each in config.deployments):
        config = replace(config, inventory=())
    config, faults = read_once(config)
    chosen = tuple(each for each in config.deployments if deployment in (None, each.name))
    if faults and (deployment is None or not chosen):
        raise UserError("\n".join(faults))
    for fault in faults:
        click.echo(f"redismon: {fault}", err=True)
    if not chosen and deployment is None:
        raise UserError(
            f"{path}: there is nothing to monitor, because the inventory lists no target"
        )
    if not chosen:
        nearest = get_close_matches(deployment or "", [each.name for each in config.deployments], 1)
        hint = f"; did you mean {nearest[0]}?" if nearest else ""
        raise UserError(f"{path} has no deployment named {deployment}{hint}")
    if faults := run_all(chosen):
        raise UserError("\n".join(faults))
    return replace(config, deployments=chosen)

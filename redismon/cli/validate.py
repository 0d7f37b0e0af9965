"""`redismon validate`."""

from pathlib import Path

import click

from redismon.cli.options import config_option
from redismon.errors import UserError
from redismon.facts.text import printable


@click.command("validate")
@config_option("The YAML file to check.", required=True)
def command(config_path: Path) -> None:
    """Check a config file.

    This also checks its secrets, certificates and inventory, and runs each password_command. No
    Redis server is contacted.
    """
    from redismon.collect.password_commands import run_all
    from redismon.config.loading import load_config
    from redismon.config.tls import check_certificates
    from redismon.inventory.deployments import read_once
    from redismon.report.units import plural

    config, faults = read_once(load_config(config_path))
    if faults := faults or run_all(config.deployments):
        raise UserError("\n".join(faults))
    try:
        check_certificates(config)
    except UserError as error:
        raise UserError(f"{config_path}: {error}") from None
    deployments = config.deployments
    targets = sum(len(deployment.targets) for deployment in deployments)
    counts = f"{plural(len(deployments), 'deployment')}, {plural(targets, 'target')}"
    click.echo(printable(f"{config_path} is valid: {counts}"))

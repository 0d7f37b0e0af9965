"""`redismon validate`."""

from pathlib import Path

import click

from redismon.cli.options import config_option
from redismon.errors import UserError
from redismon.model.text import printable


@click.command("validate")
@config_option("The YAML file to check.", required=True)
def command(config_path: Path) -> None:
    """Check a config file, with its secrets and certificates.

    No server is contacted.
    """
    from redismon.config.loading import load_config
    from redismon.config.tls import ssl_context
    from redismon.model.units import plural

    deployments = load_config(config_path).deployments
    for deployment in deployments:
        try:
            if deployment.tls:
                ssl_context(deployment.tls)
        except UserError as error:
            raise UserError(f"{config_path}: deployment {deployment.name}: {error}") from None
    targets = sum(len(deployment.targets) for deployment in deployments)
    counts = f"{plural(len(deployments), 'deployment')}, {plural(targets, 'target')}"
    click.echo(printable(f"{config_path} is valid: {counts}"))

"""`redismon rules`."""

from pathlib import Path

import click

from redismon.cli.options import config_option


@click.command("rules")
@config_option("Show the thresholds that this YAML file sets.")
def command(config_path: Path | None) -> None:
    """List the rules and their thresholds, in config syntax."""
    from redismon.config.loading import load_thresholds
    from redismon.config.thresholds import Thresholds, as_yaml

    click.echo(as_yaml(load_thresholds(config_path) if config_path else Thresholds()))

"""`redismon test-alert`."""

from pathlib import Path

import click

from redismon.cli.options import config_option
from redismon.errors import UserError

EXIT_UNDELIVERED = 2


@click.command("test-alert")
@config_option("The YAML file that names the receivers.", required=True)
def command(config_path: Path) -> int:
    """Check that a test alert reaches every receiver.

    The alert is a warning named RedisTest, and ends by itself. No Redis server is contacted.
    Exits with 2 if any receiver did not accept it.
    """
    import asyncio

    from redismon.config.loading import DEFAULT_TARGET, load_config
    from redismon.notify.trial import send_test_alert

    # A target takes the place of the file's deployments, so their secrets need not be at hand.
    config = load_config(config_path, [DEFAULT_TARGET])
    if not config.receivers:
        raise UserError(f"{config_path} names no receiver; add alertmanager, webhook or slack")
    faults = asyncio.run(send_test_alert(config))
    for receiver, fault in faults.items():
        click.echo(f"{receiver}: FAILED: {fault}" if fault else f"{receiver}: delivered")
    return EXIT_UNDELIVERED if any(faults.values()) else 0

"""`redismon run`: the daemon."""

from pathlib import Path

import click

from redismon.cli.options import DURATION, target_options


@click.command()
@target_options
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Where to serve HTTP; port 0 takes a free one.  [default: 127.0.0.1:19121]",
)
@click.option("--interval", type=DURATION, help="Time between polls of a node.  [default: 2s]")
def command(
    targets: tuple[str, ...],
    config_path: Path | None,
    no_discover: bool,
    listen: str | None,
    interval: float | None,
) -> None:
    """Watch the servers until stopped, and publish metrics and alerts.

    Serves /metrics, /api/v1/report, /healthz and /readyz, and logs each alert that fires or
    resolves. A TARGET is written as for `redismon check`.
    """
    import asyncio

    from redismon.config.loading import load_config

    discover = False if no_discover else None
    config = load_config(config_path, targets, discover=discover, interval=interval, listen=listen)

    from redismon.collect.monitor import Monitor
    from redismon.service.daemon import serve
    from redismon.service.logs import start_logging

    start_logging()
    asyncio.run(serve(config, Monitor))

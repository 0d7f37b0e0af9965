"""`redismon run`: the daemon."""

import gc
from pathlib import Path
from typing import Literal

import click

from redismon.cli.options import DURATION, target_options


@click.command()
@target_options
@click.option(
    "--listen",
    metavar="HOST:PORT",
    help="Where to serve HTTP; port 0 selects a free port.  [default: 127.0.0.1:19121]",
)
@click.option("--interval", type=DURATION, help="Time between polls of a node.  [default: 2s]")
@click.option(
    "--shard",
    metavar="I/N",
    default="0/1",
    help="Monitor only this daemon's share of the deployments. I counts from 0.",
)
@click.option(
    "--log-format", type=click.Choice(["text", "json"]), help="The log format.  [default: text]"
)
def command(
    targets: tuple[str, ...],
    config_path: Path | None,
    no_discover: bool,
    purpose: Literal["store", "cache"] | None,
    listen: str | None,
    interval: float | None,
    shard: str,
    log_format: str | None,
) -> None:
    """Monitor the servers, and publish metrics and alerts.

    Serves a status page, /metrics, /api/v1/report, /healthz and /readyz, and pages the configured
    receivers. SIGHUP reloads the configuration. A TARGET has the same form as in `redismon check`.
    """
    import signal

    # Until the daemon can take it, a reload must wait rather than end the process.
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGHUP})

    import asyncio
    from functools import partial

    from redismon.config.loading import config_loader
    from redismon.service.settings import DaemonSettings
    from redismon.service.shard import Shard

    share = Shard.parse(shard)
    discover = False if no_discover else None
    read = partial(
        config_loader,
        config_path,
        targets,
        discover=discover,
        purpose=purpose,
        interval=interval,
        listen=listen,
    )
    settings = DaemonSettings.read(read, share, log_format)

    from redismon.service.daemon import serve
    from redismon.service.logs import start_logging

    start_logging(settings.written.log_format)
    gc.freeze()  # what is loaded by now stays, so no collection need pause polling to look at it
    asyncio.run(serve(settings, config_path))

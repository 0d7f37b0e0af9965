"""`redismon forget`."""

from pathlib import Path

import click
from msgspec import Struct

from redismon.cli.daemon_client import DaemonClient, find_daemons, tell_each
from redismon.cli.options import daemon_options, deployment_option


class ForgetAnswer(Struct):
    deployment: str
    node: str


@click.command("forget")
@click.argument("address")
@deployment_option
@daemon_options
def command(
    address: str, deployment: str | None, urls: tuple[str, ...], config_path: Path | None
) -> int:
    """Tell the daemon that a node was removed on purpose. This resolves its alerts.

    If the node joins the deployment again, it is monitored again.
    """

    def tell(daemon: DaemonClient) -> list[str]:
        answer = daemon.post(
            "/api/v1/forget", {"deployment": deployment, "node": address}, ForgetAnswer
        )
        return [f"{answer.node} is no longer expected in {answer.deployment}."]

    return tell_each(find_daemons(urls, config_path), tell)

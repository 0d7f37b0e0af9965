"""`redismon maintenance`."""

import json
from pathlib import Path

import click
from msgspec import Struct, to_builtins

from redismon.cli.daemon_client import DaemonClient, find_daemons, tell_each
from redismon.cli.options import DURATION, daemon_options, deployment_option, format_option

NOT_SAVED = (
    "A restart of the daemon would end this window, because it has no usable state_directory."
)
_node_option = click.option("--node", metavar="ADDRESS", help="One node of the deployment.")


class ListedWindow(Struct):
    id: str
    deployment: str
    node: str | None
    reason: str
    started_at: str
    ends_at: str
    reserved: bool = False

    @property
    def title(self) -> str:
        return f"{self.node} in {self.deployment}" if self.node else f"all of {self.deployment}"

    def describe(self) -> str:
        reason = f": {self.reason}" if self.reason else ""
        kind = "Reserved stop" if self.reserved else "Maintenance"
        return f"{kind} of {self.title} until {self.ends_at}{reason}"


class MaintenanceAnswer(Struct):
    maintenance: list[ListedWindow]
    saved: bool = True


@click.group("maintenance")
def command() -> None:
    """Stop the daemon from paging for planned work.

    Lost writes and a split brain still page, and so do problems on other nodes.
    """


@command.command()
@click.option(
    "--for",
    "seconds",
    type=DURATION,
    required=True,
    help="How long the window lasts, such as 30m or 2h.",
)
@deployment_option
@_node_option
@click.option(
    "--reason",
    default="",
    metavar="TEXT",
    help="Text to show on the status page and in the history.",
)
@daemon_options
def start(
    seconds: float,
    deployment: str | None,
    node: str | None,
    reason: str,
    urls: tuple[str, ...],
    config_path: Path | None,
) -> int:
    """Start a window for a node or a deployment.

    If it already has an open window, this changes the end time of that window.
    """

    def tell(daemon: DaemonClient) -> list[str]:
        fields: dict[str, object] = {"deployment": deployment, "node": node}
        fields |= {"seconds": seconds, "reason": reason}
        answer = daemon.post("/api/v1/maintenance/start", fields, MaintenanceAnswer)
        return [*map(ListedWindow.describe, answer.maintenance), *[NOT_SAVED] * (not answer.saved)]

    return tell_each(find_daemons(urls, config_path), tell)


@command.command()
@deployment_option
@_node_option
@daemon_options
def end(
    deployment: str | None, node: str | None, urls: tuple[str, ...], config_path: Path | None
) -> int:
    """End maintenance windows.

    With no options, this ends all windows. Problems that remain will then page.
    """

    def tell(daemon: DaemonClient) -> list[str]:
        fields: dict[str, object] = {"deployment": deployment, "node": node}
        ended = daemon.post("/api/v1/maintenance/end", fields, MaintenanceAnswer).maintenance
        lines = [f"Maintenance of {window.title} has ended." for window in ended]
        return lines or ["No such window is open."]

    return tell_each(find_daemons(urls, config_path), tell)


@command.command("list")
@format_option()
@daemon_options
def list_windows(output_format: str, urls: tuple[str, ...], config_path: Path | None) -> int:
    """Show the open windows."""
    daemons = find_daemons(urls, config_path)

    def windows_of(daemon: DaemonClient) -> list[ListedWindow]:
        return daemon.get("/api/v1/maintenance", MaintenanceAnswer).maintenance

    if output_format == "json":
        windows = [
            {**to_builtins(w), "url": each.url} for each in daemons for w in windows_of(each)
        ]
        click.echo(json.dumps({"maintenance": windows}, indent=2))
        return 0
    return tell_each(
        daemons,
        lambda each: list(map(ListedWindow.describe, windows_of(each))) or ["No window is open."],
    )

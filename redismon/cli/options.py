"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import click

from redismon.config.quantities import parse_duration

CommandT = TypeVar("CommandT", bound=Callable[..., Any])


class _Duration(click.ParamType):  # type: ignore[type-arg]  # generic only in recent versions
    name = "duration"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        try:
            return parse_duration(str(value))
        except ValueError as error:
            self.fail(str(error), param, ctx)


DURATION = _Duration()


def config_option(help: str, *, required: bool = False) -> Callable[[CommandT], CommandT]:
    """Adds `config_path`."""
    return click.option(
        "--config",
        "-c",
        "config_path",
        type=click.Path(path_type=Path, readable=False),
        metavar="FILE",
        required=required,
        help=help,
    )


def format_option(*others: str) -> Callable[[CommandT], CommandT]:
    """Adds `output_format`: text, json or one of `others`."""
    return click.option(
        "--format",
        "output_format",
        type=click.Choice(["text", "json", *others]),
        default="text",
        show_default=True,
        help="How to print the result.",
    )


def target_options(command: CommandT) -> CommandT:
    """Adds `targets`, `config_path`, `no_discover` and `purpose`."""
    command = click.option(
        "--purpose",
        type=click.Choice(["store", "cache"]),
        help="For a cache, lost keys are only a note.  [default: store]",
    )(command)
    command = click.option(
        "--no-discover",
        is_flag=True,
        help="Monitor only the named targets, and do not discover other nodes.",
    )(command)
    command = config_option("Read deployments and thresholds from this YAML file.")(command)
    return click.argument("targets", nargs=-1, metavar="[TARGET]...")(command)


def daemon_options(command: CommandT) -> CommandT:
    """Adds `urls` and `config_path`."""
    command = config_option("Take the daemon's address and credentials from this file.")(command)
    return click.option(
        "--url",
        "urls",
        multiple=True,
        metavar="URL",
        help="The daemon's URL. Give it twice for a pair of daemons.  [default: "
        "http://127.0.0.1:19121]",
    )(command)


def deployment_option(command: CommandT) -> CommandT:
    help = (
        "The deployment's name. You can omit it if there is only one deployment, or if the node "
        "belongs to only one."
    )
    return click.option("--deployment", metavar="NAME", help=help)(command)


def only_deployment_option(command: CommandT) -> CommandT:
    help = "Use only this deployment."
    return click.option("--deployment", metavar="NAME", help=help)(command)

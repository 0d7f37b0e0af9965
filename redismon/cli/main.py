"""The `redismon` command: finds the subcommand, and turns errors into exit code 3."""

import gc
import io
import logging
import os
import sys
import traceback
from importlib import import_module

import click

from redismon import __version__
from redismon.errors import UserError, hide_passwords
from redismon.facts.text import printable

COMMANDS = (
    "check",
    "run",
    "failover-check",
    "maintenance",
    "forget",
    "history",
    "review",
    "record",
    "replay",
    "explain",
    "validate",
    "test-alert",
    "rules",
    "demo",
)
EXIT_UNKNOWN = 3
EXIT_INTERRUPTED = 130


class LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"redismon.cli.{cmd_name.replace('-', '_')}").command
        return command


@click.group(cls=LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, "-V", "--version", prog_name="redismon")
def cli() -> None:
    """Watch Redis and Valkey replication, and report what is wrong and how to fix it."""


class RecordWithoutPasswords(logging.LogRecord):
    def getMessage(self) -> str:
        return hide_passwords(super().getMessage())


def run(arguments: list[str]) -> int:
    logging.setLogRecordFactory(RecordWithoutPasswords)
    try:
        code = cli.main(arguments, prog_name="redismon", standalone_mode=False)
    except click.ClickException as error:
        error.show(usage := io.StringIO())
        click.echo(hide_passwords(usage.getvalue()), err=True, nl=False)
        return EXIT_UNKNOWN
    except UserError as error:
        lines = "\n".join(printable(line) for line in str(error).split("\n"))
        click.echo(f"redismon: {lines}", err=True)
        return EXIT_UNKNOWN
    except click.Abort:
        return EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return EXIT_UNKNOWN
    except MemoryError:
        click.echo("redismon: there is not enough memory; raise the limit of the process", err=True)
        return EXIT_UNKNOWN
    except Exception as error:
        # Python's own exit code, 1, would pass a crash off as a warning.
        if os.environ.get("REDISMON_DEBUG"):
            click.echo(hide_passwords(traceback.format_exc()), err=True, nl=False)
        message = f"internal error, please report it: {printable(hide_passwords(repr(error)), 300)}"
        click.echo(f"redismon: {message} (REDISMON_DEBUG=1 shows where)", err=True)
        return EXIT_UNKNOWN
    return code if isinstance(code, int) else 0


def main() -> None:
    # Imports and polls make many objects and few cycles; collecting them often wastes CPU.
    gc.set_threshold(20_000, 10, 50)
    code = run(sys.argv[1:])
    gc.freeze()  # nor is there any need to collect them on the way out
    sys.exit(code)

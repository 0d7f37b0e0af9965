"""`redismon record`: save the servers' replies, to be judged later."""

import sys
from pathlib import Path
from typing import Literal

import click

from redismon.cli.options import DURATION, target_options
from redismon.errors import UserError, hide_passwords


@click.command()
@target_options
@click.option(
    "--output",
    "-o",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    required=True,
    help="The file to write. If it is already a recording, redismon appends to it.",
)
@click.option(
    "--duration", type=DURATION, default="60s", show_default=True, help="How long to record."
)
@click.option("--interval", type=DURATION, help="Time between polls of a node.  [default: 2s]")
def command(
    targets: tuple[str, ...],
    config_path: Path | None,
    no_discover: bool,
    purpose: Literal["store", "cache"] | None,
    output: Path,
    duration: float,
    interval: float | None,
) -> None:
    """Record the servers' replies for `redismon replay`.

    The file has no passwords, key names or command arguments. Ctrl-C ends the recording early.
    A TARGET has the same form as in `redismon check`.

    Exits with 0, or with 3 if the file cannot be written or no poll succeeded.
    """
    if duration <= 0:
        raise UserError("--duration must be longer than 0")

    import asyncio
    import signal

    from redismon.cli.one_shot_config import load_once
    from redismon.facts.text import printable
    from redismon.recording.record import Recording
    from redismon.report.units import format_bytes, format_seconds, plural

    recording = Recording(
        load_once(config_path, targets, no_discover=no_discover, purpose=purpose, interval=interval)
    )

    def say(text: str) -> None:
        print(printable(hide_passwords(text)), file=sys.stderr, flush=True)

    async def record() -> None:
        loop, stop = asyncio.get_running_loop(), asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, stop.set)

        def on_open() -> None:
            loop.call_later(duration, stop.set)
            say(f"Recording to {output} for {format_seconds(duration)}. Ctrl-C ends it early.")

        await recording.run(output, stop, on_open)

    asyncio.run(record())
    failed = f" ({recording.failed_polls:,} failed)" if recording.failed_polls else ""
    size = format_bytes(recording.size)
    say(f"Saved {plural(recording.polls, 'poll')}{failed}; {output} is {size}.")
    if recording.polls == recording.failed_polls:
        nodes = (node for each in recording.monitor.report().deployments for node in each.nodes)
        why = next((f"; {n.address}: {n.condition}" for n in nodes if n.condition), "")
        raise UserError(f"no poll succeeded{why}")

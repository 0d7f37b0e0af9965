"""A progress bar that shows only on a terminal, and leaves nothing behind."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TextIO

from redismon.output.screen import columns_of, is_terminal

CELLS = 30


@contextmanager
def progress_bar(label: str, stream: TextIO) -> Iterator[Callable[[float], None] | None]:
    """Gives a function that takes the share done, from 0 to 1; None off a terminal."""
    if not is_terminal(stream):
        yield None
        return
    # A line that wraps could not be redrawn.
    room = (columns_of(stream) or 80) - 1

    def draw(text: str) -> None:
        stream.write(f"\r{text[:room]}\x1b[K")
        stream.flush()

    def update(share: float) -> None:
        share = min(max(share, 0.0), 1.0)
        draw(f"{label} [{'#' * round(share * CELLS):<{CELLS}}] {share:4.0%}")

    update(0)
    try:
        yield update
    finally:
        draw("")

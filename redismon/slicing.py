"""Does long work a slice at a time, so that the polls on the same event loop are not held up."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import nullcontext
from typing import TypeVar

T = TypeVar("T")


def take_slice(steps: Iterator[T], until: float) -> tuple[list[T], bool]:
    """At least one step, and more until that `time.monotonic()`. Says whether none is left."""
    taken = []
    for step in steps:
        taken.append(step)
        if time.monotonic() >= until:
            return taken, False
    return taken, True


async def in_slices(
    steps: Iterator[T], seconds: float, lock: asyncio.Lock | None = None
) -> AsyncIterator[list[T]]:
    """One slice in each pass of the loop. Callers that share a lock share that one slice."""
    has_finished = False
    while not has_finished:
        async with lock or nullcontext():
            taken, has_finished = take_slice(steps, time.monotonic() + seconds)
            await asyncio.sleep(0)
        yield taken

"""Waiting for an event, when it is no error that it does not come, or for the next tick."""

import asyncio
import time
from contextlib import suppress


async def wait_at_most(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


async def next_tick(period: float) -> None:
    """Chores wake on the same ticks as the polls, since a wake-up costs more than most of them."""
    early = period / 10  # a sleep may end a moment before its tick
    await asyncio.sleep(period + early - (time.time() + early) % period)

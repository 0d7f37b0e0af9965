"""Heavy writes to one key that is not in the ledger, to fill backlogs and buffers."""

import asyncio
from contextlib import closing, suppress

from redismon.demo.lab.load import pack
from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.writer import connect

TICK = 0.1
WRITE = pack("SET", f"{KEY_PREFIX}flood", "f" * 10_000)


async def flood(writer):
    """100 KB a second, to wherever `writer` writes."""
    while True:
        if node := writer.target:
            with suppress(OSError):
                replies, requests = await connect(node)
                with closing(requests):
                    while writer.target is node:
                        requests.write(WRITE)
                        if not await replies.readline():
                            break
                        await asyncio.sleep(TICK)
        await asyncio.sleep(TICK)

"""SLOWLOG GET, without the arguments, keys and scripts of its calls.

Valkey answers it too, from the `slow` part of its COMMANDLOG.
"""

from collections.abc import Iterator, Mapping
from typing import Any

from redismon.facts.blocks import SLOW_CALL, Block
from redismon.facts.commands import SCRIPTS
from redismon.facts.numbers import amount
from redismon.facts.text import printable
from redismon.parse.write_commands import WRITE_COMMANDS

LONGEST_CLIENT = 80
_READS = (
    "keys scan get mget hgetall hkeys hvals hscan smembers sinter sunion sdiff sscan lrange lpos "
    "zrange zrevrange zrangebyscore zrevrangebyscore zscan zinter zunion xrange xrevrange xread "
    "bitcount pfcount geosearch georadius sort_ro dump lcs save debug memory"
)
# The log has a renamed command under its new name, which is a secret.
PUBLIC_NAMES = WRITE_COMMANDS | SCRIPTS | frozenset(_READS.split())


def slow_calls(command: str, reply: list[Any]) -> Iterator[tuple[str, str]]:
    """By the number of each entry: its time, its duration, its command and its client."""
    for entry in reply:
        match entry:
            case [int(number), int(at), int(usec), [str(word), *_], str(address), str(name), *_]:
                if usec >= SLOW_CALL * 1e6:
                    public = word.lower() if word.lower() in PUBLIC_NAMES else ""
                    yield str(number), f"{at} {usec} {public} {_client(address, name)}"


def _client(address: str, name: str) -> str:
    address, name = printable(address, LONGEST_CLIENT), printable(name, LONGEST_CLIENT)
    return f"{name} at {address}" if name else address


def blocks_in(answer: Mapping[str, str], server_time: float, now: float) -> tuple[Block, ...]:
    """The oldest first, on redismon's clock. `server_time` is the server's own at `now`."""
    blocks = []
    for text in answer.values():
        at, usec, command, client = [*text.split(" ", 3), "", "", ""][:4]
        logged_at, duration = amount(at), amount(usec)
        if logged_at is not None and duration is not None and logged_at <= server_time:
            ended, seconds = now - (server_time - logged_at), duration / 1e6
            blocks.append(Block(ended - seconds, ended, seconds, command, client))
    return tuple(sorted(blocks, key=lambda block: block.ended))

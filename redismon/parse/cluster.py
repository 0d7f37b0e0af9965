"""CLUSTER NODES."""

import re
from functools import lru_cache
from zlib import crc32

from redismon.facts.address import is_host, join_address
from redismon.facts.cluster import SLOTS, Member
from redismon.facts.numbers import amount, port_number
from redismon.parse.info import announced_host

MOST_MEMBERS = 5000
PONG_OVERDUE = 3000  # milliseconds
_PONG = re.compile(r" (\d{13}) \d+ connected")


def parse_cluster_nodes(text: str) -> dict[str, Member]:
    lines = text.split("\n", MOST_MEMBERS)[:MOST_MEMBERS]
    now = int(max(_PONG.findall(text), default=0))
    return {member.id: member for line in lines if (member := parse_member(line, now))}


def parse_member(line: str, now: int = 0) -> Member | None:
    """None for a malformed line, and for a node that is still being introduced.

    `now` is the time of the observer's latest pong from any member, on its own clock.
    """
    words = line.split()
    if len(words) < 8 or len(words[0]) > 64 or len(words[2]) > 128:
        return None
    flags = _flags(words[2])
    if "handshake" in flags or flags.isdisjoint(("master", "slave")):
        return None
    endpoint, _, extras = words[1].partition(",")
    client_side, _, bus_port = endpoint.partition("@")
    host, _, port_text = client_side.rpartition(":")
    port, hostname = port_number(port_text), extras.partition(",")[0]
    slots = words[8 : 8 + SLOTS]
    ranges = [word for word in slots if not word.startswith("[")]
    moving = (amount(word[1:].partition("-")[0]) for word in slots if word.startswith("["))
    is_overdue = 0 < (amount(words[4]) or 0) < now - PONG_OVERDUE
    return Member(
        id=words[0],
        address=join_address(announced_host(host), port) if port and host else None,
        flags=flags,
        master_id=None if words[3] == "-" else words[3][:64],
        slots=min(sum(map(_slot_count, ranges)), SLOTS),
        hostname=hostname if is_host(hostname) else None,
        epoch=amount(words[6]),
        ranges=crc32(" ".join(ranges).encode(errors="replace")),
        moving=tuple(slot for slot in moving if slot is not None),
        bus_port=port_number(bus_port),
        # A link counts as connected while it is still being opened, so no ping may be waiting.
        was_reached=words[7] == "connected" and words[4] == "0" and words[5] != "0",
        is_out_of_reach=words[7] == "disconnected" or is_overdue,
    )


@lru_cache(maxsize=64)
def _flags(text: str) -> frozenset[str]:
    return frozenset(text.split(","))


def _slot_count(word: str) -> int:
    first, _, last = word.partition("-")
    low, high = amount(first), amount(last or first)
    return 0 if low is None or high is None or not low <= high < SLOTS else high - low + 1

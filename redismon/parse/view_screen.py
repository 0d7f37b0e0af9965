"""The replies that are not part of every poll, less what moves in them while all is well."""

import re
from collections.abc import Callable
from functools import lru_cache
from operator import itemgetter
from typing import Any

from redismon.facts import commands
from redismon.parse.cluster import parse_cluster_nodes
from redismon.parse.sentinel import GROUP_SETTINGS

_PING_AND_PONG = re.compile(r" \d+ \d+(?= \d+ (?:dis)?connected)")
_PING_WAITS = re.compile(r" \d{13} \d+ \d+ connected")
# What `parse_groups` reads, less the ages.
_STEADY = (
    *("name", "ip", "port", "runid", "flags", "config-epoch", "slave-priority"),
    *("voted-leader-epoch", "master-link-down-time", *GROUP_SETTINGS),
)
MOST_WORDS = 200  # of a record
_AGE = "last-ok-ping-reply"
_OF_REPLICAS = (commands.SENTINEL_REPLICAS, commands.SENTINEL_SLAVES)


def steady_part(command: str, reply: Any) -> tuple[object, float]:
    """With the longest time since a Sentinel heard from a replica, if the reply shows that."""
    if command == commands.CLUSTER_NODES and isinstance(reply, str):
        members = parse_cluster_nodes(reply).values() if _PING_WAITS.search(reply) else ()
        unreached = [each.id for each in members if each.is_out_of_reach]
        # The text is too long to keep for each member.
        return hash((_PING_AND_PONG.sub("", reply), *unreached)), 0.0
    if not (command.startswith("SENTINEL ") and isinstance(reply, list)):
        return reply, 0.0
    try:
        picked = [_picker(*record[:MOST_WORDS:2])(record) for record in reply]
        ages = [int(values[0]) for values in picked] if command.startswith(_OF_REPLICAS) else ()
    except (TypeError, ValueError, LookupError):
        return reply, 0.0
    return [values[1:] for values in picked], max(ages, default=0) / 1000


@lru_cache(maxsize=32)
def _picker(*names: str) -> Callable[[list[str]], tuple[str, ...]]:
    """Gives the age of a record's last answer, and then its steady names and values."""
    places = [2 * at + half for at, name in enumerate(names) if name in _STEADY for half in (0, 1)]
    age = 2 * names.index(_AGE) + 1 if _AGE in names else None
    pick = itemgetter(age or 0, *places)
    return pick if age else lambda record: ("0", *pick(record))

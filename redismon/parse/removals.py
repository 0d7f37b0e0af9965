"""What INFO says of the ways in which keys leave a database."""

import re
from collections.abc import Iterable

from redismon.facts.info import LARGEST
from redismon.facts.keyspace import AT_ONE_STROKE, Removal

_NAMES = {
    Removal.FLUSHALL: "flushall",
    Removal.FLUSHDB: "flushdb",
    Removal.SLOT_FLUSH: "sflush cluster|flushslot",
    Removal.SWAP: "swapdb",
    Removal.DELETE: "del unlink getdel delex delifeq",
    Removal.EMPTYING: (
        "hdel hgetdel lpop rpop lmpop blpop brpop blmpop lrem ltrim lmove blmove rpoplpush "
        "brpoplpush srem spop smove zrem zremrangebyscore zremrangebyrank zremrangebylex zpopmin "
        "zpopmax zmpop bzpopmin bzpopmax bzmpop json.del"
    ),
    Removal.NEW_EXPIRY: (
        "expire expireat pexpire pexpireat getex hexpire hpexpire hexpireat hpexpireat hgetex"
    ),
    Removal.RENAME: "rename",
    Removal.MOVE: "move",
    Removal.MIGRATE: "migrate",
    Removal.SLOT_MIGRATION: "cluster|syncslots cluster|migrateslots",
}
_REMOVAL_OF = {name: removal for removal, names in _NAMES.items() for name in names.split()}
STROKE_COMMANDS = frozenset(_NAMES[removal] for removal in AT_ONE_STROKE & _NAMES.keys())
_FAILED = re.compile(r"cmdstat_(flushall|flushdb|swapdb):\S*,failed_calls=(\d{1,18})\b", re.ASCII)
_EXPIRING = re.compile(
    r"\r\ndb(\d{1,9}):keys=\d+,expires=(\d{1,18})\b"
    r"(?:[^\r]*,(?:subexpiry|keys_with_volatile_items)=(\d{1,18})\b)?",
    re.ASCII,
)


def removal_calls(rows: Iterable[tuple[str, str, str]], text: str) -> dict[Removal, int]:
    """`rows` have each command's name, calls and time. A flush that failed removed nothing."""
    counts: dict[Removal, int] = {}
    for name, calls, _ in rows:
        if removal := _REMOVAL_OF.get(name):
            counts[removal] = min(counts.get(removal, 0) + int(calls), LARGEST)
    for name, failed in () if AT_ONE_STROKE.isdisjoint(counts) else _FAILED.findall(text):
        removal = _REMOVAL_OF[name]
        counts[removal] = max(counts.get(removal, 0) - int(failed), 0)
    return counts


def expiring_keys(text: str) -> dict[int, int]:
    """By database. A hash goes with its last field, so those with expiring fields count too."""
    rows = _EXPIRING.findall(text, max(text.rfind("\r\n# Keyspace"), 0))
    return {int(number): int(keys) + int(hashes or 0) for number, keys, hashes in rows}

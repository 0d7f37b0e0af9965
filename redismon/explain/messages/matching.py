"""Finds a known message in a line."""

import re
from functools import lru_cache
from itertools import islice

from redismon.explain.diagnoses import CAUSES
from redismon.explain.messages import clients, faults, harmless, process, replication
from redismon.explain.messages.kinds import LogMessageKind, Message

# The first that matches wins.
MESSAGES = (
    *replication.MESSAGES,
    *(
        Message(LogMessageKind.BROKE, row.message, row.of, row)
        for row in CAUSES.values()
        if row.message
    ),
    *(message for each in (process, faults, clients, harmless) for message in each.MESSAGES),
)

_PATTERNS = [re.compile(message.pattern) for message in MESSAGES]
# The empty group that closes each branch says which one matched.
_ANY = re.compile("|".join(f"(?:{m.pattern})(?P<m{i}>)" for i, m in enumerate(MESSAGES)))
# Trying every message at every place would be slow. Each begins like one of these.
_BEGINNING = re.compile(
    r"[A-Z](?<![A-Za-z].)[A-Za-z/]|oO0|scheduled to|closed for|for overc|max number of"
    r"|(?:redis|valkey|keydb)(?=[\w@.-]{0,60}\.(?:service: |exe!))"
    r"|(?<=[(!])r(?=dbSave|ewriteApp)|>>> '|<jemalloc>|out of memory: K"
    r"|failed opening the"
    r"|tcp |chown: |find: |exec /|[+-](?<![\w.-].)[a-z]{3}|=== |\[(?:ERR|OK|WARNING)\]"
)
LONGEST_MESSAGE = 500
MOST_TRIES = 40


def message_at(line: str, start: int) -> tuple[Message, str | None] | None:
    """The message that begins here, and whom it is about."""
    return _read(line[start : start + LONGEST_MESSAGE])


def message_in(line: str, start: int = 0) -> tuple[int, Message, str | None] | None:
    for beginning in islice(_BEGINNING.finditer(line, start), MOST_TRIES):
        if known := message_at(line, beginning.start()):
            return beginning.start(), *known
    return None


@lru_cache(maxsize=1024)
def _read(text: str) -> tuple[Message, str | None] | None:
    found = _ANY.match(text)
    if found is None:
        return None
    index = int((found.lastgroup or "")[1:])
    own = _PATTERNS[index].match(text)
    return MESSAGES[index], own[own.lastindex] if own and own.lastindex else None

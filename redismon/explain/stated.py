"""The reason that a line states: in the server's words, and as a row of the table."""

import re
from functools import lru_cache

from redismon.explain.diagnoses import CAUSES
from redismon.explain.diagnoses.row import LoggedCause
from redismon.explain.log_lines import LogLine

_WORDS = [(re.compile(row.words), row) for row in CAUSES.values() if row.words]
# The description of a client, and the end of a JSON record, are no part of the message.
_AFTERWORD = re.compile(r""":? \(?(?:conn: fd|id|l?addr)=|", ?"\w{1,20}":|"\}[,\]]?$""")
_GIVES_A_REASON = re.compile(r"(?:: | -> )['(]?(?:-[A-Z]|[A-Za-z]\S* \S)")
_TEMPORARY = re.compile(r"temp-\d+")
_HEADINGS = ("===", "FATAL CONFIG", "RDB ERROR DETECTED")


def cause_in(words: str) -> LoggedCause | None:
    # Each attempt to save has another file, which would defeat the cache.
    return _cause_in(_TEMPORARY.sub("temp", words))


@lru_cache(maxsize=1024)
def _cause_in(words: str) -> LoggedCause | None:
    return next((row for pattern, row in _WORDS if pattern.search(words)), None)


def stated_in(line: LogLine | None) -> tuple[str, ...]:
    """Not yet safe to show. A warning that came just before may be the reason."""
    if line is None or line.topic == "name_not_resolved":
        return ()  # after a failed lookup, the error is a leftover one
    own, is_named = _message(line.words), line.message and line.message.cause
    states = _GIVES_A_REASON.search(own) or (is_named and not own.startswith(_HEADINGS))
    before = (_message(line.before.words),) if line.before else ()
    return (*before, own) if states else before


@lru_cache(maxsize=1024)
def _message(words: str) -> str:
    return _AFTERWORD.split(words, maxsplit=1)[0].strip(' *_"')

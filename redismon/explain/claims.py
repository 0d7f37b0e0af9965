"""What the text is said to show, with the lines that show it."""

import re
from collections.abc import Iterable

from msgspec import Struct

from redismon.facts.text import printable
from redismon.report.result import Evidence, Severity

LONGEST_QUOTE = 600
MOST_QUOTES = 8
# All that follows is dropped, since a password may hold spaces and quotes.
_SECRET_FOLLOWS = re.compile(
    r"with args beginning with:|(?<!\S)(?:-a|--pass|--askpass)(?= )|(?<!to )\bAUTH(?= )"
    r"|\b(?i:requirepass|masterauth|primaryauth|auth-pass|password(?==|:)|REDISCLI_AUTH)\b"
    r"|://(?=\S{0,500}@)"
)


class Quote(Struct, frozen=True, gc=False, order=True):
    file: str  # empty when there is only one
    number: int
    text: str

    def __str__(self) -> str:
        where = f"{self.file}:{self.number}" if self.file else self.number
        return printable(f"{where}: {without_secrets(self.text).strip()}", LONGEST_QUOTE)


class Claim(Struct, frozen=True):
    rule: str
    severity: Severity
    summary: str
    quotes: Iterable[Quote]
    advice: tuple[str, ...]
    evidence: Evidence = {}
    node: str | None = None
    replica: str | None = None
    started_at: float | None = None  # Unix time, where the text gives a whole date
    cause: "Claim | None" = None


def without_secrets(text: str) -> str:
    found = _SECRET_FOLLOWS.search(text)
    return f"{text[: found.end()]} [hidden]" if found else text


def quoted(quotes: Iterable[Quote]) -> list[str]:
    """In the order of the text; of many, the first and the last few."""
    lines = sorted(set(quotes))
    if len(lines) > MOST_QUOTES:
        lines = lines[: MOST_QUOTES // 2] + lines[-MOST_QUOTES // 2 :]
    return [str(line) for line in lines]


def sentence(text: str) -> str:
    """Capitalises a stand-in for a name; a real name keeps its spelling."""
    return text[0].upper() + text[1:] if text.startswith(("the ", "this ", "a ")) else text

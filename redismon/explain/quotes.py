"""The lines of the text that a finding quotes."""

from collections.abc import Iterable, Sequence

from msgspec import Struct

from redismon.explain.redaction import without_data, without_secrets
from redismon.facts.text import printable

LONGEST_QUOTE = 600
LONGEST_REASON = 300
MOST_QUOTES = 8


class Quote(Struct, frozen=True, gc=False, order=True):
    file: str  # empty when there is only one
    number: int
    text: str
    may_hold_data: bool = False  # it is no known message

    def __str__(self) -> str:
        where = f"{self.file}:{self.number}" if self.file else self.number
        text = (without_data if self.may_hold_data else without_secrets)(self.text)
        return printable(f"{where}: {text.strip()}", LONGEST_QUOTE)


def quoted(quotes: Iterable[Quote]) -> tuple[str, ...]:
    """In the order of the text; of many, the first and the last few."""
    lines = sorted(set(quotes))
    if len(lines) > MOST_QUOTES:
        lines = lines[: MOST_QUOTES // 2] + lines[-MOST_QUOTES // 2 :]
    return tuple(map(str, lines))


def in_its_words(stated: Sequence[str]) -> str:
    """A sentence to follow a summary."""
    parts = (printable(without_data(each).rstrip(". "), LONGEST_REASON) for each in stated)
    words = " and ".join(f'"{each}"' for each in parts)
    return f" The text says: {words}." if words else ""

"""In a running daemon, a secret that cannot be read keeps its last good value.

So it holds up neither the other secrets nor any other change. When a command or the daemon starts
there is no such value, and the fault is an error.
"""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

from redismon.errors import UserError, hide_passwords
from redismon.facts.text import printable

T = TypeVar("T")


@dataclass
class LastGood:
    """What one reading of the configuration leaves for the next."""

    is_first: bool = True
    values: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    sections: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    faults: dict[Hashable, str] = field(default_factory=dict)
    earlier_sections: dict[Hashable, Any] = field(default_factory=dict, repr=False)
    owner: str = "the configuration"  # of the secrets that are being read
    has_no_value: bool = False  # the error that is being raised is that of a secret

    def report(self, key: Hashable, error: Exception, outcome: str) -> None:
        self.faults.setdefault(key, hide_passwords(printable(f"{self.owner}: {error}; {outcome}")))


_reading: ContextVar[LastGood] = ContextVar("reading")


@contextmanager
def falling_back_on(before: LastGood | None) -> Iterator[LastGood]:
    """Gives the values and the faults of the secrets that are read inside the block."""
    reading = LastGood()
    if before is not None:
        reading = LastGood(False, dict(before.values), earlier_sections=before.sections)
    token = _reading.set(reading)
    try:
        yield reading
    finally:
        _reading.reset(token)


def has_last_good(key: Hashable) -> bool:
    reading = _reading.get(None)
    return reading is not None and not reading.is_first and key in reading.values


def is_reload() -> bool:
    return not _reading.get(LastGood()).is_first


def or_last_good(key: Hashable, read: Callable[[], T], *, is_reported: bool = True) -> T:
    """Without `is_reported`, something else reports the fault."""
    reading = _reading.get(None)
    if reading is None:
        return read()
    try:
        reading.values[key] = read()
    except (ValueError, UserError) as error:
        if not has_last_good(key):
            reading.has_no_value = True
            raise
        if is_reported:
            reading.report(key, error, "redismon continues to use its last good value")
    value: T = reading.values[key]
    return value


def section_or_last_good(owner: str, build: Callable[[], T], key: Hashable = None) -> T | None:
    """If it names a secret that has never been read, it stays as it was, or is left out."""
    reading = _reading.get(None)
    if reading is None:
        return build()
    key, outer = key or owner, reading.owner
    reading.owner, reading.has_no_value = owner, False
    try:
        reading.sections[key] = build()
    except UserError as error:
        if reading.is_first or not reading.has_no_value:
            raise
        before = reading.sections[key] = reading.earlier_sections.get(key)
        reading.report(key, error, "it keeps its former settings" if before else "it is left out")
    finally:
        reading.owner = outer
    section: T | None = reading.sections[key]
    return section

"""Arithmetic on figures that may be unknown. An unknown figure passes no test, and is never 0."""

from collections.abc import Iterable
from typing import TypeVar

Number = TypeVar("Number", int, float)


def at_least(value: float | None, limit: float) -> bool:
    return value is not None and value >= limit


def above(value: float | None, limit: float) -> bool:
    return value is not None and value > limit


def below(value: float | None, limit: float) -> bool:
    return value is not None and value < limit


def difference(larger: Number | None, smaller: Number | None) -> Number | None:
    """Never negative, since two samples are not from the same moment."""
    return None if larger is None or smaller is None else max(larger - smaller, 0)


def total(values: Iterable[Number | None]) -> Number | None:
    """Unknown if any part is."""
    parts = list(values)
    return None if None in parts else sum(known(*parts))


def known(*values: Number | None) -> list[Number]:
    return [value for value in values if value is not None]


def lowest_if_unknown(value: float | None) -> float:
    """A sort key."""
    return float("-inf") if value is None else value

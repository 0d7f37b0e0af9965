"""Durations, sizes, ratios and numbers in the syntax of the configuration.

Parsers raise ValueError. No message repeats the text, which may be a misplaced secret.
"""

import re
from decimal import Decimal

_NUMBER = r"(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})(?:e[+-]?[0-9]{1,2})?"
_QUANTITY = re.compile(rf"\s*({_NUMBER})\s*([a-z%]*)")
_SECONDS = {
    spelling: Decimal(seconds)
    for seconds, spellings in (
        ("0.001", "ms msec millisecond milliseconds"),
        ("1", "s sec secs second seconds"),
        ("60", "m min mins minute minutes"),
        ("3600", "h hr hrs hour hours"),
        ("86400", "d day days"),
    )
    for spelling in spellings.split()
}
_BYTES = {"": 1, "b": 1} | {
    letter + suffix: base**power
    for power, letter in enumerate("kmgt", 1)
    for suffix, base in (("", 1000), ("b", 1024), ("i", 1024), ("ib", 1024))
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
MAX_SECONDS = 3650 * 86400
_MAX_TERMS = 5  # 1d2h3m4s5ms


def parse_duration(text: str) -> float:
    """Seconds from `500ms`, `2 s` or `1m30s`. A bare number is seconds."""
    expected = "expected a duration such as 500ms, 5s, 2m or 1h"
    terms = _terms(text, expected)
    if len(terms) == 1 and not terms[0][1]:
        terms = [(terms[0][0], "s")]
    if any(unit not in _SECONDS for _, unit in terms):
        raise ValueError(expected)
    seconds = float(sum(number * _SECONDS[unit] for number, unit in terms))
    if seconds > MAX_SECONDS:
        raise ValueError("the duration must be at most 3650d")
    return seconds


def parse_size(text: str) -> int:
    """Bytes, as in redis.conf: 1k is 1000 and 1kb is 1024."""
    return int(_scaled(text, _BYTES, "expected a size such as 4096, 512kb or 64mb"))


def parse_ratio(text: str) -> float:
    expected = "expected a share from 0% to 100%, such as 30% or 0.3"
    ratio = _scaled(text, {"": 100, "%": 1}, expected) / 100
    if ratio > 1:
        raise ValueError(expected)
    return float(ratio)


def parse_number(text: str) -> float:
    return float(_scaled(text, {"": 1}, "expected a number"))


def parse_integer(text: str) -> int:
    number = _scaled(text, {"": 1}, "expected a whole number")
    if number != int(number):
        raise ValueError("expected a whole number")
    return int(number)


def parse_boolean(text: str) -> bool:
    value = _BOOLEANS.get(text.strip().lower())
    if value is None:
        raise ValueError("expected true or false")
    return value


def write_duration(seconds: float) -> str:
    for unit, size in (("d", 86400), ("h", 3600), ("m", 60)):
        if seconds and seconds % size == 0:
            return f"{seconds // size:.0f}{unit}"
    return f"{seconds * 1000:.12g}ms" if 0 < seconds < 1 else f"{seconds:.12g}s"


def write_size(count: int) -> str:
    units = (unit for unit in ("gb", "g", "mb", "m", "kb", "k") if count % _BYTES[unit] == 0)
    unit = next(units, "") if count else ""
    return f"{count // _BYTES[unit]}{unit}"


def write_ratio(ratio: float) -> str:
    return f"{ratio * 100:.12g}%"


def _scaled(text: str, units: dict[str, int], expected: str) -> Decimal:
    terms = _terms(text, expected)
    number, unit = terms[0]
    if len(terms) > 1 or unit not in units:
        raise ValueError(expected)
    return number * units[unit]


def _terms(text: str, expected: str) -> list[tuple[Decimal, str]]:
    text = re.sub(r"(?<=[0-9])_(?=[0-9])", "", text.strip().lower().removeprefix("+"))
    if text.startswith("-"):
        raise ValueError(f"{expected}; it cannot be below zero")
    if "," in text:
        raise ValueError(f"{expected}; do not use a comma, and write decimals with a point")
    terms: list[tuple[Decimal, str]] = []
    position = 0
    while len(terms) < _MAX_TERMS and (match := _QUANTITY.match(text, position)):
        terms.append((Decimal(match[1]), match[2]))
        position = match.end()
    if not terms or position < len(text):
        raise ValueError(expected)
    return terms

"""The query string of a list in the history. A bad value raises ValueError, with the reason."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress

from redismon.config.quantities import parse_duration
from redismon.config.times import parse_time
from redismon.facts.text import printable
from redismon.report.history import Query

DEFAULT_LIMIT = 100
LARGEST_LIMIT = 1000
PARAMETERS = ("limit", "since", "deployment", "cursor")


def read_query(given: Mapping[str, str], *others: str) -> Query:
    """`others` are parameters that the caller reads."""
    names = (*PARAMETERS, *others)
    if unknown := [name for name in given if name not in names]:
        name = printable(unknown[0], 40)
        raise ValueError(f"there is no parameter `{name}`; the parameters are {', '.join(names)}")
    limit = given.get("limit", str(DEFAULT_LIMIT))
    if not (re.fullmatch("[0-9]{1,4}", limit) and 1 <= int(limit) <= LARGEST_LIMIT):
        raise ValueError(f"limit: expected a number from 1 to {LARGEST_LIMIT}")
    return Query(
        int(limit),
        read_since(given["since"]) if "since" in given else None,
        printable(given["deployment"]) if "deployment" in given else None,
        _place(given["cursor"]) if "cursor" in given else None,
    )


def cursor_at(number: float, name: str = "") -> str:
    return f"{number!r}_{name}"


def _place(cursor: str) -> tuple[float, str]:
    number, separator, name = cursor.partition("_")
    with suppress(ValueError):
        if separator and math.isfinite(float(number)):
            return float(number), printable(name)
    raise ValueError("cursor: expected the next_cursor of the previous page")


def read_since(text: str) -> float:
    with suppress(ValueError):
        return time.time() - parse_duration(text)
    try:
        return parse_time(text)
    except ValueError as error:
        raise ValueError(f"since: {error}") from None

"""The query string of a list in the history. A bad value raises ValueError, with the reason."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from redismon.config.quantities import parse_duration
from redismon.facts.text import printable
from redismon.report.history import Query

DEFAULT_LIMIT = 100
LARGEST_LIMIT = 1000
_NAMES = ("limit", "since", "deployment", "cursor")


def read_query(given: Mapping[str, str]) -> Query:
    if unknown := [name for name in given if name not in _NAMES]:
        name = printable(unknown[0], 40)
        raise ValueError(f"there is no parameter `{name}`; the parameters are {', '.join(_NAMES)}")
    limit = given.get("limit", str(DEFAULT_LIMIT))
    if not (re.fullmatch("[0-9]{1,4}", limit) and 1 <= int(limit) <= LARGEST_LIMIT):
        raise ValueError(f"limit: expected a number from 1 to {LARGEST_LIMIT}")
    return Query(
        int(limit),
        _since(given["since"]) if "since" in given else None,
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


def _since(text: str) -> float:
    with suppress(ValueError):
        return time.time() - parse_duration(text)
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text)
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    raise ValueError("since: expected a duration such as 24h, or a time: 2026-01-31T03:00:00Z")

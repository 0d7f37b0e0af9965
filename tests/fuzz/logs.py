"""Logs of servers and Sentinels, with lines of different incidents, processes and times mixed."""

import re
from functools import cache

from redismon.explain.log_lines import headed_line
from tests.fuzz import pastes
from tests.fuzz.damage import damage_text

LONGEST = 16384
HEADERS = [
    *(f"{pid}:{role} 02 Jan 2024 03:04:05.000 # " for pid in (1, 9999999) for role in "MSCX"),
    *(f"1:S {day} 23:59:60.999 * " for day in ("29 Feb", "31 Feb 2024", "00 Xyz 0000", "1 Jan")),
    *(f"1:M {stamp} # " for stamp in ("0" * 13, "9" * 13, "9999-99-99T99:99:99+99:99")),
    *("[7] 31 Dec 00:00:00 * ", "1:2:S 01 Jan 9999 00:00:00.000 # ", "redis-0  | ", ""),
    'pid=1 role=primary timestamp="2024-01-02T03:04:05.000+00:00" level=warning message="',
    '{"pid":1,"role":"replica","timestamp":"1704164645000","level":"warning","message":"',
]
_HEADER = re.compile(r"^.*?\d [.*#-] ")

run = pastes.run


@cache
def _logs():
    """The log lines of each sample that has some."""
    texts = (seed.decode(errors="replace").splitlines() for seed in pastes.seeds())
    logs = ([line for line in lines if headed_line(line, "", 1)] for lines in texts)
    return [log for log in logs if log]


def mutate(data, random):
    lines = data.decode(errors="replace").splitlines() or [""]
    for _ in range(random.choice([1, 3, 10])):
        at, kind = random.randrange(len(lines)), random.random()
        if kind < 0.35:
            other = random.choice(_logs())
            start = random.randrange(len(other))
            lines[at:at] = other[start : start + random.choice([1, 3, 20])]
        elif kind < 0.55:
            lines[at] = random.choice(HEADERS) + _HEADER.sub("", lines[at])
        elif kind < 0.65:
            lines[at] = lines[at][: random.randrange(len(lines[at]) + 1)]
        elif kind < 0.7:
            lines[at:] = reversed(lines[at:])
        else:
            lines[at] = damage_text(lines[at], random)
    return "\n".join(lines).encode()


def seeds():
    yield from ("\n".join(log).encode() for log in _logs())

"""New values for a setting, by the type of its present one.

They are safe by their form, also for a setting of a future version: the only text is a loopback
address, which as a file's name is in the server's own directory, and the only port is one that
the episode holds.
"""

import re

from tests.chaos.gate.plan import DEAD_HOST

TEXT = DEAD_HOST
# These wire the server to the harness, or reach outside its directory and its process group.
OFF_LIMITS = re.compile(
    r"^(port|replicaof|slaveof|daemonize|supervised)$"
    r"|bind|unixsocket|syslog|rdma|mptcp|cpulist|oom-score|socket-mark"
)
# A setting that is not a size refuses those with a unit.
INSTEAD_OF_ZERO = ("1", "2", "3", "100", "1000", "1mb", "1500kb", "5mb", "64mb")
_NUMBER = re.compile(r"-?\d+")
_CHOICES = re.compile(r"one of the following: (.+)")


def candidates(dice, name, value, spare_port):
    """In random order. The server will refuse some of them."""
    words = value.split()
    if OFF_LIMITS.search(name):
        drawn = []
    elif "port" in name.split("-"):
        drawn = [str(spare_port)]
    elif value in ("yes", "no"):
        drawn = ["yes", "no"]
    elif _NUMBER.fullmatch(value):
        drawn = _numbers(int(value))
    elif len(words) > 1 and any(map(_NUMBER.fullmatch, words)):
        place = dice.choice([n for n, word in enumerate(words) if _NUMBER.fullmatch(word)])
        others = dice.sample(_numbers(int(words[place])), 2)
        drawn = ["", *(" ".join([*words[:place], each, *words[place + 1 :]]) for each in others)]
    else:
        drawn = ["", TEXT]
    drawn = [each for each in dict.fromkeys(drawn) if each != value]
    return dice.sample(drawn, len(drawn))


def choices(dice, refusal, value):
    """The other values of a setting with a fixed set of them, which the server's refusal lists."""
    listed = _CHOICES.search(refusal)
    others = [each for each in listed[1].split(", ") if each != value] if listed else []
    return dice.sample(others, len(others))


def _numbers(present):
    if present == 0:
        return list(INSTEAD_OF_ZERO)
    near = (present // 1000, present // 10, present // 2, present * 2, present * 10)
    return [str(number) for number in (0, 1, *near)]

"""Changes that keep the shape of a reply or a document, so that they get past its parser."""

import re
from random import Random

EDIT_SIZE = 4
MOST_EDITS = 64
NUMBERS = [0, 1, 2, -1, 60, 65535, 2**31, 10**11, 10**12, 10**15, 2**62, 2**63 - 1]
FLOATS = [0.0, -1.0, 5e-324, 1e-9, 0.5, 1e11, 1e18, 1.7e308, -1.7e308, float("inf"), float("nan")]
WORDS = [
    *map(str, NUMBERS + FLOATS),
    *("", " ", ":", ",", "-", "=", "?", "²", "\u0663", "İ", "9" * 400, "9" * 5000, "x" * 300),
    *("\0", "\x1b[2J", "\u202e", "\n", "\r\n", "<script>", "{0}%s", '"', "\\", "|", "[", "a..b"),
    *("master", "slave", "sentinel", "myself,master", "slave,fail", "master,fail?", "s_down"),
    *("up", "down", "err", "online", "wait_bgsave", "send_bulk", "always", "S", "M", "P"),
    *("10.0.0.1", "10.0.0.2", "10.0.0.3:6379", "127.0.0.1", "0.0.0.0", "::", "fe80::1%x", "6379"),
]
SHAPES = [None, True, 7, "", "OK", [], [[]], ["a"], [[1, None, []]]]
_COUNT = re.compile(r"(?<==)\d+(?![\d.])")
_VALUE = re.compile(r"(?<![^:=,@\s])[\w.?-]++(?![:=][^\d])|(?<=[:=])[\w.-]+")


def edits_of(data):
    """A source of choices for each few bytes, so that a changed byte changes one edit."""
    data = data[: EDIT_SIZE * MOST_EDITS]
    return [Random(data[at : at + EDIT_SIZE]) for at in range(0, len(data), EDIT_SIZE)]


def some_edits(count):
    return Random(count).randbytes(count * EDIT_SIZE)


def damage_text(text, random, words=WORDS):
    lines = text.splitlines(keepends=True) or [""]
    at, kind = random.randrange(len(lines)), random.random()
    if kind < 0.1:
        del lines[at : at + random.choice([1, 1, 5, 1000])]
    elif kind < 0.2:
        lines.insert(random.randrange(len(lines)), lines[at][:4000] * random.choice([1, 2, 30]))
    elif kind < 0.25:
        # Numbers that pass one by one, and whose sum is absurd.
        huge = _COUNT.sub(random.choice(["9" * 18, str(2**62)]), lines[at][:4000])
        lines[at] = huge * 30
    elif values := list(_VALUE.finditer(lines[at][:4000])):
        value = random.choice(values)
        word = random.choice(words)
        if value[0].isdigit() and random.random() < 0.6:
            word = str(random.choice(NUMBERS))
        lines[at] = lines[at][: value.start()] + word + lines[at][value.end() :]
    return "".join(lines)


def damage(value, random):
    """A copy with one change."""
    if random.random() < 0.03:
        return random.choice(SHAPES)
    if isinstance(value, str):
        return damage_text(value, random) if " " in value or "\n" in value else random.choice(WORDS)
    if isinstance(value, bool):
        return not value
    if isinstance(value, float):
        return random.choice([*FLOATS, value - 100, value + 100])
    if not value or not isinstance(value, list | dict):
        return random.choice(NUMBERS)
    copy, kind = value.copy(), random.random()
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if kind < 0.06:
        del copy[key]
    elif kind < 0.1 and isinstance(copy, list):
        copy.append(copy[key])
    else:
        copy[key] = damage(copy[key], random)
    return copy

"""What the clients went through, and which of it must page."""

from collections import Counter
from dataclasses import dataclass

SLOW = 1.0
HARM_LASTS = 20
# Trouble that comes back this soon is the same trouble.
LONGEST_GAP = 5
# Keys that are back sooner were never missed by most readers.
LOSS_LASTS = 5


@dataclass(frozen=True)
class Trouble:
    """A time in which one client was not served."""

    began: float
    ended: float
    what: str


@dataclass(frozen=True)
class Harm:
    began: float
    text: str


def spells(troubles):
    """One client's troubles, grouped where they follow each other closely."""
    groups = []
    for trouble in troubles:
        if groups and trouble.began - groups[-1][-1].ended <= LONGEST_GAP:
            groups[-1].append(trouble)
        else:
            groups.append([trouble])
    return groups


def lasting_harm(client, troubles):
    """The first 20 s or more, for over half of which this client was not served."""
    for spell in spells(troubles):
        for place, first in enumerate(spell):
            unserved = 0
            for last in spell[place:]:
                unserved += last.ended - last.began
                length = last.ended - first.began
                if length >= HARM_LASTS and unserved > length / 2:
                    return Harm(first.began, describe(client, spell[place:]))
    return None


def describe(client, troubles):
    seconds = Counter()
    for trouble in troubles:
        seconds[trouble.what] += trouble.ended - trouble.began
    [(what, _)], length = seconds.most_common(1), troubles[-1].ended - troubles[0].began
    return f"{client}, for {seconds.total():.0f} of {length:.0f} s: {what}"


def large_loss(counts, all_keys):
    """`counts` has (time, stored keys that are gone). Keys that expire or drain are not in it."""
    since = None
    for at, gone in counts:
        if gone <= all_keys / 2:
            since = None
        elif since is None:
            since = at
        elif at - since >= LOSS_LASTS:
            return Harm(since, f"{gone} of {all_keys} keys are gone")
    return None

"""ACL users, from their rules as ACL LIST gives them, and what each may do."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import groupby

from msgspec import Struct

DEFAULT_USER = "default"
OF_PASSWORD = " password"  # follows the name of a user whose password differs
UNKNOWN_RULES = ""  # only the user's name could be read
_SELECTOR = re.compile(r" \((.*?)\)(?= \(|$)")
_ONE_COMMAND = re.compile(r"[+-][^@)]+")
_KEY_PATTERN = re.compile(r"(?:%([RW]{1,2}))?~(.*)", re.DOTALL)


class Rights(Struct, frozen=True, gc=False):
    """One set of permissions. A user has one, and one more for each selector."""

    commands: tuple[str, ...] = ()  # "+@read", "-keys"; the last that matches decides
    keys: tuple[tuple[str, str], ...] = ()  # "R" or "W", and a pattern
    channels: tuple[str, ...] = ()
    databases: frozenset[str] | None = None  # None for all; only Valkey limits them

    def allows(self, command: str, categories: str) -> bool:
        return _allows(self.commands, command, categories)


@lru_cache(maxsize=4096)
def _allows(rules: tuple[str, ...], command: str, categories: str) -> bool:
    names = {"@all", command, command.partition("|")[0], *categories.split()}
    deciding = (rule for rule in reversed(rules) if rule[1:] in names)
    return next(deciding, "-").startswith("+")


class User(Struct, frozen=True, gc=False):
    is_on: bool
    needs_no_password: bool
    # Each is "RUN:DIGEST". Digests of different runs of redismon cannot be compared.
    passwords: frozenset[str]
    rights: tuple[Rights, ...]
    text: str  # its rules, without the passwords

    def may_run(self, command: str, categories: str) -> bool:
        return any(each.allows(command, categories) for each in self.rights)

    def passwords_unknown_to(self, other: "User") -> frozenset[str]:
        runs = {each.partition(":")[0] for each in self.passwords | other.passwords}
        return self.passwords - other.passwords if len(runs) == 1 else frozenset()


@lru_cache(maxsize=1024)
def user_of(rules: str) -> User:
    own = _SELECTOR.sub("", rules).split()
    return User(
        "on" in own,
        "nopass" in own,
        frozenset(word[1:] for word in own if word.startswith("#")),
        tuple(map(_rights, (own, *map(str.split, _SELECTOR.findall(rules))))),
        " ".join(_in_one_order(word for word in rules.split() if not word.startswith("#"))),
    )


def _in_one_order(words: Iterable[str]) -> Iterator[str]:
    """Before Redis 7.2, each server lists the rules for single commands in an order of its own."""
    for are_for_commands, run in groupby(words, lambda word: bool(_ONE_COMMAND.fullmatch(word))):
        rules = list(run)
        if are_for_commands:
            rules.sort(key=lambda rule: rule[1:])
        yield from rules


def _rights(words: list[str]) -> Rights:
    patterns = filter(None, map(_KEY_PATTERN.fullmatch, words))
    databases = [word.removeprefix("db=") for word in words if word.startswith("db=")]
    is_limited = bool(databases) or "resetdbs" in words
    return Rights(
        tuple(word for word in words if word.startswith(("+", "-"))),
        tuple((mode, each[2]) for each in patterns for mode in each[1] or "RW"),
        tuple(word[1:] for word in words if word.startswith("&")),
        frozenset(",".join(databases).split(",")) - {""} if is_limited else None,
    )


def covers(wider: str, pattern: str) -> bool:
    """Whether the first pattern is sure to match all that the second does."""
    start = wider.removesuffix("*")
    is_a_prefix = start != wider and not any(sign in start for sign in "*?[\\")
    return wider == pattern or (is_a_prefix and pattern.startswith(start))


def compare_users(ours: str, theirs: str) -> Iterator[tuple[str, str, str]]:
    """What differs, and how each side is shown."""
    a, b = user_of(ours), user_of(theirs)
    if a.text != b.text:
        yield "", a.text, b.text
    has_both = a.passwords and b.passwords
    if has_both and (a.passwords_unknown_to(b) or b.passwords_unknown_to(a)):
        yield OF_PASSWORD, "one password", "another"
    elif bool(a.passwords) != bool(b.passwords) and a.text == b.text:
        yield OF_PASSWORD, "set" if a.passwords else "none", "set" if b.passwords else "none"

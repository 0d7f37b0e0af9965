"""What a server is, and how two servers differ. Nothing here knows what a setting means."""

from collections.abc import Iterator, Mapping
from enum import StrEnum
from functools import cached_property
from weakref import WeakKeyDictionary

from msgspec import Struct

from redismon.facts.acl import UNKNOWN_RULES, compare_users
from redismon.facts.text import printable

ABSENT = "absent"
LONGEST_VALUE = 200

Entries = Mapping[str, str]


class Section(StrEnum):
    """Its value begins the name of a difference."""

    SETTINGS = ""
    USERS = "user "
    MODULES = "module "
    COMMANDS = "command "
    GROUPS = "sentinel "


class Difference(Struct, frozen=True, gc=False):
    section: Section
    key: str
    ours: str
    theirs: str

    @property
    def name(self) -> str:
        return self.section + self.key


class Profile(Struct, frozen=True, eq=False, dict=True, weakref=True):
    """None means that the server has not shown it."""

    run_id: str | None = None  # of the process that was last asked
    settings: Entries = {}  # under their newest names, and with the engine's `version`
    users: Entries | None = None  # the rules of each
    modules: Entries | None = None  # the version of each
    commands: Entries | None = None  # of those asked about, the ACL categories, or ABSENT
    groups: Entries = {}  # a Sentinel's settings, as "GROUP NAME"

    def differences(self, other: "Profile") -> tuple[Difference, ...]:
        """From a peer, or from its later self."""
        if (found := self._compared.get(other)) is None:
            found = self._compared[other] = tuple(_differences(self, other))
        return found

    @cached_property
    def _compared(self) -> "WeakKeyDictionary[Profile, tuple[Difference, ...]]":
        """Every evaluation asks again, and a profile seldom changes."""
        return WeakKeyDictionary()

    def lacks_command(self, name: str) -> bool:
        return self.commands is not None and self.commands.get(name) == ABSENT


NO_PROFILE = Profile()


def _differences(a: Profile, b: Profile) -> Iterator[Difference]:
    # A setting that only one of them shows comes with its version, or could not be read.
    yield from _in_both(Section.SETTINGS, a.settings, b.settings)
    yield from _in_both(Section.GROUPS, a.groups, b.groups)
    yield from _in_both(Section.COMMANDS, _presence(a.commands), _presence(b.commands))
    if a.modules is not None and b.modules is not None:
        names = dict.fromkeys((*a.modules, *b.modules), ABSENT)
        yield from _in_both(Section.MODULES, {**names, **a.modules}, {**names, **b.modules})
    if a.users is not None and b.users is not None and a.users != b.users:
        for name in dict.fromkeys((*a.users, *b.users)):
            for part, ours, theirs in _of_a_user(a.users.get(name), b.users.get(name)):
                yield _shown(Section.USERS, name + part, ours, theirs)


def _in_both(section: Section, ours: Entries, theirs: Entries) -> Iterator[Difference]:
    for key, value in ours.items():
        if theirs.get(key, value) != value:
            yield _shown(section, key, value, theirs[key])


def _presence(commands: Entries | None) -> Entries:
    return {name: ABSENT if v == ABSENT else "present" for name, v in (commands or {}).items()}


def _of_a_user(ours: str | None, theirs: str | None) -> Iterator[tuple[str, str, str]]:
    if ours is None or theirs is None:
        yield "", ABSENT if ours is None else "present", ABSENT if theirs is None else "present"
    elif ours != theirs and UNKNOWN_RULES not in (ours, theirs):
        yield from compare_users(ours, theirs)


def _shown(section: Section, *texts: str) -> Difference:
    return Difference(section, *(printable(text, LONGEST_VALUE) for text in texts))

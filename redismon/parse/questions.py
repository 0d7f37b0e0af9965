"""The commands that are seldom sent, and all that is kept of their replies.

A reply is reduced to names and texts as soon as it is read. So no secret gets any further, and a
recording can keep the answer as it is.
"""

import hmac
import re
import secrets
import sys
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any

from msgspec import Struct

from redismon.facts import commands
from redismon.facts.acl import UNKNOWN_RULES
from redismon.facts.observations import Scrape
from redismon.facts.profile import ABSENT
from redismon.parse.acl_log import reduce_log
from redismon.parse.setting_names import may_be_secret
from redismon.parse.slow_log import slow_calls

Answer = dict[str, str]

LONGEST_SETTING = 4096
CATEGORIES_AT, SUBCOMMANDS_AT = 6, 9  # in a reply to COMMAND INFO
# The key exists only in this process, so nobody can try passwords against a digest.
_KEY, _RUN = secrets.token_bytes(32), secrets.token_hex(4)
_HASH = re.compile(r"(?<= #)\S+")
_MIGRATIONS = re.compile(r"cluster_slot_migration_active_tasks:(\d{1,9})", re.ASCII)
# These follow from the other rules, and only some versions show them.
_IMPLIED_RULES = re.compile(r" (?:(?:skip-)?sanitize-payload|resetchannels|alldbs)(?= |$)")


class Question(Struct, frozen=True):
    begins: str  # its command, or the start of it
    permission: str
    reduce: Callable[[str, list[Any]], Iterator[tuple[str, str]]]
    has_lines: bool = False  # its reply is one text, and not a list


def _settings(command: str, reply: list[Any]) -> Iterator[tuple[str, str]]:
    for name, value in zip(reply[::2], reply[1::2], strict=False):
        if isinstance(name, str) and isinstance(value, str) and not may_be_secret(name):
            yield name, value[:LONGEST_SETTING]


def _user_rules(command: str, reply: list[Any]) -> Iterator[tuple[str, str]]:
    for line in reply:
        if isinstance(line, str) and line.startswith("user "):
            name, _, rules = line.removeprefix("user ").partition(" ")
            yield name, _HASH.sub(_digest, _IMPLIED_RULES.sub("", rules))


def _digest(password_hash: re.Match[str]) -> str:
    return f"{_RUN}:{hmac.digest(_KEY, password_hash[0].encode(), 'sha256')[:8].hex()}"


def _user_names(command: str, reply: list[Any]) -> Iterator[tuple[str, str]]:
    return ((name, UNKNOWN_RULES) for name in reply if isinstance(name, str))


def _commands(command: str, reply: list[Any]) -> Iterator[tuple[str, str]]:
    """A command that is renamed is absent too. Its new name is never shown."""
    names = command.removeprefix(commands.COMMAND_INFO).split()
    for name, entry in zip(names, reply, strict=False):
        yield name, " ".join(_words_at(CATEGORIES_AT, entry)) if entry else ABSENT
        for sub in _list_at(SUBCOMMANDS_AT, entry):
            if isinstance(sub, list) and sub and isinstance(sub[0], str):
                yield sub[0], " ".join(_words_at(CATEGORIES_AT, sub))


def _list_at(place: int, entry: object) -> list[Any]:
    found = entry[place] if isinstance(entry, list) and len(entry) > place else None
    return found if isinstance(found, list) else []


def _words_at(place: int, entry: object) -> Iterator[str]:
    return (word for word in _list_at(place, entry) if isinstance(word, str))


def _listeners(command: str, reply: list[Any]) -> Iterator[tuple[str, str]]:
    return (("count", str(count)) for count in reply[1:2] if isinstance(count, int))


def _slot_migrations(command: str, reply: list[Any]) -> Iterator[tuple[str, str]]:
    texts = (text for text in reply if isinstance(text, str))
    return (("migrations", count) for text in texts for count in _MIGRATIONS.findall(text))


def _denials(command: str, reply: list[Any]) -> Iterator[tuple[str, str]]:
    """The poller reduces this one itself, since it is told which user names may be kept."""
    return iter(reduce_log(reply).items())


QUESTIONS = (
    Question(commands.CONFIG_GET, "+config|get", _settings),
    Question(commands.ACL_LIST, "+acl|list", _user_rules),
    Question(commands.ACL_USERS, "+acl|users", _user_names),
    Question(commands.ACL_LOG, "+acl|log", _denials),
    Question(commands.COMMAND_INFO, "+command|info", _commands),
    Question(commands.HELLO_LISTENERS, "+pubsub|numsub", _listeners),
    Question(commands.SLOW_LOG, "+slowlog|get", slow_calls),
    Question(commands.CLUSTER_INFO, "+cluster|info", _slot_migrations, has_lines=True),
)


@lru_cache(maxsize=256)
def question_of(command: str) -> Question | None:
    return next((each for each in QUESTIONS if command.startswith(each.begins)), None)


def reduced(command: str, reply: Any) -> Any:
    """The reply itself, if it is to another command. Reducing it twice changes nothing."""
    if command in commands.EVERY_POLL or (question := question_of(command)) is None:
        return reply
    if isinstance(reply, dict):
        return {name: text for name, text in reply.items() if isinstance(text, str)}
    if question.has_lines and isinstance(reply, str):
        reply = reply.splitlines()
    pairs = question.reduce(command, reply) if isinstance(reply, list) else ()
    return {sys.intern(name): sys.intern(text) for name, text in pairs}


def answers_in(scrape: Scrape) -> dict[str, Answer]:
    """By how each question begins."""
    answers: dict[str, Answer] = {}
    for command, reply in scrape.replies.items():
        if question := question_of(command):
            answers.setdefault(question.begins, {}).update(reduced(command, reply))
    return answers

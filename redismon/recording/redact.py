"""What a recording keeps of a reply: no password, key name or command argument."""

import re
from typing import Any

from redismon.facts import commands
from redismon.facts.info import Info
from redismon.facts.streaks import Tally
from redismon.parse.clients import MOST_CLIENTS
from redismon.parse.info import MODULE
from redismon.parse.questions import question_of, reduced
from redismon.parse.sentinel import GROUP_SETTINGS

# The others can hold users' text: error names from scripts, modules' index names, hot keys.
_SECTIONS = frozenset(
    {"Server", "Clients", "Memory", "Persistence", "Threads", "Stats", "Replication", "CPU"}
    | {"Cluster", "Keyspace", "Sentinel", "Commandstats"}
)
_KNOWN_ERRORS = "|".join(tally for tally in Tally if tally.isupper())
_PRIVATE_LINE = re.compile(
    rf"\r\n(?:executable:|listener\d|errorstat_(?!(?:{_KNOWN_ERRORS}):count=\d+\r))[^\r]*"
)
_CONFIG_PATH = re.compile(r"(?<=\r\nconfig_file:)[^\r]+")
_NEEDED_LINE = re.compile(
    rf"(?:{'|'.join(Info.__struct_fields__)}):(?:count=)?[\w.:%-]*|(?:db|slave)\d+:[\w=,.:%-]*",
    re.ASCII,
)
_KNOWN_NAME = re.compile(r"name=(?:redismon|sentinel-[0-9a-f]{8}-(?:cmd|pubsub))")
_CLIENT_FIELDS = (
    *("id=", "addr=", "laddr=", "age=", "idle=", "flags=", "sub=", "psub=", "ssub=", "qbuf="),
    *("obl=", "oll=", "omem=", "tot-mem=", "cmd=", "lib-name=", "user=", "db="),
)
_SENTINEL_FIELDS = (
    *("name", "ip", "port", "runid", "flags", "role-reported", "last-ok-ping-reply"),
    *("master-link-status", "slave-priority", "slave-repl-offset", "config-epoch"),
    *("master-link-down-time", "voted-leader-epoch", *GROUP_SETTINGS),
)
_KEPT_WHOLE = (commands.CLUSTER_NODES, commands.LATENCY, commands.SET_NAME)
# The longer of two that begin alike comes first.
_ERROR_OPENINGS = (
    *("ERR max number of clients", "ERR operation not permitted", "ERR unknown command"),
    *("ERR unknown subcommand", "ERR No such", "ERR", "NOAUTH", "NOPERM", "DENIED", "LOADING"),
    *("BUSY", "MASTERDOWN", "TRYAGAIN", "CLUSTERDOWN", "MISCONF"),
)


def redact_error(error: str) -> str:
    """Only its kind, since the rest can echo a command's arguments."""
    for kill in ("SCRIPT KILL", "FUNCTION KILL"):
        if error.startswith("BUSY") and kill in error:
            return f"BUSY {kill}"
    return next((opening for opening in _ERROR_OPENINGS if error.startswith(opening)), "ERR")


def redact_reply(command: str, reply: Any) -> Any:
    """None for a reply that is not known to be harmless."""
    if command in (commands.INFO, commands.COMMANDSTATS):
        return _info(reply) if isinstance(reply, str) else None
    if command.startswith(commands.ALL_CLIENTS):
        return _clients(reply) if isinstance(reply, str) else None
    if question_of(command):
        return reduced(command, reply)
    if command.startswith("SENTINEL ") and isinstance(reply, list):
        return [_sentinel_row(row) for row in reply if isinstance(row, list)]
    return reply if command in _KEPT_WHOLE else None


def _info(text: str) -> str:
    public = _CONFIG_PATH.sub("hidden", _PRIVATE_LINE.sub("", "\r\n" + text))
    first, *sections = public.split("\r\n# ")
    kept, trusted = [first], True
    for section in sections:
        title, _, body = section.partition("\r\n")
        # From there on, a script's error name may pose as a section.
        trusted = trusted and title != "Errorstats"
        if trusted and title in _SECTIONS:
            kept.append(section)
            continue
        lines = [line for line in body.split("\r\n") if _NEEDED_LINE.fullmatch(line)]
        if trusted and title == "Modules":
            kept.append("\r\n".join([title, *(found[0] for found in MODULE.finditer(body)), ""]))
            continue
        if lines or title in _SECTIONS:
            is_known = title in _SECTIONS or title == "Errorstats"
            kept.append("\r\n".join([title if is_known else "Other", *lines, ""]))
    return "\r\n# ".join(kept)[2:]


def _clients(text: str) -> str:
    lines = []
    for line in text.split("\n", MOST_CLIENTS)[:MOST_CLIENTS]:
        words = line[:4096].split()
        # A finding names only a client whose buffer holds something.
        named = "omem=0" not in words or any(map(_KNOWN_NAME.fullmatch, words))
        fields = (*_CLIENT_FIELDS, "name=") if named else _CLIENT_FIELDS
        lines.append(" ".join(word for word in words if word.startswith(fields)))
    return "\n".join(lines)


def _sentinel_row(row: list[Any]) -> list[Any]:
    pairs = zip(row[::2], row[1::2], strict=False)
    return [item for pair in pairs if pair[0] in _SENTINEL_FIELDS for item in pair]

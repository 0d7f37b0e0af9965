"""Notices that a server's settings have changed. It sees only settings that hold no secret."""

import sys
from collections.abc import Mapping
from operator import attrgetter

from redismon.facts.events import Event, EventKind
from redismon.facts.sample import Sample
from redismon.facts.text import printable
from redismon.parse.settings import SETTING_NAMES

LONGEST_VALUE = 200
_BUFFER_LIMIT = "client-output-buffer-limit"
_IN_INFO = {
    "maxmemory": "maxmemory",
    "maxmemory-policy": "maxmemory_policy",
    "appendonly": "aof_enabled",
    "repl-backlog-size": "repl_backlog_size",
    "replica-priority": "slave_priority",
    "replica-read-only": "slave_read_only",
}
_read_info = attrgetter(*_IN_INFO.values())


def setting_texts(replies: Mapping[str, str]) -> dict[str, str]:
    """The answers to CONFIG GET under today's names, with each class of buffer limit apart."""
    texts = {name: replies[name] for name in SETTING_NAMES if name in replies}
    words = texts.pop(_BUFFER_LIMIT, "").split()
    for kind in ("normal", "slave", "replica", "pubsub"):
        if kind in words:
            texts[f"{_BUFFER_LIMIT} {kind}"] = " ".join(words[words.index(kind) + 1 :][:3])
    # A fleet's servers have much the same settings, so they can share the strings.
    return {
        sys.intern(name.replace("slave", "replica")): sys.intern(printable(text, LONGEST_VALUE))
        for name, text in texts.items()
    }


def changes_between(
    old: Mapping[str, str], new: Mapping[str, str], address: str, time: float
) -> list[Event]:
    return [
        Event(EventKind.SETTING_CHANGED, time, address, setting=name, old=old[name], new=text)
        for name, text in new.items()
        if old.get(name, text) != text
    ]


def changes_in_info(before: Sample, after: Sample, address: str) -> list[Event]:
    if _read_info(before.info) == _read_info(after.info):
        return []
    return changes_between(_info_texts(before), _info_texts(after), address, after.time)


def _info_texts(sample: Sample) -> dict[str, str]:
    values = dict(zip(_IN_INFO, _read_info(sample.info), strict=True))
    if sample.info.loading or (sample.role == "replica" and not sample.link_up):
        del values["appendonly"]  # a server turns it off by itself while it loads
    return {name: _as_in_config(value) for name, value in values.items() if value is not None}


def _as_in_config(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return printable(str(value), LONGEST_VALUE)

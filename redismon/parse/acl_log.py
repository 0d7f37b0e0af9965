"""ACL LOG, without its keys and channels, and without user names that no server knows."""

import re
from collections import Counter
from collections.abc import Container, Mapping
from typing import Any

from redismon.facts.address import is_host, split_address
from redismon.facts.clients import LOGIN, REASONS, Denial, is_housekeeping

RECENT = 15.0
MOST_KEPT = 16
_ADDRESS = re.compile(r"(?:^| )addr=(\S+)")
_COMMAND = re.compile(r"[\w.|-]{1,64}", re.ASCII)


def reduce_log(reply: Any, known_users: Container[str] = ()) -> dict[str, str]:
    """How often each recent denial has happened."""
    counts: Counter[str] = Counter()
    for row in reply if isinstance(reply, list) else ():
        words = row if isinstance(row, list) else []
        entry = {k: v for k, v in zip(words[::2], words[1::2], strict=False) if isinstance(k, str)}
        if _is_recent(entry) and (denial := _denial(entry, known_users)):
            count = entry.get("count")
            name = f"{denial.reason} {denial.command} {denial.host} {denial.user}"
            counts[name] += count if isinstance(count, int) else 1
    return {name: str(count) for name, count in counts.most_common(MOST_KEPT)}


def _is_recent(entry: Mapping[str, Any]) -> bool:
    try:
        return float(entry["age-seconds"]) <= RECENT
    except (KeyError, TypeError, ValueError):
        return False


def _denial(entry: Mapping[str, Any], known_users: Container[str]) -> Denial | None:
    reason, target, user, client = (
        value if isinstance(value := entry.get(name), str) else ""
        for name in ("reason", "object", "username", "client-info")
    )
    command = target if reason == "command" and _COMMAND.fullmatch(target) else ""
    if reason not in REASONS or is_housekeeping(command):
        return None
    address = _ADDRESS.search(client)
    host = split_address(address[1])[0] if address else ""
    # A client that has logged in has a real user. Any other name may be a mistyped password.
    is_real = reason != LOGIN or user in known_users
    return Denial(reason, command, host if is_host(host) else "", user if is_real else "")

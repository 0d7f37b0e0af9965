"""Signs that somebody from the internet has made a server a replica.

An operator's REPLICAOF looks the same, so nothing is said until the sync has failed.
"""

import re
from collections.abc import Callable

from redismon.explain.fault_log import FaultLog
from redismon.explain.log_lines import LogLine
from redismon.explain.messages.kinds import LogMessageKind
from redismon.facts.address import ip_of, split_address
from redismon.facts.logged import LinkFault

_CLIENT = re.compile(r"(?<!l)addr=(\S{1,300})")
_USUAL_PORTS = range(6000, 8000)
# An attacker's master is there only for a moment, and asks for no password.
_GONE: tuple[LinkFault, ...] = ("no_listener", "no_answer", "unreachable", "hangup", "network")


class PublicMaster:
    def __init__(self, faults: FaultLog) -> None:
        self._faults = faults
        self._master: str | None = None  # only if it is public
        self._chosen: LogLine | None = None  # the line that names it
        self._is_unusual = False
        self.handlers: dict[LogMessageKind, Callable[[LogLine], None]] = {
            LogMessageKind.REPOINTED: self._named,
            LogMessageKind.CONNECTING: self._named,
            LogMessageKind.LINK_ERROR: self._failed,
            LogMessageKind.RECEIVE_FAILED: self._failed,
            LogMessageKind.RECEIVED: self._synced,
            LogMessageKind.RESUMED: self._synced,
        }

    def _named(self, line: LogLine) -> None:
        master, text = line.about, line.quote.text
        if master is None or master == self._master:
            return
        self._master, self._chosen = master if _is_public(master) else None, line
        client = _CLIENT.search(text)
        is_odd = split_address(master)[1] not in _USUAL_PORTS
        is_remote = client is not None and _is_public(client[1])
        self._is_unusual = (is_odd or is_remote) and "name=sentinel-" not in text

    def _failed(self, line: LogLine) -> None:
        if self._master is None:
            return
        if "Wrong signature" in line.quote.text:
            self._faults.begin("false_master", self._master, line).add(line, self._chosen)
        elif self._is_unusual and line.fault in _GONE:
            self._faults.begin("public_master", self._master, self._chosen or line)

    def _synced(self, line: LogLine) -> None:
        self._faults.end("public_master", self._master, line)
        self._faults.end("false_master", self._master, line)


def _is_public(address: str) -> bool:
    ip = ip_of(split_address(address)[0])
    return ip is not None and ip.is_global

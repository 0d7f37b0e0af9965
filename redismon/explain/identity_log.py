"""What one server's log says of its own id, and of the ids and addresses of others."""

import re
from collections.abc import Callable

from redismon.explain.addresses import is_masked, why_unusable
from redismon.explain.diagnoses.identity import PORT_ZERO
from redismon.explain.fault_log import MOST_FAULTS, FaultLog
from redismon.explain.faults.row import FaultKind
from redismon.explain.identities import two_places
from redismon.explain.log_lines import LogLine
from redismon.explain.messages.kinds import LogMessageKind
from redismon.explain.runs import elapsed
from redismon.facts.unknown import above, below

RETURNS_WITHIN = 300.0
FASTEST_MOVE = 2.5  # seconds; a node that moves is silent for longer than one hello takes
_OWN_ID = re.compile(r"(Sentinel ID is|I'm) ([\da-f]{40})")
_MOVE = re.compile(r"node (\w{1,40}).{0,200} now ([^\s\"]{0,300}:\d{1,5})")


class IdentityLog:
    def __init__(self, faults: FaultLog) -> None:
        self._faults = faults
        self.own: tuple[FaultKind, str, LogLine] | None = None
        self._sightings: dict[str, list[tuple[str, LogLine]]] = {}  # the last two, by id
        self.handlers: dict[LogMessageKind, Callable[[LogLine], None]] = {
            LogMessageKind.MENDED: self._identified,
            LogMessageKind.IDENTIFIED: self._identified,
            LogMessageKind.MOVED: self._moved,
            LogMessageKind.ASKED: self._asked,
        }

    def _identified(self, line: LogLine) -> None:
        if found := _OWN_ID.search(line.words):
            self.own = "member_id" if found[1] == "I'm" else "sentinel_id", found[2], line

    def _moved(self, line: LogLine) -> None:
        if found := _MOVE.search(line.words):
            self.announced("member_address", found[2], None, line)
            self.seen("member_id", found[1], found[2], line)

    def _asked(self, line: LogLine) -> None:
        # A backup tool announces no port.
        if line.about and why_unusable(line.about, None) is not PORT_ZERO:
            self.announced("listed_address", line.about, None, line)

    def announced(self, kind: FaultKind, address: str, peer: str | None, line: LogLine) -> None:
        if cause := why_unusable(address, peer):
            self._faults.begin(kind, address, line).cause = cause

    def seen(self, kind: FaultKind, node_id: str, address: str, line: LogLine) -> None:
        """One change of address is a move. A quick return is a second node with that id."""
        if len(self._sightings) > MOST_FAULTS:
            self._sightings.clear()
        earlier = self._sightings.get(node_id, [])
        is_a_place = address and not is_masked(address) and not why_unusable(address, None)
        if not is_a_place or (earlier and earlier[-1][0] == address):
            return
        self._sightings[node_id] = [*earlier[-1:], (address, line)]
        if earlier:
            (first, left), (other, before) = earlier[0], earlier[-1]
            has_returned = first == address and not above(elapsed(left, line), RETURNS_WITHIN)
            is_sudden = kind == "sentinel_id" and below(elapsed(before, line), FASTEST_MOVE)
            if has_returned or is_sudden:
                self._faults.begin(kind, two_places(node_id, address, other), before).add(line)

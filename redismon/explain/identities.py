"""The ids and addresses that replies give for nodes, compared across the text."""

import re
from collections import defaultdict
from collections.abc import Iterator

from redismon.explain.addresses import is_masked, is_plain_ip, why_unusable
from redismon.explain.diagnoses.identity import NO_HOST, UNKNOWN_OWNER
from redismon.explain.faults.row import FaultKind
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.printouts import Printout
from redismon.explain.provenance import Lines, Speaker
from redismon.explain.quotes import Quote

MOST_IDS = 20_000
MOST_REDIRECTS = 20
SAME_TIME = 20.0  # seconds between two views of a cluster; a node takes longer to move
_PONG = re.compile(r" (\d{13}) \d{1,20} connected")
_ID = re.compile(r"(?<![^\s\"_*])[\da-f]{40}(?![^\s\"_*])")
_QUESTION = re.compile(r"(?i)\b(sentinel|cluster) myid\b")
_REDIRECT = re.compile(
    r"(?:\bMOVED \d{1,5}|Redirected to slot \[\d{1,5}\] located at) (\S{0,300}:\d{1,5})\b"
)


def two_places(node_id: str, first: str, second: str) -> str:
    return f"{node_id[:8]} at {' and '.join(sorted((first, second)))}"


class Identities:
    def __init__(self) -> None:
        self.lines = 0
        self._places: dict[tuple[FaultKind, str], dict[str, Quote]] = defaultdict(dict)
        self._asked: FaultKind | None = None
        self._redirects: dict[str, LoggedFault] = {}

    def see(self, kind: FaultKind, node_id: str, place: str | None, quote: Quote) -> None:
        if place and not is_masked(place) and _ID.match(node_id) and len(self._places) < MOST_IDS:
            self._places[kind, node_id].setdefault(place, quote)

    def read(self, line: str, file: str, number: int, speaker: Speaker) -> bool:
        """The answers to MYID, and the addresses to which a cluster sends its clients."""
        if question := "myid" in line.lower() and _QUESTION.search(line):
            self._asked = "member_id" if question[1].lower() == "cluster" else "sentinel_id"
        elif self._asked and line.strip():
            if found := _ID.search(line):
                # The same node can be asked on the loopback and at its own address.
                place = speaker.address if is_plain_ip(speaker.address) else speaker.label
                self.see(self._asked, found[0], place, Quote(file, number, found[0]))
                self.lines += 1
            self._asked = None
        found = _REDIRECT.search(line) if "MOVED" in line or "Redirected" in line else None
        cause = found and why_unusable(found[1], speaker.address)
        cause = UNKNOWN_OWNER if found and found[1] == ":0" else cause
        # With cluster-preferred-endpoint-type unknown-endpoint, no host means the same host.
        if not found or not cause or cause is NO_HOST:
            return False
        self.lines += 1
        if len(self._redirects) < MOST_REDIRECTS:
            lines = Lines([Quote(file, number, found[0])])
            self._redirects[found[1]] = LoggedFault("member_address", found[1], cause, lines)
        return True

    def take(self, printouts: list[Printout]) -> None:
        """The latest of each node. Only addresses that work are compared: a node may have moved."""
        views = {
            printout.address or printout.title or id(printout): printout
            for printout in printouts
            if printout.members
        }
        for printout in printouts:
            if "run_id" in printout.fields and is_plain_ip(printout.address):
                self.see(
                    "run_id", printout.fields["run_id"], printout.address, printout.quotes["run_id"]
                )
        latest = max(map(_moment, views.values()), default=0.0)
        for view in views.values():
            is_current = not 0 < _moment(view) < latest - SAME_TIME
            for key, member in view.members.items():
                works = key not in view.unlinked and member.flags.isdisjoint(("fail", "fail?"))
                is_its_own = "myself" in member.flags and (view.address or view.title)
                if works and (is_current or is_its_own) and is_plain_ip(member.address):
                    self.see("member_id", key, member.address, view.quotes[key])

    def faults(self) -> Iterator[LoggedFault]:
        yield from self._redirects.values()
        for (kind, node_id), places in self._places.items():
            # A name and an IP address can be one place.
            for is_ip in (True, False):
                if len(alike := [each for each in places if is_plain_ip(each) == is_ip]) > 1:
                    lines = Lines([places[each] for each in alike])
                    yield LoggedFault(kind, two_places(node_id, *alike[:2]), lines=lines)


def _moment(view: Printout) -> float:
    """When the reply was given, by the last time that a member answered. 0 if unknown."""
    pongs = (_PONG.search(view.quotes[key].text) for key in view.members)
    return max((int(pong[1]) / 1000 for pong in pongs if pong), default=0.0)

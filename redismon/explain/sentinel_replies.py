"""The records of SENTINEL MASTERS, REPLICAS and SENTINELS, as redis-cli prints them."""

import re
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from redismon.explain.addresses import is_plain_ip, why_unusable
from redismon.explain.diagnoses.peers import DEMOTED, ERROR_REPLY, NO_INFO, NO_REPLICA
from redismon.explain.diagnoses.row import LoggedCause
from redismon.explain.faults.row import FaultKind
from redismon.explain.identities import Identities
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.provenance import Lines, Speaker
from redismon.explain.quotes import Quote
from redismon.facts.address import is_host, join_address
from redismon.facts.numbers import amount, port_number
from redismon.facts.unknown import above, below

MOST_RECORDS = 1000
FRESH_HELLO = 10_000  # milliseconds; one is sent every 2 s
NO_AGE = 10**12  # milliseconds; older versions give the Unix time for what never happened
_NUMBERED = re.compile(r"\d[)#] {1,4}\"([^\s\"]{0,255})\"?(?: ?=> \"?([^\s\"]{0,255}))?")
_QUESTION = re.compile(r"(?i)get-(?:master|primary)-addr-by-name {1,4}[\"']?([\w.-]{1,100})")
# A client library prints a record as a map.
_PAIR = re.compile(r"[\"']([a-z-]{2,24})[\"'] ?(?::|=>) ?[\"']?([\w.:,-]{0,255})")
_KEYS = frozenset(
    {"name", "ip", "port", "runid", "num-slaves", "flags", "role-reported", "info-refresh"}
    | {"last-hello-message", "last-ping-reply", "last-ok-ping-reply"}
)
_ANNOUNCERS: dict[str, FaultKind] = {
    "master": "master_address",
    "slave": "replica_address",
    "sentinel": "peer_address",
}
_REPLICAS_ASKED = re.compile(r"(?i)sentinel (?:replicas|slaves) ([\w.-]{1,100})")
_ROLES = frozenset(_ANNOUNCERS)


class SentinelRecord(Struct):
    observer: Speaker
    fields: dict[str, str] = {}
    quotes: list[Quote] = []

    @property
    def flags(self) -> set[str]:
        return set(self.fields.get("flags", "").split(","))

    @property
    def address(self) -> str:
        host, port = self.fields.get("ip"), self.fields.get("port")
        if host is not None and port:
            return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
        return self.fields.get("name", "an unknown address")

    @property
    def cause(self) -> LoggedCause | None:
        """Why Sentinel counts this node as down."""
        any_reply, good_reply, info = (
            amount(self.fields.get(key))
            for key in ("last-ping-reply", "last-ok-ping-reply", "info-refresh")
        )
        if below(any_reply, FRESH_HELLO) and above(good_reply, FRESH_HELLO):
            return ERROR_REPLY
        if "master" in self.flags and self.fields.get("role-reported") == "slave":
            return DEMOTED
        return NO_INFO if info == 0 or above(info, NO_AGE) else None


class SentinelReplies:
    def __init__(self) -> None:
        self.lines = 0
        self._records: list[SentinelRecord] = []
        # The answers to GET-MASTER-ADDR-BY-NAME, by who was asked and the group.
        self.masters: dict[tuple[Speaker, str], tuple[str, Quote]] = {}
        self._question: list[str] = []  # the group, and the answer so far
        self._key: str | None = None  # whose value is the next line
        self._is_numbered = False
        self._group: str | None = None  # whose replicas were just asked for
        self._without_replicas: dict[tuple[Speaker, str], Quote] = {}

    def read(self, line: str, file: str, number: int, observer: Speaker) -> None:
        group, lower = self._group, line.lower()
        listed = _REPLICAS_ASKED.search(line) if "sentinel " in lower else None
        self._group = listed[1] if listed else None
        if group and "(empty " in line and len(self._without_replicas) < MOST_RECORDS:
            self.lines += 1
            self._without_replicas[observer, group] = Quote(
                file, number, line[line.index("(empty ") :][:30]
            )
        words = line.rsplit(None, 1)
        found = _NUMBERED.findall(line) if '"' in line else ()
        if asked := "by-name " in lower and _QUESTION.search(line):
            self._question, self._is_numbered = [asked[1]], False
            return
        if ("'" in line or '"' in line) and not found and (pairs := _PAIR.findall(line)):
            for name, text in (pair for pair in pairs if pair[0] in _KEYS):
                self._take(name, text.rstrip(","), Quote(file, number, text), observer)
            return
        if not words or (self._key and self._is_numbered and not found):
            return
        word, value = found[-1] if found else (words[-1].strip("\"'*_,"), "")
        self._is_numbered = bool(found)
        if self._question and (found or len(words) == 1):
            self._answer(word, Quote(file, number, word[:255]), observer)
        if value:
            self._key, word = word if word in _KEYS else None, value
        key, self._key = self._key, None
        # In raw output, an empty value leaves no word.
        if key is not None and (found or word not in _KEYS):
            self._take(key, word[:255], Quote(file, number, word[:255]), observer)
        elif word in _KEYS:
            self._key = word

    def _answer(self, word: str, quote: Quote, observer: Speaker) -> None:
        self._question.append(word)
        if len(self._question) == 3:
            (group, host, _), self._question = self._question, []
            if (port := port_number(word)) and is_host(host) and len(self.masters) < MOST_RECORDS:
                self.lines += 1
                self.masters[observer, group] = join_address(host, port), quote

    def _take(self, key: str, value: str, quote: Quote, observer: Speaker) -> None:
        records = self._records
        if not records or key in records[-1].fields or key == "name":
            if records and records[-1].flags.isdisjoint(_ROLES):
                records.pop()
            del records[: 1 - MOST_RECORDS]
            records.append(SentinelRecord(observer))
        records[-1].fields[key] = value
        if key == "flags" and not records[-1].flags.isdisjoint(_ROLES):
            self.lines += 1
            records[-1].quotes.append(quote)

    def faults(self, identities: Identities) -> Iterator[LoggedFault]:
        latest = {(each.observer, each.address): each for each in self._records if each.quotes}
        remote = next((each.address for each in latest.values() if is_plain_ip(each.address)), None)
        peers: dict[tuple[Speaker, FaultKind], list[SentinelRecord]] = {}
        for record in latest.values():
            flags, address, name = record.flags, record.address, record.fields.get("name")
            [role, *_] = sorted(flags & _ROLES)
            is_down = not flags.isdisjoint(("s_down", "o_down", "disconnected"))
            if cause := why_unusable(address, remote or record.observer.address):
                yield _fault(_ANNOUNCERS[role], address, [record], cause)
            # A Sentinel keeps its id when it moves, and a server does not.
            if not (is_down and role == "sentinel"):
                kind: FaultKind = "sentinel_id" if role == "sentinel" else "run_id"
                identities.see(kind, record.fields.get("runid", ""), address, record.quotes[0])
            if role == "master" and name and record.fields.get("num-slaves") == "0":
                self._without_replicas.setdefault((record.observer, name), record.quotes[0])
            if is_down and role == "sentinel":
                is_alive = below(amount(record.fields.get("last-hello-message")), FRESH_HELLO)
                kind = "peer_ports" if is_alive else "peers"
                peers.setdefault((record.observer, kind), []).append(record)
            elif is_down and role == "master":
                yield replace(
                    _fault("master", name or address, [record], record.cause), target=address
                )
            elif is_down:
                yield _fault("replica", address, [record], record.cause)
        for (_, kind), records in peers.items():
            yield _fault(kind, ", ".join(each.address for each in records), records)
        for (observer, group), quote in self._without_replicas.items():
            yield LoggedFault("no_replica", group, NO_REPLICA, Lines([quote]), _named(observer))


def _fault(
    kind: FaultKind, about: str, records: list[SentinelRecord], cause: LoggedCause | None = None
) -> LoggedFault:
    lines = Lines([quote for record in records for quote in record.quotes])
    return LoggedFault(kind, about, cause, lines, _named(records[0].observer))


def _named(observer: Speaker) -> Speaker:
    """The prompt in a pod shows the loopback, so the pod's name says more."""
    address = None if observer.label else observer.address
    return replace(observer, name=observer.label or "this Sentinel", address=address)

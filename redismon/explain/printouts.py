"""Collects pasted INFO, CLIENT LIST and CLUSTER NODES into printouts of one node at one time."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from redismon.errors import UserError
from redismon.explain.diagnoses.row import LoggedCause
from redismon.explain.faults.row import FaultKind
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.provenance import Lines, Speaker
from redismon.explain.quotes import Quote
from redismon.explain.unwrap import label_of
from redismon.facts.address import join_address
from redismon.facts.cluster import Member
from redismon.facts.engines import OWN_NAMES, engine_in
from redismon.facts.info import Info
from redismon.facts.numbers import amount
from redismon.facts.sample import Client
from redismon.facts.unknown import lowest_if_unknown
from redismon.parse.clients import parse_client
from redismon.parse.cluster import parse_member

MOST_PRINTOUTS = 1000
MOST_ENTRIES = 200_000  # fields and cluster members, over all printouts
CLIENTS_KEPT = 20  # those with the largest buffers

_FIELD = re.compile(
    r"(?<![\w|.-])_{0,2}+([a-z][\w|.-]{1,60}+)[\"'*]{0,2}+ {0,2}+: {0,40}+(?=[\"']?(\S{1,400}))"
)
# Client libraries print INFO as a map: PHP's and Ruby's arrows, and rows nested in braces.
_ARROW = re.compile(r"(?<=[\w\"'])\]? ?=>")
_NESTED_ROW = re.compile(r"(?<=\w)[\"']: ?\{([^{}]{1,400})\}")
_ROW_PART = re.compile(r"[\"'](\w{1,40})[\"']: ?[\"']?([^\s\"',]{1,255})")
_KEYS = frozenset(Info.__struct_fields__) | {
    "server_time_usec",
    "instantaneous_input_kbps",
    "connected_clients",
    *OWN_NAMES,
    "cluster_state",
    "cluster_slots_assigned",
    "cluster_slots_fail",
    "cluster_known_nodes",
    "cluster_stats_messages_received",
}
_NO_HOST = re.compile(r"master_host:(?=[\s*_]{0,9}$| master_port:)")
_KEY_FAMILIES = re.compile(r"(?:slave|master|db)\d{1,4}|cmdstat_[\w|.-]+")
_NTH_MASTER = re.compile(r"^master_\d{1,3}_")  # KeyDB
# Keys that other texts use too, and the values that Redis gives them.
_WORDS = {
    "role": ("master", "slave", "replica", "primary", "active-replica"),
    "loading": ("0", "1"),
    "master_link_status": ("up", "down"),
    "cluster_state": ("ok", "fail"),
    "rdb_last_bgsave_status": ("ok", "err"),
    "aof_last_write_status": ("ok", "err"),
    "aof_last_bgrewrite_status": ("ok", "err"),
}
_CLIENT = re.compile(r"(?<![A-Za-z0-9-])(?:id=\d{1,20} )?addr=")
_MEMBER = re.compile(
    r"(?<![A-Za-z0-9])[\w.<>*-]{4,64} {1,8}\S{0,300}:\S{1,300} {1,8}(?:myself,)?(?:master|slave)"
    r"(?:,[a-z?]{0,12}){0,5}(?= {1,8}(?:-|[\w.<>*-]{4,64}) {1,8}\d| {0,8}[\w-]{0,40}$)"
)
_STRANGER = re.compile(r"\b(\w{4,64}) ([^\s@]{1,300})\S{0,300} handshake [- \d]{1,80}disconnected")


def _flat_row(row: re.Match[str]) -> str:
    parts = _ROW_PART.findall(row[1])
    if not any(name in ("offset", "calls", "status") for name, _ in parts):
        return row[0]
    return f":{','.join(map('='.join, parts))} "


class Printout(Struct):
    address: str | None
    label: str | None
    heading: str | None = None  # it names the node, and does not tell it from another
    fields: dict[str, str] = {}
    quotes: dict[str, Quote] = {}  # by field, and by member id
    clients: list[tuple[Client, Quote]] = []
    members: dict[str, Member] = {}
    endpoints: dict[str, str] = {}  # the members' addresses as they were written, by id
    unlinked: dict[str, str] = {}  # members that it cannot reach and does not yet suspect, by id

    def number(self, key: str) -> int | None:
        return amount(self.fields.get(key))

    @property
    def master(self) -> str | None:
        host, port = self.fields.get("master_host"), self.number("master_port")
        return join_address(host, port) if host is not None and port else host or None

    @property
    def title(self) -> str | None:
        return self.label or self.heading

    @property
    def speaker(self) -> Speaker:
        return Speaker(self.title, self.address, self.title)

    def fault(
        self,
        kind: FaultKind,
        keys: Iterable[str],
        about: str | None = None,
        cause: LoggedCause | None = None,
    ) -> LoggedFault:
        return LoggedFault(kind, about, cause, Lines(self.quotes_of(*keys)), self.speaker)

    def sentinel_groups(self) -> Iterator[tuple[str, dict[str, str]]]:
        for key, row in self.fields.items():
            if key.startswith("master") and "status=" in row:
                yield key, dict(part.split("=", 1) for part in row.split(",") if "=" in part)

    def quotes_of(self, *keys: str) -> list[Quote]:
        own = [name for name, key in engine_in(self.fields).own_names.items() if key in keys]
        return [self.quotes[key] for key in (*keys, *own) if key in self.quotes]


def seconds_between(first: Printout, second: Printout) -> float | None:
    for key, unit in (("server_time_usec", 1e-6), ("uptime_in_seconds", 1.0)):
        if key not in first.fields:
            continue
        before, after = first.number(key), second.number(key)
        if before is not None and after is not None:
            return (after - before) * unit
    return None


class Printouts:
    def __init__(self) -> None:
        self.all: list[Printout] = []
        self.lines = {"INFO": 0, "CLIENT LIST": 0, "CLUSTER NODES": 0}
        self._open: dict[str | None, Printout] = {}  # by label
        self.address: str | None = None
        self.heading: str | None = None
        self._entries = 0

    def ask(self, address: str | None) -> None:
        """A prompt. Sections asked of one server one after another make one printout."""
        if address != self.address or address is None:
            self._open.clear()
        self.address = address

    def read(self, line: str, file: str, number: int) -> bool:
        """Whether the line was part of a reply."""
        if "addr=" in line and self._read_clients(line, file, number):
            return True
        if "=>" in line:
            line = _ARROW.sub(":", line)
        if "{" in line:
            line = _NESTED_ROW.sub(_flat_row, line)
        if ":" not in line:
            return False
        if " handshake " in line and (stranger := _STRANGER.search(line)):
            self.lines["CLUSTER NODES"] += 1
            printout = self._printout(line[: stranger.start()], stranger[1])
            printout.unlinked[stranger[1]] = stranger[2]
            printout.quotes[stranger[1]] = Quote(file, number, stranger[0])
            return True
        has_role = " master" in line or " slave" in line or "myself," in line
        if has_role and self._read_members(line, file, number):
            return True
        return self._read_fields(line, file, number)

    def _printout(self, prefix: str, key: str | None) -> Printout:
        label = label_of(prefix) if prefix else None
        printout = self._open.get(label)
        if printout is None or key in printout.quotes:
            printout = self._open[label] = Printout(self.address, label, self.heading)
            self.heading = None
            self.all.append(printout)
        self._entries += key is not None
        if len(self.all) > MOST_PRINTOUTS or self._entries > MOST_ENTRIES:
            raise UserError(
                f"the text has more than {MOST_PRINTOUTS:,} snapshots or {MOST_ENTRIES:,} fields, "
                "which is the limit; pass only the part near the time of the incident"
            )
        return printout

    def _read_fields(self, line: str, file: str, number: int) -> bool:
        prefix = None
        if empty := _NO_HOST.search(line):
            prefix = line[: empty.start()]
            printout = self._printout(prefix, "master_host")
            printout.fields["master_host"] = ""
            printout.quotes["master_host"] = Quote(file, number, "master_host:")
            line = line[empty.end() :]
        for found in _FIELD.finditer(line):
            key, value = (
                _NTH_MASTER.sub("master_", found[1].rstrip("_")),
                found[2].rstrip("\"'*_,;]}|"),
            )
            if value.endswith(".") and found[2].startswith(f"{value}*"):
                value += "*"  # a masked address
            if key not in _KEYS and not (_KEY_FAMILIES.fullmatch(key) and "," in value):
                continue
            quote = Quote(file, number, f"{found[1]}:{value}")
            if key in _WORDS:
                # The last line of a paste can stop in the middle of a word.
                word = value.rstrip(".…")
                fits = [each for each in _WORDS[key] if word and each.startswith(word)]
                if not fits:
                    continue
                value = fits[0]
            prefix = line[: found.start()] if prefix is None else prefix
            printout = self._printout(prefix, key)
            printout.fields[key], printout.quotes[key] = value or found[2], quote
        self.lines["INFO"] += prefix is not None
        return prefix is not None

    def _read_clients(self, line: str, file: str, number: int) -> bool:
        starts = [found.start() for found in _CLIENT.finditer(line)]
        before = self.lines["CLIENT LIST"]
        for start, end in zip(starts, [*starts[1:], len(line)], strict=False):
            text = line[start:end][:1200].rstrip("\"'*_ ")
            if client := parse_client(text):
                self.lines["CLIENT LIST"] += 1
                clients = self._printout(line[: starts[0]], None).clients
                clients.append((client, Quote(file, number, text)))
                clients.sort(key=lambda entry: -lowest_if_unknown(entry[0].omem))
                del clients[CLIENTS_KEPT:]
        return self.lines["CLIENT LIST"] > before

    def _read_members(self, line: str, file: str, number: int) -> bool:
        starts = [found.start() for found in _MEMBER.finditer(line)]
        for start, end in zip(starts, [*starts[1:], len(line)], strict=False):
            text = line[start:end].strip("\"'*_ ")
            words = text.replace('"', " ").split()
            # A truncated line still shows its flags.
            if member := parse_member(" ".join(words + ["-"] * (8 - len(words)))):
                self.lines["CLUSTER NODES"] += 1
                printout = self._printout(line[: starts[0]], member.id)
                printout.members[member.id] = member
                printout.endpoints[member.id] = words[1].partition("@")[0].partition(",")[0] or ":"
                if "disconnected" in words and member.flags.isdisjoint(("fail", "fail?", "myself")):
                    printout.unlinked[member.id] = member.address or member.id[:8]
                printout.quotes[member.id] = Quote(file, number, text[:300])
        return bool(starts)

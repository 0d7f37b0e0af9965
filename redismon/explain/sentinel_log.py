"""What a Sentinel's log says of its masters, its peers and its own failovers."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache

from msgspec import Struct

from redismon.explain.addresses import is_masked, why_unusable
from redismon.explain.diagnoses import peers
from redismon.explain.diagnoses.row import LoggedCause
from redismon.explain.fault_log import MOST_FAULTS, FaultLog, FaultRun
from redismon.explain.faults.row import FaultKind
from redismon.explain.identity_log import IdentityLog
from redismon.explain.log_lines import LogLine
from redismon.explain.logged_fault import LoggedFault
from redismon.explain.messages.kinds import LogMessageKind
from redismon.explain.provenance import TimeCovered
from redismon.explain.runs import are_near, elapsed
from redismon.facts.address import join_address
from redismon.facts.numbers import port_number
from redismon.facts.unknown import below

REPEATS = 3  # a failover or a restart reconfigures a node once or twice
FIRST_VERDICT = 61.0  # down-after-milliseconds is seldom longer
SHORTEST_ELECTION = 1.0  # it lasts for failover-timeout, or 10 s if that is less
REPEATS_WITHIN = 300.0
_ABORTS: dict[str, FaultKind] = {
    "-failover-abort-not-elected": "not_elected",
    "-failover-abort-no-good-slave": "no_candidate",
    "-failover-abort-slave-timeout": "not_promoted",
}
_UNTIMED = {peers.NEVER_REACHED: peers.MAYBE_NEVER_REACHED, peers.ANNOUNCED: peers.MAYBE_ANNOUNCED}
_ANNOUNCERS: dict[str, FaultKind] = {"slave": "replica_address", "sentinel": "peer_address"}
_SWITCH = re.compile(r" ip (\S{1,255}) port (\d{1,5}) for (\w{1,40})")
_PEER_CHANGES = ("+sentinel-address-switch", "+sentinel-invalid-addr", "-dup-sentinel")


class Notice(Struct, frozen=True):
    """`+sdown slave NAME HOST PORT @ GROUP HOST PORT`, of which a master's has the first half."""

    event: str
    role: str = ""
    name: str = ""
    address: str = ""
    group: str = ""
    master: str = ""


@lru_cache(maxsize=256)
def _notice(text: str) -> Notice:
    words = [word.rstrip("',*_}") for word in text.split()] + [""] * 9
    if words[4] == "@":
        words.insert(3, "")  # it announces an empty host
    event, role, name = words[:3]
    if event == "+switch-master":
        new = _address(*words[4:6])
        return Notice(event, "master", role, new, role, new)
    role, address = {"primary": "master", "replica": "slave"}.get(role, role), _address(*words[3:5])
    if role == "master":
        return Notice(event, role, name, address, name, address)
    return Notice(event, role, name, address or name, words[6], _address(*words[7:9]))


def _address(host: str, port: str) -> str:
    number = 0 if port == "0" else port_number(port)
    return "" if number is None else join_address(host, number)


class SentinelLog:
    def __init__(self, faults: FaultLog, identities: IdentityLog) -> None:
        self._faults, self._identities = faults, identities
        self.masters: dict[str, tuple[str, LogLine]] = {}  # by group
        self.former_masters: dict[str, LogLine] = {}  # by address
        self.replicas: dict[str, LogLine] = {}  # by address
        self.promoted: dict[str, LogLine] = {}  # by address
        self.demoted: dict[str, LogLine] = {}  # those that it never knew as the master
        self._lost_peers: dict[str, tuple[str, LogLine]] = {}  # by id
        self._votes: dict[str, str] = {}  # by voter, in the present election
        self._repeats: dict[tuple[FaultKind, str], list[LogLine]] = {}
        self._unconfirmed: dict[str, LogLine] = {}  # groups and nodes that have shown no life
        self._election: LogLine | None = None  # its start
        self._tilt: FaultRun | None = None
        self._unresolved: LogLine | None = None
        self.handlers: dict[LogMessageKind, Callable[[LogLine], None]] = {
            LogMessageKind.EVENT: self._event,
            LogMessageKind.VOTE: self._vote,
            LogMessageKind.UNRESOLVED: self._failed_lookup,
        }

    def _failed_lookup(self, line: LogLine) -> None:
        self._unresolved = line
        name = line.about or "of a node"
        self._faults.begin("unresolved", name, line).cause = why_unusable(name, None)

    def _vote(self, line: LogLine) -> None:
        voter, *_, candidate = (line.about or "").split()
        if len(self._votes) < MOST_FAULTS:
            self._votes[voter] = candidate

    def _event(self, line: LogLine) -> None:
        notice = _notice(line.about or "")
        if notice.event == "+tilt":
            self._tilt = self._tilt or FaultRun(line)
            self._tilt.add(line)
        elif notice.event == "+vote-for-leader":
            self._votes[""] = notice.role
        elif notice.role == "sentinel" or notice.event in _PEER_CHANGES:
            self._of_a_peer(notice, line)
        elif notice.role == "master":
            self._of_a_master(notice, line)
        elif notice.role == "slave":
            self._of_a_replica(notice, line)
        if notice.event in ("-sdown", "+reboot", "+slave", "+sentinel"):
            self._faults.end("unresolved", notice.address.rpartition(":")[0], line)
            # Another Sentinel's hello can arrive directly, so it shows nothing of the master.
            if notice.event != "+sentinel":
                self._unconfirmed.pop(notice.group, None)
            self._unconfirmed.pop(notice.address, None)
        # After a failover, the old master is added as a replica whether or not it runs.
        is_known = notice.address in self.former_masters or notice.address in self.replicas
        if notice.event == "+monitor":
            self._unconfirmed[notice.group] = line
        elif notice.event in ("+slave", "+sentinel") and not is_known:
            self._unconfirmed[notice.address] = line
        self._note_roles(notice, line)
        self._check_addresses(notice, line)

    def _check_addresses(self, notice: Notice, line: LogLine) -> None:
        announced, master = self._identities.announced, notice.master
        if notice.role in _ANNOUNCERS and notice.address != master:
            announced(_ANNOUNCERS[notice.role], notice.address, master, line)
        announced("master_address", master, notice.address, line)
        if notice.event == "+sentinel":
            self._identities.seen("sentinel_id", notice.name, notice.address, line)
        elif notice.event in _PEER_CHANGES and (switch := _SWITCH.search(line.words)):
            address = _address(switch[1], switch[2])
            announced("peer_address", address, master, line)
            self._identities.seen("sentinel_id", switch[3], address, line)

    def _if_new(self, name: str, line: LogLine, cause: LoggedCause) -> LoggedCause | None:
        """Without times, the node may also have worked for days in between."""
        start = self._unconfirmed.get(name)
        if start is None:
            return None
        pause = elapsed(start, line)
        return _UNTIMED[cause] if pause is None else cause if pause < FIRST_VERDICT else None

    def _note_roles(self, notice: Notice, line: LogLine) -> None:
        if notice.role == "slave":
            self.replicas[notice.address] = line
        if notice.event == "+promoted-slave":
            self.replicas.pop(notice.address, None)
            self.promoted[notice.address] = line
        elif notice.event == "+convert-to-slave" and notice.address not in self.former_masters:
            self.demoted[notice.address] = line
        if notice.master:
            before, _ = self.masters.get(notice.group, (notice.master, line))
            if before != notice.master and not is_masked(before):
                self.former_masters[before] = line
            self.masters[notice.group] = notice.master, line
            self.replicas.pop(notice.master, None)
            self.former_masters.pop(notice.master, None)
        kept = self.masters, self.former_masters, self.replicas, self._lost_peers, self._repeats
        for each in (*kept, self._unconfirmed, self.promoted, self.demoted):
            if len(each) > MOST_FAULTS:
                each.clear()
                self._faults.left_out = True

    def _of_a_master(self, notice: Notice, line: LogLine) -> None:
        faults, event, group = self._faults, notice.event, notice.group
        if event in ("+sdown", "+odown", "-failover-abort-no-good-slave"):
            run = faults.begin("master", group, line)
            run.target = notice.address
            run.cause = self._if_new(group, line, peers.NEVER_REACHED) or run.cause
        # The logs of several Sentinels repeat one failover.
        if event == "+switch-master" and notice.master != self.masters.get(group, ("",))[0]:
            self._repeat("switching", group, line)
        if event in _ABORTS:
            run = faults.begin(_ABORTS[event], group, line)
            if run.kind == "not_elected":
                ballots = Counter(self._votes.values())
                run.number = ballots[self._votes.get("", "")]
                run.cause = peers.SPLIT_VOTE if len(ballots) > 1 else None
                if self._election and below(elapsed(self._election, line), SHORTEST_ELECTION):
                    run.cause = peers.SHORT_ELECTION
        elif event == "+try-failover":
            self._votes.clear()
            self._election = line
        elif event == "+elected-leader":
            faults.end("not_elected", group, line)
        elif event in ("-sdown", "+switch-master"):
            self._unconfirmed.pop(group, None)
            for kind in ("master", *_ABORTS.values()):
                # A master that came back by itself shows no cure of what blocked its failover.
                if kind == "master" or event == "+switch-master":
                    faults.end(kind, group, line)
        elif event == "-monitor":
            faults.end("master", group, line)
        elif event == "+reset-master":
            self._lost_peers.clear()

    def _of_a_replica(self, notice: Notice, line: LogLine) -> None:
        event, address = notice.event, notice.address
        if address == notice.master and not is_masked(address):
            self._faults.begin("own_master", address, line)
        elif event in ("+convert-to-slave", "+fix-slave-config"):
            self._repeat("repointing", address, line)
        if event == "+sdown":
            run = self._faults.begin("replica", address, line)
            is_former = address in self.former_masters
            run.cause = (
                peers.OLD_MASTER if is_former else self._if_new(address, line, peers.ANNOUNCED)
            )
        elif event == "-sdown":
            self._faults.end("replica", address, line)

    def _of_a_peer(self, notice: Notice, line: LogLine) -> None:
        is_switch = notice.event == "+sentinel-address-switch"
        peer = (line.about or "").split()[-1] if is_switch else notice.address
        if notice.event == "+sdown":
            self._lost_peers[notice.name] = notice.address, line
        elif notice.event in ("-sdown", "+sentinel", "+sentinel-invalid-addr"):
            self._lost_peers.pop(notice.name, None)
        elif is_switch:
            self._lost_peers.pop(peer, None)
        if notice.event in _PEER_CHANGES:
            self._repeat("peer_clash", peer, line)

    def _repeat(self, kind: FaultKind, about: str, line: LogLine) -> None:
        lines = self._repeats[kind, about] = [*self._repeats.get((kind, about), ()), line][
            -REPEATS:
        ]
        first, last = lines[0].time, line.time
        if len(lines) == REPEATS and (not first or not last or last - first < REPEATS_WITHIN):
            for each in self._repeats.pop((kind, about)):
                self._faults.begin(kind, about, each)

    def faults(self) -> Iterator[LoggedFault]:
        """TILT speaks for the peers that were lost in it, and for the lookup that stalled it."""
        lost, tilt, lookup = list(self._lost_peers.values()), self._tilt, self._unresolved
        if tilt is not None:
            period = tilt.lines().period
            lines = [line for _, line in lost if period.is_near(TimeCovered(line.time, line.time))]
            lost = [peer for peer in lost if peer[1] not in lines]
            lookup = lookup if lookup and are_near(lookup, tilt.last) else None
            tilt.number = len(lines)
            yield tilt.fault(
                "tilt", (lookup.about or "a host name") if lookup else None, lookup, *lines
            )
        if lost:
            addresses = ", ".join(sorted({address for address, _ in lost}))
            run = FaultRun(lost[0][1])
            for _, line in lost:
                run.add(line)
            causes = {self._if_new(*peer, peers.ANNOUNCED) for peer in lost}
            run.cause = causes.pop() if len(causes) == 1 else None
            yield run.fault("peers", addresses)

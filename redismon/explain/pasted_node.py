"""One node's pasted snapshots, run through the core that judges live polls."""

import re
from collections.abc import Iterator
from itertools import pairwise

from msgspec.structs import replace

from redismon.config.schema import Deployment, Target
from redismon.engine.core import Core
from redismon.explain.claims import Claim, Quote, sentence
from redismon.explain.snapshots import Snapshot
from redismon.facts.address import join_address
from redismon.facts.commands import COMMANDSTATS, INFO
from redismon.facts.observations import Scrape
from redismon.facts.sample import Sample
from redismon.parse.info import MOST_REPLICAS, parse_commandstats, parse_info
from redismon.report.result import Finding, LinkReport, NodeReport, Severity
from redismon.report.units import format_seconds

DEPLOYMENT = "default"
EPOCH = 1e9
# Pasted addresses may be missing, masked or alike, so the core is given stand-ins.
_SELF = "self.invalid:1"
_STAND_IN = re.compile(r"(?:self|peer\d+)\.invalid:1")
_REPLICA_KEY = re.compile(r"slave\d+")
_DURATION = re.compile(r" in [\d.]+ (?:s|min|h|days)\b")
_ONLINE = ("online", "stable_sync")  # the second is Dragonfly's
_LINK = ("master_host", "master_port", "master_link_status", "master_sync_in_progress")
# The rules that a paste can satisfy, and the fields to quote. The others judge what a paste
# cannot show, such as a node that does not answer.
_QUOTED = {
    "link_down": (*_LINK, "master_link_down_since_seconds"),
    "link_silent": ("master_link_status", "master_last_io_seconds_ago"),
    "output_buffer_growth": ("master_repl_offset",),
    "replica_lag": ("master_repl_offset",),
    "full_resync_loop": ("sync_full", "uptime_in_seconds"),
    "link_flapping": ("sync_partial_ok", "uptime_in_seconds"),
    "replica_missing": ("connected_slaves", "min_slaves_good_slaves"),
    "fsync_stall": ("aof_delayed_fsync", "aof_pending_bio_fsync", "uptime_in_seconds"),
    "bgsave_stall": (
        "rdb_current_bgsave_time_sec",
        "aof_current_rewrite_time_sec",
        "latest_fork_usec",
    ),
    "persistence_failed": (
        "rdb_last_bgsave_status",
        "aof_last_write_status",
        "aof_last_bgrewrite_status",
    ),
    "cluster_slots_cpu": tuple(
        f"cmdstat_cluster{each}" for each in ("", "|slots", "|nodes", "|shards")
    ),
}
TOPOLOGY_KEYS = _QUOTED["cluster_slots_cpu"]


def seconds_between(first: Snapshot, second: Snapshot) -> float | None:
    for key, unit in (("server_time_usec", 1e-6), ("uptime_in_seconds", 1.0)):
        before, after = first.number(key), second.number(key)
        if before is not None and after is not None:
            return (after - before) * unit
    return None


def master_of(snapshot: Snapshot) -> str | None:
    host, port = snapshot.fields.get("master_host"), snapshot.number("master_port")
    return join_address(host, port) if host and port else host


def _is_master(snapshot: Snapshot) -> bool:
    """A node whose role nothing shows is judged as a replica, so never said to refuse writes."""
    fields = snapshot.fields
    if "role" in fields or "master_link_status" in fields:
        return fields.get("role") in ("master", "primary")
    return "min_slaves_good_slaves" in fields or any(map(_REPLICA_KEY.fullmatch, fields))


class PastedNode:
    def __init__(self, snapshots: list[Snapshot]) -> None:
        """The snapshots are in order, and the time between each two can be told."""
        self.snapshots, self.latest = snapshots, snapshots[-1]
        self.address = self.latest.address
        self.name = self.address or self.latest.label or "this server"
        self._peers: dict[tuple[str | None, int], str] = {}
        self._keys: dict[str, str] = {}  # from a replica's stand-in to its slaveN key
        core = Core(Deployment(name=DEPLOYMENT, targets=(Target(_SELF),), discover=False), EPOCH,
                    one_shot=True)  # fmt: skip
        now = EPOCH
        for before, snapshot in pairwise([snapshots[0], *snapshots]):
            now += seconds_between(before, snapshot) or 0.0
            replies = self._replies(snapshot)
            self._report, _ = core.step([Scrape(_SELF, now, now, replies)], now)
        self.span = now - EPOCH
        stats = parse_commandstats(replies.get(COMMANDSTATS, ""))
        self.state: Sample = replace(parse_info(replies[INFO], now), stats=stats)
        self._own = next(node for node in self._report.nodes if node.address == _SELF)
        self.write_rate = self._own.write_bytes_per_second
        self.links: tuple[LinkReport, ...] = self._report.links

    @property
    def master(self) -> str | None:
        return master_of(self.latest)

    def _stand_in(self, address: str | None, twin: int = 0) -> str:
        return self._peers.setdefault((address, twin), f"peer{len(self._peers)}.invalid:1")

    def real(self, stand_in: str | None) -> str | None:
        peers = (address for (address, _), each in self._peers.items() if each == stand_in)
        return self.address if stand_in == _SELF else next(peers, None)

    def quotes_of_replica(self, stand_in: str | None) -> list[Quote]:
        return self.latest.quotes_of(self._keys.get(stand_in or "", ""))

    def _replies(self, snapshot: Snapshot) -> dict[str, str]:
        fields = {k: v for k, v in snapshot.fields.items() if not _REPLICA_KEY.fullmatch(k)}
        fields["role"] = "master" if _is_master(snapshot) else "slave"
        for key in ("redis_mode", "server_mode", "run_id", "tcp_port"):
            fields.pop(key, None)
        fields["cluster_enabled"] = "1" if fields.keys() & TOPOLOGY_KEYS else "0"
        fields.pop("master_host", None)
        if "master_link_status" in fields:
            master = self._stand_in(master_of(snapshot), -1)
            fields["master_host"], fields["master_port"] = master.split(":")
        if "aof_delayed_fsync" in fields:
            fields.setdefault("aof_enabled", "1")
        for running, flag in (
            ("rdb_current_bgsave_time_sec", "rdb_bgsave_in_progress"),
            ("aof_current_rewrite_time_sec", "aof_rewrite_in_progress"),
        ):
            if snapshot.number(running):
                fields.setdefault(flag, "1")
        fields |= {f"slave{i}": line for i, line in enumerate(self._replica_lines(snapshot))}
        text = "".join(f"{key}:{value}\r\n" for key, value in fields.items())
        # A share of command time needs the other commands.
        others = any(key.startswith("cmdstat_") and key not in TOPOLOGY_KEYS for key in fields)
        return {INFO: text, COMMANDSTATS: text} if others else {INFO: text}

    def _replica_lines(self, snapshot: Snapshot) -> Iterator[str]:
        seen: list[str] = []
        keys = [key for key in snapshot.fields if _REPLICA_KEY.fullmatch(key)]
        for key in keys[:MOST_REPLICAS]:
            parts = snapshot.fields[key].split(",")
            named = dict(part.split("=", 1) for part in parts if "=" in part)
            named = named or dict(zip(("ip", "port", "state"), parts, strict=False))
            if named.get("port") == "0" or named.get("type") == "rdb-channel":
                continue
            host, port = named.get("ip", ""), named.get("port", "")
            address = f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
            stand_in = self._stand_in(address, seen.count(address))
            seen.append(address)
            self._keys[stand_in] = key
            state = named.get("state", "")
            state = "online" if any(each.startswith(state) for each in _ONLINE) else state
            line = f"ip={stand_in.removesuffix(':1')},port=1,state={state}"
            # With no lag after it the offset may be cut short; with no offset before it, the
            # lag is Dragonfly's, which counts records.
            if "offset" in named and "lag" in named and "dragonfly_version" not in snapshot.fields:
                line += f",offset={named['offset']},lag={named['lag']}"
            yield line

    def claims(self) -> Iterator[Claim]:
        for finding in self._report.findings:
            if finding.rule in _QUOTED and self._is_shown(finding):
                yield self._claim(finding)

    def _lists_every_replica(self) -> bool:
        return self.state.info.connected_slaves == len(self.state.replicas)

    def _is_shown(self, finding: Finding) -> bool:
        """Where a rule takes a missing field for zero, the paste must have that field."""
        info = self.state.info
        return {
            "link_down": finding.replica == _SELF
            and info.master_link_down_since_seconds is not None,
            "full_resync_loop": info.uptime_in_seconds is not None or self.span > 0,
            "replica_missing": finding.replica is None or self._lists_every_replica(),
        }.get(finding.rule, True)

    def _claim(self, finding: Finding) -> Claim:
        keys = (*_QUOTED[finding.rule], self._keys.get(finding.replica or "", ""))
        finding = self._within_the_text(finding)
        return Claim(
            finding.rule,
            finding.severity,
            sentence(self._named(finding.summary)),
            [quote for each in (self.snapshots[0], self.latest) for quote in each.quotes_of(*keys)],
            tuple(map(self._named, finding.advice)),
            {k: self._named(v) if isinstance(v, str) else v for k, v in finding.evidence.items()},
            self.real(finding.node),
            self.real(finding.replica),
        )

    def _within_the_text(self, finding: Finding) -> Finding:
        """Takes back what a rule says on the strength of frequent polls and whole replies."""
        summary, severity, advice = finding.summary, finding.severity, finding.advice
        unknown = {"cycle_seconds", "span_seconds", "last_delay_ago_seconds", "overlaps"}
        # A link's fault is critical when no other replica works.
        of_a_link = finding.replica or finding.rule == "full_resync_loop"
        if of_a_link and (finding.node != _SELF or not self._lists_every_replica()):
            severity = min(severity, Severity.WARNING, key=lambda each: each.rank)
            unknown.add("working_replicas")
        if self.state.link_down_seconds is None:
            unknown.add("down_seconds")
        if "total_commands_processed" not in self.latest.fields:
            unknown.add("requests_per_second")
        if not self.span or self.state.offset is None:
            unknown.add("write_bytes_per_second")
        if finding.rule == "full_resync_loop":
            advice = ("Paste the master's log, which says why each sync ended.",)
        if finding.evidence.keys() & {"cycle_seconds", "span_seconds"}:
            summary = _DURATION.sub(f" within {format_seconds(self.span)}", summary, count=1)
        if finding.evidence.get("overlaps") == "nothing":
            summary = summary.replace("rewrite running", "rewrite shown in the snapshots")
        evidence = {key: value for key, value in finding.evidence.items() if key not in unknown}
        return replace(
            finding, summary=summary, severity=severity, advice=advice, evidence=evidence
        )

    def _named(self, text: str) -> str:
        def name(found: re.Match[str]) -> str:
            return self.name if found[0] == _SELF else self.real(found[0]) or "its master"

        return _STAND_IN.sub(name, text.replace(" -h self.invalid -p 1", ""))

    def node_report(self) -> NodeReport | None:
        own = self._own
        role = own.role if "role" in self.latest.fields else None
        return replace(own, address=self.address, role=role, up=None) if self.address else None

    def link_reports(self) -> Iterator[LinkReport]:
        for link in self.links:
            upstream, replica = self.real(link.upstream), self.real(link.replica)
            if upstream and replica and link.state != "missing":
                lag = link.lag_seconds if self.span else None
                yield replace(link, upstream=upstream, replica=replica, via=None, lag_seconds=lag)

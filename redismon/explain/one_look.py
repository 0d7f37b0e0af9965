"""What a snapshot shows where the live rules would wait for a trend or for more fields."""

from collections.abc import Iterator

from redismon.explain.advice import BUFFER_CURE, DO_NOT_PROMOTE
from redismon.explain.claims import Claim, Quote, sentence
from redismon.explain.pasted_node import TOPOLOGY_KEYS, PastedNode
from redismon.facts.quantities import MIB
from redismon.parse.info import parse_commandstats
from redismon.report.result import Evidence, Severity
from redismon.report.units import format_bytes, format_rate, format_seconds, plural
from redismon.rules import bgsave_stall, cluster_slots_cpu, link_down, link_flapping
from redismon.rules.fsync_stall import CHECK_THE_DISK
from redismon.tracking.buffers import LARGE_CLIENT_BUFFER, REPLY_NODE

LARGE_BUFFER = 8 * MIB
LARGE_IN_A_SYNC = 64 * MIB  # the default soft limit; a sync fills the buffer by design
ACKS_TRAIL = 3.0  # seconds of writes by which a healthy replica can seem behind
MANY = 10  # for a counter whose age is not known
OFTEN = 2400.0  # on average, seconds between two of a recurring fault
COSTLY_SECONDS = 10.0
_AGAIN = "Paste a second INFO, taken some seconds later, to show whether it goes on."
_SLOTS, _SAVES = cluster_slots_cpu.Settings(), bgsave_stall.Settings()
_CACHE_THE_MAP = (
    "Make clients cache the slot map, or keep one client object a process "
    "(phpredis: redis.clusters.cache_slots=1)."
)


def one_look_claims(node: PastedNode) -> Iterator[Claim]:
    buffers = [*_gaps(node)]
    buffers += [c for c in _clients(node) if not buffers or c.rule == "client_buffer_growth"]
    yield from buffers or _largest_buffer(node)
    for check in (_link, _counters, _slot_map, _fork, _sentinel):
        yield from check(node)


def _claim(
    node: PastedNode,
    rule: str,
    summary: str,
    quotes: list[Quote],
    advice: tuple[str, ...],
    evidence: Evidence,
    *,
    sure: bool = True,
    replica: str | None = None,
) -> Claim:
    severity = Severity.WARNING if sure else Severity.INFO
    return Claim(rule, severity, sentence(summary), quotes, advice, evidence, node.address, replica)


def _is_large(node: PastedNode, size: float) -> bool:
    syncing = any(line.state != "online" or line.offset == 0 for line in node.state.replicas)
    return size >= (LARGE_IN_A_SYNC if syncing else LARGE_BUFFER)


def _gaps(node: PastedNode) -> Iterator[Claim]:
    written = node.write_rate
    if written is None:
        kilobytes = node.latest.fields.get("instantaneous_input_kbps", "").partition(".")[0]
        written = 1024 * int(kilobytes) if kilobytes.isdecimal() else 0
    for link in node.links:
        gap = link.lag_bytes or 0
        if link.state != "online" or gap < max(LARGE_BUFFER, ACKS_TRAIL * written):
            continue
        replica, carried = node.real(link.replica), link.link_bytes_per_second
        trend = "One snapshot does not show whether that grows."
        if node.span and carried is not None:
            trend = f"The link carried {format_rate(carried)} of {format_rate(written)} written."
        yield _claim(
            node,
            "output_buffer_growth",
            f"{replica} has yet to acknowledge {format_bytes(gap)} of writes from {node.name}. "
            + trend,
            [*node.quotes_of_replica(link.replica), *node.latest.quotes_of("master_repl_offset")],
            (*BUFFER_CURE[:2], DO_NOT_PROMOTE),
            {"lag_bytes": gap},
            replica=replica,
        )


def _clients(node: PastedNode) -> Iterator[Claim]:
    for client, quote in node.latest.clients:
        held = client.omem or 0
        start = f"{node.name} holds {format_bytes(held)}"
        evidence: Evidence = {"buffer_bytes": held, "client": client.address}
        if client.is_replica and client.command != "sync" and _is_large(node, held):
            summary = f"{start} of writes that the replica at {client.address} has not taken."
            host = client.address.rpartition(":")[0] or None
            yield _claim(
                node, "output_buffer_growth", summary, [quote], BUFFER_CURE, evidence, replica=host
            )
        elif not client.is_replica and held >= LARGE_CLIENT_BUFFER:
            kind = "subscriber" if client.subscribed else "client"
            kind = "MONITOR client" if "O" in client.flags else kind
            summary = f"{start} of replies that the {kind} at {client.address} has not read."
            advice = ("Make that client read faster, or send it less.",)
            yield _claim(node, "client_buffer_growth", summary, [quote], advice, evidence)


def _largest_buffer(node: PastedNode) -> Iterator[Claim]:
    info, replicas = node.state.info, node.state.replicas
    sizes = {
        "mem_clients_slaves": info.mem_clients_slaves or 0,
        "client_recent_max_output_buffer": info.client_recent_max_output_buffer or 0,
        "client_longest_output_list": (info.client_longest_output_list or 0) * REPLY_NODE,
    }
    key = max(sizes, key=sizes.__getitem__)
    if not _is_large(node, sizes[key]):
        return
    size = format_bytes(sizes[key])
    if key == "client_longest_output_list":
        size = plural(info.client_longest_output_list or 0, "queued block")
    level = info.master_repl_offset is not None and all(line.offset for line in replicas)
    rule, whose = "output_buffer_growth", "The text does not show whether it is a replica's."
    if key == "mem_clients_slaves":
        whose = "It is held for replicas."
    elif info.connected_slaves == len(replicas) and (level or not replicas):
        rule, whose = "client_buffer_growth", "No replica is that far behind."
    summary = f"{node.name} has an output buffer of {size}. {whose}"
    advice = ("Paste CLIENT LIST: the largest omem names the client, and flags=S is a replica.",)
    yield _claim(node, rule, summary, node.latest.quotes_of(key), advice, {})


def _link(node: PastedNode) -> Iterator[Claim]:
    info, since = node.state.info, node.state.link_down_seconds
    if info.master_link_status != "down" and (info.master_link_status or not since):
        return
    silent = info.master_sync_last_io_seconds_ago or 0
    stalled = silent > link_down.Settings().sync_stalled_after
    never_up = info.master_link_down_since_seconds is not None and since is None
    if info.master_sync_in_progress and never_up and not stalled:
        return
    summary = f"{node.name} has no link to {node.master or 'its master'}, so it gets no writes."
    if info.master_sync_in_progress:
        summary += " A full sync is under way"
        summary += (
            f", and has received nothing for {format_seconds(silent)}." if silent > 1 else "."
        )
    quotes = node.latest.quotes_of(
        "master_host",
        "master_port",
        "master_link_status",
        "master_link_down_since_seconds",
        "master_sync_in_progress",
        "master_sync_last_io_seconds_ago",
    )
    advice = ("Paste the replica's log, which names the cause.", DO_NOT_PROMOTE)
    yield Claim(
        "link_down", Severity.WARNING, sentence(summary), quotes, advice, {"down_seconds": since},
        node.master, node.address,
    )  # fmt: skip


def _counters(node: PastedNode) -> Iterator[Claim]:
    """Counters run from the server's start, so they show how often, and never when."""
    info, first = node.state.info, node.snapshots[0]
    uptime, replicas = info.uptime_in_seconds, info.connected_slaves
    since = f"in the {format_seconds(uptime)} since it started" if uptime else "since it started"
    needed = MANY // 2 if replicas is None else max(replicas, 1)
    first_syncs = needed + (node.state.stats.backup_calls if node.state.stats else 0)
    for rule, key, normal, noun, advice in (
        ("full_resync_loop", "sync_full", first_syncs, "full sync", "Paste its log for the cause."),
        ("link_flapping", "sync_partial_ok", MANY * needed, "reconnect", link_flapping.ADVICE[0]),
        ("fsync_stall", "aof_delayed_fsync", 0, "delayed AOF fsync", CHECK_THE_DISK),
    ):
        count = node.latest.number(key) or 0
        extra = count - normal
        often = extra >= MANY if not uptime else extra >= 3 and uptime / extra < OFTEN
        if not often and extra < (MANY if normal else 1):
            continue
        stopped = node.span > 0 and first.number(key) == count
        when = "The counter does not say when."
        if stopped:
            when = f"None came in the {format_seconds(node.span)} between the snapshots."
        yield _claim(
            node,
            rule,
            f"{node.name} has counted {plural(count, noun)} {since}. {when}",
            node.latest.quotes_of(key, "uptime_in_seconds"),
            (advice,) if node.span else (advice, _AGAIN),
            {key: count},
            sure=often and not (stopped and node.span > (uptime or 0) / extra),
        )


def _slot_map(node: PastedNode) -> Iterator[Claim]:
    snapshot, uptime = node.latest, node.state.info.uptime_in_seconds
    rows = "".join(f"{k}:{v}\n" for k, v in snapshot.fields.items() if k.startswith("cmdstat_"))
    stats = parse_commandstats(rows)
    has_rate = node.span and node.state.stats and node.snapshots[0].quotes_of(*TOPOLOGY_KEYS)
    if stats is None or not stats.cluster_usec or has_rate:
        return
    calls, seconds = stats.cluster_calls, stats.cluster_usec / 1e6
    polls = snapshot.fields.get("cmdstat_info", "").removeprefix("calls=").partition(",")[0]
    # A monitor sends one with each INFO.
    by_monitors = polls.isdecimal() and calls < 3 * int(polls)
    busy = calls / uptime >= _SLOTS.min_calls_per_second if uptime else seconds >= COSTLY_SECONDS
    share = stats.cluster_usec / stats.work_usec if node.state.stats else None
    if by_monitors or not busy or (share is not None and share < _SLOTS.min_share):
        return
    outcome = "Without the other commands' lines, their share of its work is not known."
    if share is not None:
        outcome = f"That is {share:.0%} of the time of the commands pasted."
    yield _claim(
        node,
        "cluster_slots_cpu",
        f"{node.name} has spent {format_seconds(seconds)} on {calls:,} CLUSTER calls. {outcome}",
        snapshot.quotes_of(*TOPOLOGY_KEYS),
        (_CACHE_THE_MAP, "Two whole INFO ALL, some seconds apart, give the present share."),
        {"calls": calls, "command_seconds": seconds, "command_time_ratio": share},
        sure=share is not None,
    )


def _fork(node: PastedNode) -> Iterator[Claim]:
    pause = (node.state.info.latest_fork_usec or 0) / 1e6
    if pause >= _SAVES.fork_pause:
        summary = f"The latest fork paused {node.name} and its clients for {pause * 1000:,.0f} ms."
        advice = ("Turn off transparent huge pages, use smaller shards, or save on a replica.",)
        quotes = node.latest.quotes_of("latest_fork_usec")
        yield _claim(node, "bgsave_stall", summary, quotes, advice, {"fork_seconds": pause})


def _sentinel(node: PastedNode) -> Iterator[Claim]:
    for key, value in node.latest.fields.items():
        if key.startswith("master") and (",status=odown" in value or ",status=sdown" in value):
            address = value.partition("address=")[2].partition(",")[0] or None
            yield Claim(
                "node_down",
                Severity.CRITICAL,
                f"Sentinel holds the master {address or 'of a group'} to be down.",
                node.latest.quotes_of(key),
                ("Bring it back. If no failover follows, run SENTINEL CKQUORUM.",),
                node=address,
            )

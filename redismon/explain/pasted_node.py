"""One node's printouts, taken in by the parts of tracking that take in polls."""

from collections import Counter
from itertools import pairwise

from msgspec.structs import replace

from redismon.explain.comparison import Comparison
from redismon.explain.deployment import PastedDeployment
from redismon.explain.printouts import Printout, seconds_between
from redismon.explain.provenance import Lines
from redismon.explain.quotes import Quote
from redismon.explain.samples import TOPOLOGY_KEYS, replicas_in, sample_of
from redismon.facts.address import split_address
from redismon.facts.events import Event, EventKind
from redismon.facts.link import UNKNOWN_LAG
from redismon.facts.logged import Outage
from redismon.facts.numbers import amount
from redismon.facts.sample import Client, ClientSurvey, Sample
from redismon.facts.unknown import at_least, below, known
from redismon.snapshot.build import freeze_link
from redismon.snapshot.excerpt import Excerpt
from redismon.snapshot.link import Link
from redismon.snapshot.node import Node
from redismon.tracking.buffers import LARGE_CLIENT_BUFFER, REPLY_NODE, unexplained_buffer
from redismon.tracking.connections import clients_of
from redismon.tracking.contact import Contact
from redismon.tracking.endpoint import Endpoint
from redismon.tracking.link import TrackedLink
from redismon.tracking.pair import Pair
from redismon.tracking.server import Server
from redismon.tracking.syncs import sync_events

EPOCH = 1e9
_LINK = ("master_host", "master_port", "master_link_status", "master_sync_in_progress")
_BUFFERS = ("client_recent_max_output_buffer", "client_longest_output_list")
# The rules that INFO and CLIENT LIST bear on, and the fields to quote.
_QUOTED = {
    "link_down": (*_LINK, "master_link_down_since_seconds", "master_sync_last_io_seconds_ago"),
    "link_silent": ("master_link_status", "master_last_io_seconds_ago"),
    "output_buffer_growth": ("master_repl_offset",),
    "client_buffer_growth": _BUFFERS,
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
    "memory_pressure": ("used_memory", "maxmemory", "maxmemory_policy", "total_system_memory"),
    "cluster_slots_cpu": TOPOLOGY_KEYS,
}


class PastedNode:
    def __init__(self, printouts: list[Printout], others: Comparison) -> None:
        """The printouts are in order, and the time between each two can be told."""
        self._first, self.latest = printouts[0], printouts[-1]
        self.span = sum(known(*(seconds_between(*pair) for pair in pairwise(printouts))), 0.0)
        self.deployment = PastedDeployment(EPOCH + self.span)
        self.name = self.deployment.name(self.latest.address, self.latest.title)
        self._others = others
        self._server = Server(self.name, sample_of(self._first, EPOCH))
        self._endpoint = Endpoint(self.name, EPOCH, contact=Contact(is_fresh=True))
        self._endpoint.server = self._server
        self._below: dict[tuple[str, int], TrackedLink] = {}  # by address, which may repeat
        self._quotes: dict[str, list[Quote]] = {}  # by a replica's name
        self._take(self._first, self.sample)
        for before, printout in pairwise(printouts):
            time = sum(known(self.sample.time, seconds_between(before, printout)))
            self._take(printout, sample_of(printout, time))
        self._close()

    @property
    def sample(self) -> Sample:
        return self._server.sample

    @property
    def node(self) -> Node:
        return self.deployment.snapshot.nodes[self.name]

    def _take(self, printout: Printout, sample: Sample) -> None:
        self._pair_replicas(printout, sample, sample.time - self.sample.time)
        self._server.take_sample(sample, self.name, 0)
        links = list(self._below.values())
        for link in links:
            self._server.record(link.progress.advance(link.pair, self._endpoint, sample.time))
        if syncs := self._server.collect_syncs():
            self._server.record(
                [event for event, _ in sync_events(self.name, self._server, syncs, links)]
            )

    def _pair_replicas(self, printout: Printout, sample: Sample, pause: float) -> None:
        seen: Counter[str] = Counter()
        listed, lines = {}, {}
        for (key, address, _), line in zip(replicas_in(printout), sample.replicas, strict=True):
            seen[address] += 1
            link = self._below.get((address, seen[address]))
            link = link or TrackedLink(Pair(self.name, self.deployment.name(address)))
            listed[address, seen[address]], lines[link.pair.replica] = link, line
            self._quotes.setdefault(link.pair.replica, []).append(printout.quotes[key])
        # A replica that a partial list leaves out is not known to be gone.
        self._below = self._below | listed if _lists_every_replica(sample) else listed
        clients = clients_of(lines, sample)
        for link in self._below.values():
            pair = link.pair
            pair.line, pair.client = lines.get(pair.replica), clients.get(pair.replica)
            pair.reconnected = pair.client is not None and below(pair.client.age, pause)

    def _close(self) -> None:
        sample, server = self.sample, self._server
        if pause := sample.info.latest_fork_usec:
            server.record([Event(EventKind.FORKED, sample.time, self.name, seconds=pause / 1e6)])
        others = [(client, quote) for client, quote in self.latest.clients if not client.is_replica]
        large = [
            (each, quote) for each, quote in others if at_least(each.omem, LARGE_CLIENT_BUFFER)
        ]
        survey = ClientSurvey(sample.time, large[0][0], (), ()) if large else None
        excerpt = self._excerpt(large[0][0] if large else None)
        facts = {"role": sample.role, "history": server.history, "survey": survey}
        self.deployment.add(self.name, excerpt, current=sample, **facts)
        links = [*self._links_below(), *self._link_above()]
        for rule, keys in _QUOTED.items():
            quotes = [*self._first.quotes_of(*keys), *self.latest.quotes_of(*keys)]
            self.deployment.lines[rule] = Lines(quotes, by_name=self._quotes)
        if large:
            self.deployment.lines["client_buffer_growth"] = Lines([quote for _, quote in large])
        own = {self.name: self.latest.quotes_of("mem_clients_slaves", *_BUFFERS)}
        buffers = self.deployment.lines["output_buffer_growth"]
        self.deployment.lines["output_buffer_growth"] = replace(buffers, by_name=self._quotes | own)
        self.deployment.close(links)

    def _excerpt(self, slowest_reader: Client | None) -> Excerpt:
        """It also settles whose the largest output buffer is, where the text shows that."""
        info, fields = self.sample.info, self.latest.fields
        links = list(self._below.values())
        of_a_client: float | None = slowest_reader.omem if slowest_reader else None
        has_gaps = all(link.progress.lag.bytes is not None for link in links)
        if of_a_client is None and _lists_every_replica(self.sample) and has_gaps:
            of_a_client = unexplained_buffer(self.sample, links)
        blocks = info.client_longest_output_list
        sizes = [info.mem_clients_slaves]
        if of_a_client:
            self._server.note_client_buffer(of_a_client)
        else:
            sizes += [info.client_recent_max_output_buffer, blocks and blocks * REPLY_NODE]
        kilobytes = amount(fields.get("instantaneous_input_kbps", "").partition(".")[0])
        info_calls = fields.get("cmdstat_info", "").removeprefix("calls=").partition(",")[0]
        return Excerpt(
            lists_every_replica=_lists_every_replica(self.sample),
            span=self.span or None,
            input_rate=kilobytes and 1024 * kilobytes,
            unowned_buffer=max(known(*sizes), default=None),
            info_calls=amount(info_calls),
        )

    def _links_below(self) -> list[Link]:
        node = Node(address=self.name, current=self.sample, history=self._server.history)
        links = [freeze_link(link, node) for link in self._below.values()]
        if self.sample.role != "master":
            links = [replace(link, root_lag=UNKNOWN_LAG) for link in links]
        owners = {link.client: link.replica for link in links}
        for client, quote in self.latest.clients:
            if client not in owners and client in (self.sample.replica_clients or ()):
                owners[client] = replica = self.deployment.name(
                    split_address(client.address)[0], "a replica"
                )
                links.append(
                    Link(upstream=self.name, replica=replica, client=client, last_known="online")
                )
            if client in owners:
                self._quotes.setdefault(owners[client], []).append(quote)
        return links

    def _link_above(self) -> list[Link]:
        sample = self.sample
        if sample.info.master_link_status is None:
            return []
        master = Endpoint(self.deployment.name(self.latest.master, "its master"), EPOCH)
        link = TrackedLink(Pair(master.address, self.name, replica_sample=sample))
        link.progress.advance(link.pair, master, sample.time)
        # Only this field tells a first sync from a repeat.
        if sample.info.master_link_down_since_seconds is not None:
            link.syncs.settle(link.pair, link.progress, master, self._endpoint)
        frozen = freeze_link(link, Node(address=master.address))
        if fault := self._others.fault_above(self.latest, sample):
            return [
                replace(frozen, outage=Outage(sample.link_down_seconds, fault, is_from_log=False))
            ]
        return [frozen]


def _lists_every_replica(sample: Sample) -> bool:
    return sample.info.connected_slaves == len(sample.replicas)

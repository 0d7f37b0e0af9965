"""The world in which one history is played: it builds the servers and keeps the truth."""

from collections import defaultdict
from random import Random
from typing import NamedTuple

from tests.histories.sightings import Sighting
from tests.histories.truth import DataSet
from tests.synthetic_exact_world import ExactWorld
from tests.synthetic_failover import Sentinels, Shard
from tests.synthetic_ledger import Load

# The upstream of each server, by its place in the list.
SHAPES = {
    "pair": (None, 0),
    "star": (None, 0, 0),
    "chain": (None, 0, 1),
    "sentinel": (None, 0, 0),
    "two pairs": (None, 0, None, 2),
    "cluster": (None, 0, 0),
}
WARM_UP = 4


class Setup(NamedTuple):
    shape: str
    version: float
    persistence: tuple[str, ...]  # of each server
    keys: int
    load: Load | None
    sync_takes: tuple[int, int, int]
    discovers: bool  # the monitor is given one address of each data set, instead of all
    lateness: int | None  # a seed, with which answers come late and in any order
    # Quiet seconds before the first event, with the filter on.
    quiet_filter: int = 0


class Stage(ExactWorld):
    def __init__(self, setup):
        super().__init__()
        self.setup, self.skips_quiet_rounds = setup, setup.quiet_filter > 0
        self.data_nodes, self.data_sets = [], []
        self.sightings = defaultdict(list)
        self.failures = {}  # of each server's latest poll; None if it succeeded
        self.after_step = []  # checks
        self.diary = []
        self._build()

    def _build(self):
        setup = self.setup
        traits = {"version": setup.version, "sync_takes": setup.sync_takes}
        traits |= {"member": setup.shape == "cluster", "keys": setup.keys}
        for above, persistence in zip(SHAPES[setup.shape], setup.persistence, strict=False):
            upstream = None if above is None else self.data_nodes[above]
            server = self.add(upstream, persistence=persistence, **traits)
            if upstream is None:
                server.load = setup.load
                self.data_sets.append(DataSet([]))
            self.data_nodes.append(server)
            self.data_sets[-1].servers.append(server)
        master, first = self.data_nodes[0], self.data_sets[0]
        if setup.shape == "sentinel":
            first.supervisor = Sentinels(master, first.servers)
        elif setup.shape == "cluster":
            first.supervisor, master.slots = Shard(master, first.servers), 5462
            for _ in range(2):
                self.add(member=True, slots=5461, version=setup.version, persistence="aof")

    def begin(self, **settings):
        targets = self.servers
        if self.setup.discovers:
            sentinels = [server for server in self.servers if server.monitors]
            targets = sentinels[:1] or [each.servers[0] for each in self.data_sets]
        self.watch(*targets, **settings).run(WARM_UP + self.setup.quiet_filter)
        if self.setup.lateness is not None:
            self.dice = Random(self.setup.lateness)
        return self

    def data_set_of(self, address):
        server = self.at(address)
        return next((each for each in self.data_sets if server in each.servers), None)

    def take_stock(self):
        for data_set in self.data_sets:
            data_set.take_stock()

    def scrape(self, poll):
        scrape, server = super().scrape(poll), self.at(poll.address)
        if server in self.data_nodes:
            self.failures[server] = scrape.failure
            if not scrape.failure:
                self.sightings[server].append(Sighting.of(server, scrape))
        return scrape

    def step(self, observations):
        super().step(observations)
        for check in self.after_step if not self.quiet_filter.is_holding else ():
            check()

    def _tick(self):
        super()._tick()
        self.take_stock()

    def _round(self):
        for data_set in self.data_sets:
            data_set.begin_poll()
        super()._round()

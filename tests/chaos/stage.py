"""One deployment under writes, with a diary of what is done to it."""

import time
from contextlib import contextmanager, suppress

import redis

from tests.chaos.application import MONITOR, OPERATOR, password
from tests.chaos.ledger import Ledger
from tests.chaos.network import Network
from tests.chaos.topologies import TOPOLOGIES
from tests.chaos.writer import Writer

FIRST_WRITES = 200
# Sentinel and the cluster get this long to mend a deployment before an operator does.
LEFT_ALONE = 25
HEALING_TAKES = 90
DISCOVERY_TAKES = 40
# A longer stall puts Sentinels in TILT and makes replies late, which are faults of their own.
LONGEST_STALL = 1.5


class StalledError(Exception):
    pass


class BareStage:
    def __init__(self, lab, loop):
        self._lab, self._loop = lab, loop
        self.diary = []

    def note(self, text):
        self.diary.append((time.monotonic(), text))

    @contextmanager
    def undisturbed(self):
        """Void what happens inside if the machine stalls, and add the diary to any error."""
        began = time.monotonic()
        try:
            yield
        except Exception as error:
            error.add_note("\n".join(f"  {at - began:5.1f} {text}" for at, text in self.diary))
            raise
        if (stall := self._loop.longest_stall(began)) > LONGEST_STALL:
            raise StalledError(f"the machine stalled for {stall:.1f} s")


class Stage(BareStage):
    def __init__(self, lab, loop, plan):
        super().__init__(lab, loop)
        self.ledger = Ledger()
        self.network = Network(loop, self.ledger.tap)
        lab.callback(self.network.close)
        self.topology = TOPOLOGIES[plan.topology](lab, self.network, plan)
        self.nodes = self.topology.nodes
        self.master = self.nodes[0]
        self._writing = True
        self.pauses = []  # of the writer: (Unix time, "paused" or None when it writes again)
        self.healed_at = None  # Unix time
        self._audited = (self.master, self.master.starts)
        self._stale_writers = []
        self._writer = Writer(loop, self.ledger, self.master, FIRST_WRITES)
        lab.callback(self._writer.stop)

    @property
    def writing(self):
        return self._writing

    @writing.setter
    def writing(self, is_writing):
        self._writing = is_writing
        self.pauses.append((time.time(), None if is_writing else "paused"))

    def add_stale_writer(self, node):
        self.note(f"a stale client writes to {node}")
        self._stale_writers.append(writer := Writer(self._loop, self.ledger, node))
        self._lab.callback(writer.stop)

    @property
    def misdirected_for(self):
        return max((writer.misdirected_for for writer in self._stale_writers), default=0)

    @property
    def served_at(self):
        return self._writer.served_at

    def wait(self, seconds, until=lambda: False):
        """Let time pass while the writer follows the master. Says whether `until` came true."""
        end = time.monotonic() + seconds
        while True:
            self._follow_master()
            if until():
                return True
            if (left := end - time.monotonic()) <= 0:
                return False
            time.sleep(min(left, 0.5))

    def _follow_master(self):
        master = self.topology.master()
        if master is not self.master:
            self.note(f"clients are sent to {master}")
            self.master = master
        self._writer.target = master if self.writing else None
        if (master, master.starts) != self._audited and master.answers:
            self._audited = (master, master.starts)
            self.audit()

    def audit(self):
        """Note what the master lacks now: an alert about that is right, even if it comes back."""
        if self.master.answers:
            with suppress(redis.BusyLoadingError):
                if lacked := self.ledger.lacked_by(self.master):
                    self.note(f"{self.master} lacks {len(lacked)} executed writes")

    def heal(self):
        self.audit()
        self.note("healing: the network is restored, and every node runs")
        self.network.restore()
        for node in self.topology.everyone:
            if node.frozen:
                node.thaw()
            elif not node.alive:
                node.start()
        for writer in self._stale_writers:
            writer.target = None
        end = time.monotonic() + HEALING_TAKES
        patience = LEFT_ALONE if self.topology.automatic else 0
        while not self.wait(patience, until=self.topology.whole):
            if time.monotonic() > end:
                raise TimeoutError(f"the deployment did not heal in {HEALING_TAKES} s")
            self.note(f"an operator points every node at {self.master}")
            with suppress(redis.ResponseError):
                self.topology.mend()
            patience = LEFT_ALONE
        self.healed_at = time.time()
        self.note(f"healed, with {self.master} as the master")

    def truth(self):
        return self.ledger.truth(self.master)


class ClientStage(BareStage):
    """A deployment whose servers have the users of `application.py`."""

    def __init__(self, lab, loop, plan):
        super().__init__(lab, loop)
        self.plan = plan
        self.network = Network(loop, lambda: None)
        lab.callback(self.network.close)
        self.topology = TOPOLOGIES[plan.topology](lab, self.network, plan)
        self.nodes = self.topology.nodes
        self.named = {node.name: node for node in self.topology.everyone}
        self.spare_port = lab.port()
        self.appointed = self.nodes[0]  # the master, where nobody manages one
        for node in self.nodes:
            _steer_as_operator(node)

    def master(self):
        """The node that clients are sent to. None if no node has the address that they get."""
        if self.plan.topology == "star":
            return self.appointed
        if self.plan.topology == "sentinel":
            return self.topology.master()
        ranges = self.topology.bystanders[0].call("CLUSTER", "SLOTS")
        owners = [f"{owner[0]}:{owner[1]}" for first, _, owner, *_ in ranges if first == 0]
        return next((node for node in self.nodes if node.address in owners), None)

    def wait(self, seconds, until=lambda: False):
        end = time.monotonic() + seconds
        while not until():
            if time.monotonic() > end:
                return False
            time.sleep(0.25)
        return True

    @property
    def targets(self):
        return self.topology.bystanders if self.plan.topology == "sentinel" else self.nodes

    def watched_by(self, monitor, name):
        login = {"username": MONITOR, "password": password(MONITOR)}
        return monitor.add(name, [node.address for node in self.targets], **login, sentinel=login)

    def wait_until_found(self, monitor, watch):
        if not self.wait(DISCOVERY_TAKES, lambda: watch.nodes_up >= len(self.named)):
            monitor.check_alive()
            raise TimeoutError(f"the daemon found {watch.nodes_up} of {len(self.named)} nodes")


def _steer_as_operator(node):
    """So that a change to the default user does not lock the harness out."""
    pool = node.server.client.connection_pool
    pool.disconnect()
    pool.reset()
    pool.connection_kwargs.update(username=OPERATOR, password=password(OPERATOR))

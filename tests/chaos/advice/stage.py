"""A deployment under writes that nobody heals, and what its nodes hold."""

import time

import redis

from redismon.demo.lab.process import wait_until
from tests.chaos.advice import files, state
from tests.chaos.advice.flood import flood
from tests.chaos.advice.readiness import readiness
from tests.chaos.advice.unrest import SENTINEL_TAKES, unrest
from tests.chaos.gate.harm import GRACE_SECONDS
from tests.chaos.gate.probes import accepts_writes
from tests.chaos.ledger import ACKNOWLEDGED, KEY_PREFIX, key
from tests.chaos.stage import Stage

# A replica tries to connect once a second, so by then it has tried twice.
QUIET_SECONDS = 3
SETTLING_TAKES = 2 * SENTINEL_TAKES
TAKES = 40


class RepairStage(Stage):
    def __init__(self, lab, loop, plan):
        super().__init__(lab, loop, plan)
        self.lab, self.plan = lab, plan
        self.manager = plan.topology if self.topology.automatic else None
        self.sentinels = self.topology.bystanders if self.manager == "sentinel" else []
        self.gone = set()  # the nodes that nobody can start again
        self.names = {node.address: node.name for node in self.topology.everyone}  # old ones too
        self.state = None
        self._stuck = None
        self._follow_master()

    def at(self, address):
        return next((node for node in self.topology.everyone if node.address == address), None)

    def named(self, name):
        return next(node for node in self.topology.everyone if node.name == name)

    def with_names(self, text):
        for address, name in self.names.items():
            text = text.replace(address, name)
        return text

    def look(self):
        self._follow_master()
        return self.state

    def _follow_master(self):
        """Clients stay with their master for as long as it is one."""
        self.state = now = state.read(self.topology, self.manager)
        if now.masters and self.master.address not in now.masters:
            self.master = self.at(max(now.masters, key=lambda each: len(now.followers(each))))
            self.note(f"clients are sent to {self.master}")
        is_served = self.writing and self.master.address in now.masters
        self._writer.target = self.master if is_served else None

    def start_flood(self):
        self._lab.callback(self._loop.start(flood(self._writer)).cancel)

    def stop_stale_writers(self):
        for writer in self._stale_writers:
            writer.target = None

    def until(self, what, condition):
        if not self.wait(TAKES, until=condition):
            raise TimeoutError(f"waited {TAKES} s for {what}")

    def settle(self, at_most=SETTLING_TAKES):
        """Wait until nothing has changed for a while, and nothing is about to."""
        last, since = self.look(), time.monotonic()

        def is_at_rest():
            nonlocal last, since
            if self.state != last:
                last, since = self.state, time.monotonic()
            waits = unrest(last := self.state)
            # What was stuck the last time is not waited for again.
            patience = () if (last, waits) == self._stuck else waits.values()
            if time.monotonic() - since < max([QUIET_SECONDS, *patience]):
                return False
            if patience:
                self._stuck = (last, waits)
                self.note(f"stuck: {'; '.join(waits)}")
            return True

        return self.wait(at_most, is_at_rest)

    def keys(self, node):
        """The writer's keys in its memory, or in its files if it is stopped."""
        if not node.alive:
            return files.keys_on_disk(node.server.directory)

        def loaded():
            try:
                return [set(node.call("KEYS", f"{KEY_PREFIX}[0-9]*"))]
            except redis.BusyLoadingError:
                return None

        return wait_until(loaded, f"{node} to load its data")[0]

    def _acknowledged(self, before):
        writes = list(self.ledger.writes)
        return {key(w.number) for w in writes if w.fate == ACKNOWLEDGED and w.sent_at < before}

    def held(self):
        """The acknowledged writes that some node holds."""
        held = set().union(*map(self.keys, self.nodes))
        return held & self._acknowledged(before=time.monotonic())

    def readiness(self):
        due = self._acknowledged(before=time.monotonic() - GRACE_SECONDS)
        keys = {node.address: self.keys(node) & due for node in self.nodes if node.alive}
        return readiness(self.look(), keys)

    def is_whole(self):
        """All that can run does, one master takes writes, and each other node could take over."""
        able, now = self.readiness(), self.state
        left = [node for node in self.topology.everyone if node not in self.gone]
        can_elect = self.manager == "sentinel" or (self.manager and self.plan.shards > 2)
        return (
            all(node.alive for node in left)
            and len(now.masters) == 1
            and able.successors == sum(node in left for node in self.nodes) - 1
            and bool(able.votes or not can_elect)
            and not any(view.down for view in now.sentinels.values())
            and all(now.runs(each) for members in now.clusters.values() for each in members)
            and accepts_writes(self.master)
        )

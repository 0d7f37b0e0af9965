"""Stops a node and starts it again, in each way that the gate has to allow for."""

from contextlib import suppress

import redis

from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.mutate.stage import TAKEOVER, news, replication
from tests.chaos.network import CUT

# Enough for a second election after a split vote.
TAKEOVER_TAKES = 45


class Stopper:
    """`known` are the faults from before the stop. It ends at the first new one."""

    def __init__(self, stage, node, known, approved):
        self.lasting = {}  # of the known faults, those that were also there afterwards
        self.promoted = None
        self._stage, self._node, self._known, self._approved = stage, node, known, approved

    def harms(self):
        for moment, faults in self._moments():
            self._stage.note(f"{moment}: {faults or 'all is well'}")
            self.lasting |= {what: why for what, why in faults.items() if what in self._known}
            if harms := news(faults, self._known):
                return tuple(f"{moment}, {what} fails: {why}" for what, why in harms.items())
        return ()

    def _moments(self):
        stage, node = self._stage, self._node
        if node not in stage.nodes:
            yield f"with {node} stopped", self._without_sentinel()
            yield f"with {node} back", stage.start(node)
            return
        if node is stage.master():
            stage.pause_client()
            stage.stop(node)
            yield f"with {node} back at once", stage.start(node) or self._faults()
        if node is stage.master():
            yield "after a failover", self._fail_over(node) or self._faults()
        else:
            stage.stop(node)
            yield f"with {node} stopped", self._faults()
        yield f"with {node} back later", stage.start(node) or self._faults()

    def _faults(self):
        return self._stage.faults(self._known)

    def _without_sentinel(self):
        """The others must still be able to fail over."""
        self._stage.stop(self._node)
        return self._fail_over(self._stage.master())

    def _fail_over(self, master):
        stage = self._stage
        replicas = [node for node in stage.nodes if node is not master]
        stage.pause_client()
        if stage.topology.automatic:
            self._favour_the_mutated(master, replicas)
        stage.stop(master)
        stage.network.restore()
        if not stage.topology.automatic:
            self._promote(master, replicas)

        def masters():
            return [node for node in replicas if replication(node).get("role") == "master"]

        patience = TAKEOVER_TAKES if stage.topology.automatic else 0
        if not stage.wait(patience, lambda: masters() and stage.master() is not master):
            return {TAKEOVER: "no replica took over"}
        self.promoted = stage.master()
        stage.note(f"{self.promoted} took over")
        return {}

    def _favour_the_mutated(self, master, replicas):
        """Either of two equal replicas may be elected, so put the other one a write behind."""
        mutated = self._stage.named[self._stage.plan.mutated]
        if mutated in replicas and (others := [node for node in replicas if node is not mutated]):
            self._stage.network.impair(master, others, CUT)
            with suppress(redis.RedisError):
                master.call("SETEX", f"{KEY_PREFIX}ahead", 60, 1)
            self._stage.pause_client()

    def _promote(self, master, replicas):
        """As an operator would. If the gate approved no replica, its refusal covers the best."""
        willing = [node for node in replicas if replication(node).get("slave_priority") != 0]
        willing.sort(key=lambda node: node.name == self._stage.plan.mutated)
        if not (successor := self._approved or next(iter(willing), None)):
            return
        self._stage.appointed = successor
        for node in replicas:
            with suppress(redis.RedisError):
                node.follow(None if node is successor else successor)
        with master.server.config_file.open("a") as file:
            file.write(f"replicaof {successor.host} {successor.port}\n")

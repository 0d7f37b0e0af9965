"""Stops a node and starts it again, in each way that the gate has to allow for."""

import re
from contextlib import suppress

import redis

from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.mutate.stage import TAKEOVER, news, replication
from tests.chaos.network import CUT
from tests.chaos.topologies import FAILURE_TIMEOUT_MS, GROUP

# Enough for a second election after a split vote.
TAKEOVER_TAKES = 45
HEAD_START = FAILURE_TIMEOUT_MS / 1000 + 3
NO_TAKEOVER = {TAKEOVER: "no replica took over"}
GAVE_UP = {TAKEOVER: "Sentinel gave up, and waits twice its failover-timeout to try again"}
ABORT = re.compile(r"-failover-abort-(?!not-elected)")


def _is_rewriting(node):
    info = node.server.info("persistence") if node.alive else {}
    return info.get("aof_rewrite_in_progress") or info.get("aof_rewrite_scheduled")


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
            # The gate was asked about a deployment at rest, and not about one that has just synced.
            stage.wait(HEAD_START, lambda: not any(map(_is_rewriting, stage.nodes)))
            yield "after a failover", self._fail_over(node) or self._faults()
        else:
            stage.stop(node)
            yield f"with {node} stopped", self._faults()
        yield f"with {node} back later", stage.start(node) or self._faults()

    def _faults(self):
        return self._stage.faults(self._known)

    def _without_sentinel(self):
        """The others must still be able to fail over."""
        stage, master = self._stage, self._stage.master()
        stage.stop(self._node)
        if (faults := self._fail_over(master)) != GAVE_UP:
            return faults
        # That Sentinel could have been elected before the stop too.
        self.lasting |= GAVE_UP
        return {} if stage.wait(TAKEOVER_TAKES, lambda: self._is_replaced(master)) else NO_TAKEOVER

    def _fail_over(self, master):
        stage = self._stage
        replicas = [node for node in stage.nodes if node is not master]
        stage.pause_client()
        if stage.topology.automatic:
            self._favour_the_mutated(master, replicas)
        aborts_before = self._aborts()
        stage.stop(master)
        stage.network.restore()
        if not stage.topology.automatic:
            self._promote(master, replicas)

        def is_decided():
            return self._is_replaced(master) or self._aborts() > aborts_before

        self._let_the_mutated_lead(is_decided)
        stage.wait(TAKEOVER_TAKES if stage.topology.automatic else 0, is_decided)
        if self._aborts() > aborts_before:
            return GAVE_UP
        if not self._is_replaced(master):
            return NO_TAKEOVER
        self.promoted = stage.master()
        stage.note(f"{self.promoted} took over")
        return {}

    def _is_replaced(self, master):
        roles = [replication(node).get("role") for node in self._stage.nodes]
        return "master" in roles and self._stage.master() is not master

    def _aborts(self):
        """Failovers that an elected Sentinel could not carry out. A split vote is not one."""
        logs = (each.server.log.read_text() for each in self._stage.topology.bystanders)
        return sum(len(ABORT.findall(log)) for log in logs)

    def _favour_the_mutated(self, master, replicas):
        """Either of two equal replicas may be elected, so put the other one a write behind."""
        mutated = self._stage.named[self._stage.plan.mutated]
        if mutated in replicas and (others := [node for node in replicas if node is not mutated]):
            self._stage.network.impair(master, others, CUT)
            with suppress(redis.RedisError):
                master.call("SETEX", f"{KEY_PREFIX}ahead", 60, 1)
            self._stage.pause_client()

    def _let_the_mutated_lead(self, until):
        """Any Sentinel may be elected. For a while the others vote, but begin no failover."""
        stage = self._stage
        if (mutated := stage.named[stage.plan.mutated]) in stage.nodes:
            return
        others = [each for each in stage.topology.bystanders if each.alive and each is not mutated]
        for each in others:
            each.call("SENTINEL", "SET", GROUP, "quorum", stage.plan.sentinels + 1)
        stage.wait(HEAD_START, until)
        for each in others:
            each.call("SENTINEL", "SET", GROUP, "quorum", stage.plan.quorum)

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

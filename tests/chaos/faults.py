"""Does each kind of fault to a stage. What a fault breaks stays broken until the healing."""

import time

import redis

from tests.chaos.network import BLACK_HOLE, CUT, MONITOR, THROTTLE

FAILOVER_TAKES = 15
REJOINING_TAKES = 20


class ImpossibleError(Exception):
    """An earlier fault has left nothing for this one to strike."""


class Saboteur:
    def __init__(self, stage, monitor):
        self._stage, self._monitor = stage, monitor
        self._topology, self._network = stage.topology, stage.network
        self._note, self._wait = stage.note, stage.wait
        # When a node, a link or the monitor's view went out.
        self._outage_since = None
        self._ended_outage = 0
        self._only_links_are_out = True

    @property
    def longest_outage(self):
        lasting = time.monotonic() - self._outage_since if self._outage_since else 0
        return max(lasting, self._ended_outage)

    def inflict(self, fault):
        self._stage.audit()
        began = time.monotonic()
        try:
            getattr(self, f"_{fault.kind}")(fault)
        except (ImpossibleError, redis.ResponseError) as error:
            self._note(f"{fault.kind} went no further: {error}")
        self._wait(fault.seconds)
        if self._outage_since and self._is_outage_bypassed():
            self._note("no replica uses a broken link any more")
            self._ended_outage, self._outage_since = began - self._outage_since, None

    def _is_outage_bypassed(self):
        """A promotion can give each replica an upstream that it can reach."""
        topology = self._topology
        if topology.automatic or not self._only_links_are_out or not topology.whole():
            return False
        links = ((node, topology.at(node.upstream_host)) for node in self._stage.nodes)
        return not any(self._network.is_impaired(*link) for link in links)

    def _outage(self, text):
        self._only_links_are_out = False
        self._link_outage(text)

    def _link_outage(self, text):
        self._note(text)
        self._outage_since = self._outage_since or time.monotonic()

    def _master(self):
        if not self._stage.master.answers:
            raise ImpossibleError("the master does not answer")
        return self._stage.master

    def _replica(self, fault):
        replicas = [node for node in self._stage.nodes if node.answers and not node.is_master]
        if not (replicas := [node for node in replicas if node is not self._stage.master]):
            raise ImpossibleError("no replica answers")
        return replicas[fault.pick % len(replicas)]

    def _victim(self, fault):
        on_master = fault.on_master and self._stage.master.answers
        return self._master() if on_master else self._replica(fault)

    def _kill(self, fault):
        self._outage(f"kill -9 {(victim := self._victim(fault))}")
        victim.kill()

    def _freeze(self, fault):
        self._outage(f"SIGSTOP {(victim := self._victim(fault))}")
        victim.freeze()

    def _restart(self, fault):
        victim = self._victim(fault)
        self._note(f"{'SIGTERM' if fault.gentle else 'kill -9'} {victim}")
        (victim.stop if fault.gentle else victim.kill)()
        self._wait(fault.gap)
        self._start(victim)

    def _start(self, node):
        self._note(f"start {node}")
        node.start()

    def _cut(self, fault):
        self._impair_links(fault, CUT, self._link_outage)

    def _black_hole(self, fault):
        self._impair_links(fault, BLACK_HOLE, self._link_outage)

    def _throttle(self, fault):
        self._impair_links(fault, THROTTLE, self._note)

    def _impair_links(self, fault, how, note):
        """A master's links to all its replicas, or a replica's link to its upstream."""
        victim = self._victim(fault)
        if victim is self._stage.master:
            peers = [node for node in self._stage.nodes if node is not victim]
        else:
            peers = [self._topology.at(victim.upstream_host)]
        note(f"{how} between {victim} and {', '.join(map(str, peers))}")
        self._network.impair(victim, peers, how)

    def _isolation(self, fault):
        self._isolate(self._victim(fault), CUT if fault.gentle else BLACK_HOLE)

    def _isolate(self, node, how):
        self._outage(f"isolate {node} from every other server ({how})")
        self._network.impair(node, self._topology.everyone, how)

    def _promotion(self, fault):
        """Gently, the old master is made a replica at once; otherwise only by the healing."""
        successor = self._replica(fault)
        self._note(f"force a failover, to {successor} if there is a choice")
        self._topology.promote(successor, but=None if fault.gentle else self._stage.master)

    def _planned_failover(self, fault):
        master = self._master()
        below = [n for n in self._stage.nodes if n.answers and n.upstream_host == master.host]
        if not below:
            raise ImpossibleError("the master has no replica")
        self._hand_over(below[fault.pick % len(below)])

    def _hand_over(self, successor):
        stage, old = self._stage, self._stage.master
        self._note(f"pause the writer, and hand over to {successor} if there is a choice")
        stage.writing = False
        try:
            self._wait(0.5)
            self._topology.hand_over(successor)
            self._wait(5, until=lambda: stage.master is not old)
        except TimeoutError:
            old.call("FAILOVER", "ABORT")
            raise ImpossibleError("the replica did not take over") from None
        finally:
            stage.writing = True

    def _replace(self, old, successor):
        if not self._topology.automatic:
            self._note(f"promote {successor}")
            self._topology.promote(successor, but=old)
        if not self._wait(FAILOVER_TAKES, until=lambda: self._stage.master is not old):
            raise ImpossibleError("no replica took over")

    def _crash_and_replace(self, fault):
        old, successor = self._master(), self._replica(fault)
        self._note(f"kill -9 {old}")
        old.kill()
        self._wait(fault.gap)
        self._replace(old, successor)
        self._wait(3 + fault.gap)
        self._start(old)
        return old

    def _failback(self, fault):
        """Gently, the old master catches up before it leads again; otherwise it does not."""
        old = self._crash_and_replace(fault)
        if fault.gentle or self._topology.automatic:
            if not self._topology.automatic:
                self._note(f"make {old} a replica")
                self._topology.mend()
            if not self._wait(REJOINING_TAKES, until=lambda: old.synced):
                raise ImpossibleError(f"{old} did not rejoin")
            self._hand_over(old)
        else:
            self._wait(fault.gap)
            self._note(f"point every node at {old}")
            self._topology.promote(old)

    def _stale_client(self, fault):
        """The old master returns from a crash, or gently, was only out of its peers' reach."""
        if fault.gentle:
            old, successor = self._master(), self._replica(fault)
            self._isolate(old, BLACK_HOLE)
            self._replace(old, successor)
        else:
            old = self._crash_and_replace(fault)
        self._stage.add_stale_writer(old)

    def _dead_host(self, fault):
        """Gently, it reboots and refuses connections; otherwise it answers nothing."""
        host = self._victim(fault).host
        self._lose([node for node in self._topology.everyone if node.host == host], fault)

    def _lost_sentinels(self, fault):
        """One or two of the three. The last tells the writer where the master is."""
        self._lose(self._topology.bystanders[: 1 + fault.on_master], fault)

    def _lose(self, nodes, fault):
        nodes = [node for node in nodes if node.alive]
        sentinels = [each for each in self._topology.bystanders if each.alive]
        if not nodes or (self._topology.automatic and set(sentinels) <= set(nodes)):
            raise ImpossibleError("too few servers are left")
        self._outage(f"lose {', '.join(map(str, nodes))}{' silently' * (not fault.gentle)}")
        for node in nodes:
            if not fault.gentle:
                self._network.impair(node, [MONITOR, *self._topology.everyone], BLACK_HOLE)
            node.kill(refuses=fault.gentle)

    def _monitor_cut_off(self, fault):
        how = CUT if fault.gentle else BLACK_HOLE
        self._outage(f"cut the monitor off from every server ({how})")
        self._network.impair(MONITOR, self._topology.everyone, how)

    def _monitor_restart(self, fault):
        self._note("stop the monitor")
        self._monitor.stop()
        self._wait(fault.gap)
        self._note("start the monitor")
        self._monitor.start()

"""Causes faults that stay until someone acts."""

import redis

from redismon.demo.lab.process import CLUSTER_BUS_OFFSET, wait_until
from tests.chaos.advice import files
from tests.chaos.advice.state import priorities
from tests.chaos.gate.probes import running
from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.network import CUT

BALLAST = {f"{KEY_PREFIX}ballast:{n}": "b" * 10_000 for n in range(400)}
SMALL_BACKLOG, SMALL_BUFFER = 16 * 1024, 64 * 1024
SAVE_MICROSECONDS_PER_KEY = 3000
SOME_WRITES = 20


class Breaker:
    """A fault that leaves the deployment looking whole returns a test of whether it still lasts."""

    def __init__(self, stage):
        self._stage, self._topology = stage, stage.topology
        self._master = stage.master
        self._tests = []

    def cause(self, faults):
        stage = self._stage
        stage.until("the first writes", lambda: all(map(stage.keys, stage.nodes)))
        for fault in faults:
            stage.note(f"fault: {fault}")
            if test := getattr(self, f"_{fault.kind}")(fault, stage.named(fault.replica)):
                self._tests.append(test)

    def lasts(self):
        return not self._stage.is_whole() or any(test() for test in self._tests)

    def _no_persistence(self, fault, replica):
        def lasts():
            master = self._stage.master
            return not (master.info()["aof_enabled"] or _setting(master, "save"))

        return lasts

    def _failed_save(self, fault, replica):
        files.break_saves(self._master)

        def has_failed():
            _try(self._master, "BGSAVE")
            return self._master.info()["rdb_last_bgsave_status"] == "err"

        self._stage.until("a save to fail", has_failed)
        return lambda: self._master.alive and files.saves_are_broken(self._master)

    def _full_memory(self, fault, replica):
        limit = self._add_ballast() * 3 // 4
        for node in self._stage.nodes:
            _configure(node, maxmemory=limit)

    def _small_replica(self, fault, replica):
        """It would evict once promoted. Only advice can do that, since it is never elected."""
        limit = self._add_ballast() // 3
        _configure(replica, maxmemory=limit, maxmemory_policy="allkeys-random", replica_priority=0)
        if self._stage.manager == "cluster":
            _configure(replica, cluster_replica_no_failover="yes")

        def is_known():
            lists = (priorities(each) for each in self._stage.sentinels)
            return all(each[replica.address] == 0 for each in lists)

        self._stage.until("the Sentinels to read its priority", is_known)

    def _small_backlog(self, fault, replica):
        for node in self._stage.nodes:
            _configure(node, repl_backlog_size=SMALL_BACKLOG)
        self._stage.start_flood()
        return lambda: self._stage.master.info()["repl_backlog_size"] <= SMALL_BACKLOG

    def _small_buffer(self, fault, replica):
        """Every replica needs a full sync, during which more is written than the buffer holds."""
        stage, master = self._stage, self._master
        self._small_backlog(fault, replica)
        for node in stage.nodes:
            _configure(node, client_output_buffer_limit=f"replica {SMALL_BUFFER} 0 0")
        master.config("SET", "rdb-key-save-delay", SAVE_MICROSECONDS_PER_KEY)
        stage.network.impair(master, stage.nodes[1:], CUT)
        cut_at = master.info()["master_repl_offset"]
        # A master that refuses writes never gets that far.
        stage.wait(5, lambda: master.info()["repl_backlog_first_byte_offset"] > cut_at)
        stage.network.restore()
        limits = "client-output-buffer-limit"
        return lambda: f"slave {SMALL_BUFFER} " in _setting(stage.master, limits)

    def _writable_replica(self, fault, replica):
        stage = self._stage
        _configure(replica, replica_read_only="no")
        if fault.variant == "own writes":
            stage.add_stale_writer(replica)
            stage.wait(5, lambda: len(stage.keys(replica) - stage.keys(self._master)) > SOME_WRITES)
            stage.stop_stale_writers()
        else:
            for key in sorted(stage.keys(replica))[:150]:
                replica.call("DEL", key)
        return lambda: replica.alive and _setting(replica, "replica-read-only") == "no"

    def _broken_link(self, fault, replica):
        self._break_link(replica, fault.variant)
        self._let_writes_pass()

    def _dead_replica(self, fault, replica):
        if fault.variant == "writes need it":
            wanted = self._master.info()["connected_slaves"]
            for node in self._stage.nodes:
                _configure(node, min_replicas_to_write=wanted)
        self._kill([replica], fault)

    def _hand_promoted(self, fault, replica):
        """The variant says which of the two masters takes writes afterwards."""
        stage = self._stage
        if not replica.alive:
            return
        if fault.variant in ("no writes", "new"):
            stage.writing = False
            stage.wait(5, lambda: self._writes_have_reached(replica))
        replica.follow(None)
        if fault.variant == "new":
            stage.master, stage.writing = replica, True
        elif fault.variant == "both":
            stage.add_stale_writer(replica)
        self._let_writes_pass()

    def _dead_sentinels(self, fault, replica):
        sentinels = self._stage.sentinels
        self._kill(sentinels[: len(sentinels) // 2 + (fault.variant != "minority")], fault)

    def _dead_sentinels_and_master(self, fault, replica):
        self._dead_sentinels(fault, replica)
        self._dead_master(fault, replica)

    def _dead_master(self, fault, replica):
        self._kill([self._master], fault)

    def _follows_itself(self, fault, replica):
        self._restart_as_replica(self._master, fault.variant)

    def _follows_its_replica(self, fault, replica):
        self._restart_as_replica(replica, fault.variant)

    def _back_empty(self, fault, replica):
        self._break_link(replica, fault.variant)
        self._master.kill()
        files.move_data_away(self._master)
        self._master.start()

    def _back_older(self, fault, replica):
        self._save(self._master)
        backup = files.back_up(self._master)
        self._let_writes_pass()
        self._break_link(replica, fault.variant)
        self._master.kill()
        files.restore(self._master, backup)
        self._master.start()

    def _old_address(self, fault, replica):
        master = self._master
        others = [node for node in running(self._stage.nodes[1:]) if node is not replica]
        if fault.variant == "failed over":
            master.kill()
            for successor in others:
                successor.follow(None)
            return
        followers = [node for node in others if node.upstream_host == master.host]
        self._stop_with_data(master)
        self._move(master, self._stage.lab.port())
        master.start()
        for node in followers:
            node.follow(master)

    def _no_majority(self, fault, replica):
        others = self._topology.bystanders[::2]
        with_own = fault.variant == "with its master" or not others
        self._kill([self._master, *others[1:]] if with_own else others, fault)

    def _lost_identity(self, fault, replica):
        node = self._master if fault.variant == "master" else replica
        if node not in self._stage.gone:
            self._stop_with_data(node)
            (node.server.directory / "nodes.conf").unlink()
            node.start()

    def _new_ports(self, fault, replica):
        """All members move at once, so that none can tell the others where it is."""
        lab, members = self._stage.lab, running(self._topology.everyone)
        # Redis 6 cannot choose its bus port.
        can_choose = bool(self._master.config("GET", "cluster-port"))
        for node in members:
            self._stop_with_data(node)
        for node in members:
            port = lab.port(cluster_bus=True)
            self._move(node, port, lab.port() if can_choose else port + CLUSTER_BUS_OFFSET)
            if can_choose:
                files.set_directive(node, "cluster-port", node.ports[1])
            node.start()

    def _add_ballast(self):
        """Gives the memory that the master then uses."""
        _try(self._master, "MSET", *(word for pair in BALLAST.items() for word in pair))
        self._stage.wait(5, lambda: all(n.info()["used_memory"] > 4e6 for n in self._stage.nodes))
        return self._master.info()["used_memory"]

    def _break_link(self, replica, how):
        if not replica.alive or replica.is_master:
            return
        if how == "cut":
            self._stage.network.impair(replica, [self._topology.at(replica.upstream_host)], CUT)
        elif how == "wrong address":
            replica.call("REPLICAOF", replica.upstream_host, self._stage.lab.port())
            replica.config("REWRITE")
        else:
            _configure(replica, masterauth="outdated" if how == "wrong masterauth" else "")
            replica.call("CLIENT", "KILL", "TYPE", "master")
        self._stage.until(f"the link of {replica} to break", lambda: not replica.synced)

    def _let_writes_pass(self):
        writes = self._stage.ledger.writes
        wanted = len(writes) + SOME_WRITES
        self._stage.wait(2, lambda: len(writes) >= wanted)

    def _writes_have_reached(self, replica):
        before = self._stage.keys(self._master)
        return self._stage.keys(replica) >= before and all(
            write.position for write in self._stage.ledger.writes[-1:]
        )

    def _kill(self, nodes, fault):
        for node in nodes:
            node.kill()
            if fault.for_good:
                files.move_data_away(node)
                self._stage.gone.add(node)

    def _save(self, node):
        files.mend_saves(node)  # or it could not start again
        wait_until(lambda: _try(node, "SAVE"), f"{node} to save")

    def _stop_with_data(self, node):
        if node.alive:
            self._save(node)
            node.kill()

    def _restart_as_replica(self, upstream, variant):
        master = self._master
        if variant == "empty":
            master.kill()
            files.move_data_away(master)
        else:
            self._stop_with_data(master)
        files.set_upstream(master, upstream)
        master.start()

    def _move(self, node, port, bus_port=None):
        self._stage.names[node.address] = f"{node}-before-it-moved"
        node.move(port, bus_port)
        files.set_directive(node, "port", port)
        self._stage.names[node.address] = node.name


def _configure(node, **settings):
    """In a way that outlasts a restart."""
    if node.alive:
        for name, value in settings.items():
            node.config("SET", name.replace("_", "-"), value)
        node.config("REWRITE")


def _setting(node, name):
    return node.config("GET", name)[1]


def _try(node, *words):
    """The other fault of the episode, or a save under way, may make the server refuse."""
    try:
        return node.call(*words)
    except redis.ResponseError:
        return None

"""One real server behind its relay."""

import functools
import subprocess
import time

from redismon.demo.lab.lab import QUICK
from redismon.demo.lab.process import CLUSTER_BUS_OFFSET, reserve_port, wait_until
from redismon.demo.lab.server import LabServer

PERSISTENCE = {"none": {}, "rdb": {"save": "10 1"}, "aof": {"appendonly": "yes"}}


@functools.cache
def is_redis_6(program):
    return b" v=6." in subprocess.run([program, "--version"], capture_output=True).stdout


class Node:
    def __init__(self, lab, network, name, program, options, sentinel=False, beside=None):
        in_cluster = "cluster_enabled" in options
        self.name = name
        self.port = reserve_port(lab, cluster_bus=in_cluster)
        self.ports = [self.port, self.port + CLUSTER_BUS_OFFSET] if in_cluster else [self.port]
        # Made from a port that is ours alone, so that no other run has these addresses.
        suffix = "{}.{}".format(*divmod(self.port, 256))
        self.hidden_host = f"127.1.{suffix}"
        self.host = beside.host if beside else f"127.2.{suffix}"
        self.address = f"{self.host}:{self.port}"
        self.alive = self.frozen = False
        self.starts = 0
        self.acts = []  # (Unix time, "killed", "frozen" or None when it answers again)
        self.password = options.get("requirepass")
        self.config_command = options.get("rename_command", "CONFIG").split()[-1]
        self._network = network

        options = {**options, "bind": self.hidden_host, "protected_mode": "no"}
        if not is_redis_6(program):  # which calls from the address that it listens on
            options["bind_source_addr"] = self.hidden_host
        if in_cluster:
            options["cluster_announce_ip"] = self.host
        if sentinel:
            options["sentinel"] = [*options["sentinel"], f"announce-ip {self.host}"]
        else:
            options = {**QUICK, **options}
        flags = ["--sentinel"] if sentinel else []
        self.server = LabServer(lab.directory(), self.port, options, flags=flags, program=program)
        self.call, self.info = self.server.call, self.server.info
        lab.callback(self.server.kill)
        lab.servers.append(self.server)
        network.introduce(self)
        self.start()

    def __str__(self):
        return self.name

    @property
    def answers(self):
        return self.alive and not self.frozen

    @property
    def is_master(self):
        return self.info("replication")["role"] == "master"

    @property
    def upstream_host(self):
        return self.info("replication").get("master_host")

    @property
    def synced(self):
        return self.info("replication").get("master_link_status") == "up"

    def start(self):
        self._network.unplug(self)
        self.server.start()
        self._network.plug(self)
        wait_until(lambda: not self.info().get("loading"), f"{self} to load its data", every=0.02)
        self.alive = True
        self.starts += 1
        self.acts.append((time.time(), None))

    def kill(self, refuses=True):
        self.acts.append((time.time(), "killed"))
        if refuses:
            self._network.unplug(self)
        self.server.kill()
        self.alive = self.frozen = False

    def stop(self):
        self.server.stop()
        self.kill()

    def freeze(self):
        self.acts.append((time.time(), "frozen"))
        self.server.freeze()
        self.frozen = True

    def thaw(self):
        self.server.thaw()
        self.acts.append((time.time(), None))
        self.frozen = False

    def follow(self, upstream):
        """Become its replica, or a master if it is None, in a way that outlasts a restart."""
        self.call("REPLICAOF", *((upstream.host, upstream.port) if upstream else ("NO", "ONE")))
        self.config("REWRITE")

    def config(self, *words):
        """CONFIG, under the name that this server has for it."""
        return self.call(self.config_command, *words)

    def move(self, port, bus_port=None):
        """Be known by other ports from the next start. The caller puts them in the file."""
        self.port = self.server.port = port
        self.ports = [port, bus_port] if bus_port else [port]
        self.address = f"{self.host}:{port}"

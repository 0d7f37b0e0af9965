"""One deployment with its clients, and what they and the servers say is wrong."""

import socket
import threading
import traceback
from contextlib import suppress

import redis
from redis.utils import str_if_bytes

from redismon.demo.lab.load import pack
from tests.chaos.application import APP, OPERATOR, connection_to, password
from tests.chaos.node import Node
from tests.chaos.outcomes.clients import Reader, Visitor, Writer, stored_keys
from tests.chaos.stage import ClientStage

VALUE = "x" * 200
READ_EVERY, ROUTE_EVERY, INSPECT_EVERY = 1, 1, 2
POURING_TAKES = 30
LAST_REPLY = b"poured"
# If one of these changes on any node, something has happened to the servers themselves.
STEADY_FIELDS = (
    *("run_id", "role", "master_link_status", "connected_slaves", "sync_full", "sync_partial_ok"),
    *("master_port", "rdb_last_bgsave_status", "aof_last_write_status", "master_replid"),
    *("cluster_state", "cluster_known_nodes", "cluster_slots_ok", "own_slots"),
)


class RefusedError(Exception):
    pass


class OutcomeStage(ClientStage):
    """redismon has no part in it."""

    def __init__(self, lab, loop, plan):
        super().__init__(lab, loop, plan)
        self.serving = self.nodes[0]  # where the clients go
        self.clients_rest = False
        self.errors = []  # of the harness's own threads
        self.failed_batches = []  # of the background work
        self.faults = []  # of the servers
        self._over = threading.Event()
        self._usual, self._written, self._inspectors = {}, 0, {}
        lab.callback(self._over.set)
        self.pour(b"".join(pack("SET", key, VALUE) for key in stored_keys(plan)))
        self.writer, self.reader = Writer(self), Reader(self)
        self.clients = [self.writer, Visitor(self), self.reader]
        for client in self.clients:
            self.repeat(client.attempt, READ_EVERY if client is self.reader else plan.pause)
        self.repeat(self.route, ROUTE_EVERY)
        self.note("the deployment has its data and its clients")

    @property
    def is_over(self):
        return self._over.is_set()

    def rest(self, seconds):
        """Says whether the deployment is still there."""
        return not self._over.wait(seconds)

    def repeat(self, action, pause, after=0):
        """In a thread, until the end. With no pause, it is done once."""

        def keep_going():
            delay = after
            try:
                while delay is not None and self.rest(delay):
                    action()
                    delay = pause
            except Exception:
                if not self.is_over:
                    self.errors.append(traceback.format_exc())

        threading.Thread(target=keep_going, daemon=True).start()

    def check_harness(self):
        if self.errors:
            raise RuntimeError(f"a thread of the harness failed:\n{self.errors[0]}")

    def route(self):
        with suppress(redis.RedisError):
            if (master := self.master()) and master is not self.serving:
                self.note(f"clients are sent to {master}")
                self.serving = master

    def as_operator(self, node, timeout):
        return connection_to(node, OPERATOR, password(OPERATOR), timeout)

    def hold(self, connection):
        """Keep it open until the end."""
        self._lab.callback(connection.disconnect)
        return connection

    def empty_server(self):
        """Another master of the same version, which nobody watches."""
        options = self.plan.options("e")
        node = Node(self._lab, self.network, "e", self.plan.program, options)
        self._lab.callback(self._over.set)  # before that server ends
        return node

    def pour(self, requests, user=APP):
        """Send packed commands to the master. Many cost little, because no reply is parsed."""
        node, replies = self.serving, bytearray(b"\n")
        with socket.create_connection((node.hidden_host, node.port), POURING_TAKES) as server:
            server.sendall(pack("AUTH", user, password(user)) + requests + pack("ECHO", LAST_REPLY))
            while not replies.endswith(LAST_REPLY + b"\r\n"):
                if not (more := server.recv(1 << 18)):
                    raise ConnectionResetError
                replies += more
                if (place := replies.find(b"\n-", -len(more) - 1)) >= 0:
                    raise RefusedError(replies[place + 2 :].splitlines()[0].decode())

    def watch_servers(self):
        """From now on, note in `faults` how they differ from now."""
        for node in self.nodes:
            self._inspectors[node] = self.hold(self.as_operator(node, INSPECT_EVERY))
            self._usual[node] = self._read(node)
        self.repeat(self._inspect, INSPECT_EVERY, after=INSPECT_EVERY / 2)

    def _read(self, node):
        connection, text = self._inspectors[node], ""
        for command in ["INFO", "CLUSTER INFO"][: 1 + (self.plan.topology == "cluster")]:
            connection.send_command(*command.split())
            text += str_if_bytes(connection.read_response())
        if self.plan.topology == "cluster":
            connection.send_command("CLUSTER", "NODES")
            members = str_if_bytes(connection.read_response()).splitlines()
            [myself] = [line.split() for line in members if "myself" in line]
            text += f"own_slots:{[each for each in myself[8:] if not each.startswith('[')]}"
        return dict(line.split(":", 1) for line in text.splitlines() if ":" in line)

    def _inspect(self):
        found, masters, written = [], [], self._written
        for node in self.nodes:
            if self.is_over:
                return
            try:
                now = self._read(node)
            except redis.RedisError as error:
                if not self._answers_again(node, error):
                    found.append(f"{node} does not answer")
                continue
            changed = (
                name for name in STEADY_FIELDS if now.get(name) != self._usual[node].get(name)
            )
            found += [f"{name} of {node} changed" for name in changed]
            if now["role"] == "master":
                masters.append(node)
                self._written = int(now["master_repl_offset"])
            elif int(now["slave_repl_offset"]) < written:
                found.append(f"{node} is behind")
        for fault in found:
            if fault not in self.faults:
                self.faults.append(fault)
                self.note(fault)
        if self.plan.clients_follow and len(masters) == 1 and self.appointed not in masters:
            self.appointed = masters[0]

    def _answers_again(self, node, error):
        """A connection that was only closed is no fault of the server."""
        with suppress(redis.RedisError):
            return (
                isinstance(error, redis.ConnectionError) and not self.is_over and self._read(node)
            )
        return False

"""Draws a cause from the commands that a running server lists, and carries it out."""

import functools
import random
import shlex
from contextlib import suppress
from dataclasses import dataclass

import redis

from tests.chaos.outcomes.arguments import ARGUMENTS, LEFT_OUT, WEIGHTS, Scene
from tests.chaos.topologies import fields

CONTAINERS = ("client", "config", "acl", "cluster", "script", "debug")
# Redis 6 lists these without their subcommands.
CONTAINERS_IN_REDIS_6 = ("latency", "module", "slowlog")
FOR_A_REPLICA = ("cluster|failover", "cluster|replicate", "cluster|reset")
ON_THE_MASTER, REPEATED = 0.88, 0.4
PAUSES = (1, 2, 4, 8)
# A second one would undo the first, or meet a server that is gone.
ONLY_ONCE = ("swapdb", "shutdown", "script|debug", "monitor", "debug|restart")
# Their sender stays connected, and reads no more.
STREAMS = ("sync", "psync")
# They empty the server before they find that its file is missing, so an error is no refusal.
EMPTY_FIRST = ("debug|reload", "debug|loadaof")
REFUSAL_TAKES, LONGEST_COMMAND, DRAWS = 0.5, 60, 30


@dataclass(frozen=True)
class Cause:
    name: str
    line: str
    node: str
    pause: float | None = None  # before each repetition

    @property
    def changes_configuration(self):
        return self.name in ("config|set", "acl|setuser", "acl|deluser")

    def __str__(self):
        again = f", again after each {self.pause} s" if self.pause else ""
        return f"{self.line} on {self.node}{again}"


def listed_commands(ask, in_cluster):
    """With `|` before a subcommand. `ask` gives a reply's lines."""
    names = {*ask("ACL", "CAT", "admin"), *ask("ACL", "CAT", "dangerous")}
    for container in (*CONTAINERS, *CONTAINERS_IN_REDIS_6):
        names.discard(container)
        if in_cluster or container != "cluster":
            entries = (line for line in ask(container, "HELP")[1:] if line[:1].isupper())
            names |= {f"{container}|{line.split()[0].lower()}" for line in entries}
    return sorted(name for name in names if in_cluster or not name.startswith("cluster|"))


def drawable(names):
    return [name for name in names if name in ARGUMENTS and not LEFT_OUT.match(name)]


def command_line(name, scene):
    return f"{name.replace('|', ' ').upper()} {ARGUMENTS[name](scene)}".strip()


class Administrator:
    def __init__(self, stage):
        self._stage = stage
        self._dice = random.Random(stage.plan.dice_seed)
        self._connections = {
            node: stage.hold(stage.as_operator(node, LONGEST_COMMAND)) for node in stage.nodes
        }
        master, in_cluster = stage.nodes[0], stage.plan.topology == "cluster"
        self._names = drawable(listed_commands(functools.partial(self._ask, master), in_cluster))
        self._empty_server = functools.cache(self._start_empty_server)

    def act(self):
        """Gives the first cause that the server does not refuse at once."""
        dice, (master, replica, *_) = self._dice, self._stage.nodes
        for _ in range(DRAWS):
            [name] = dice.choices(self._names, [WEIGHTS.get(each, 1) for each in self._names])
            on_master = dice.random() < ON_THE_MASTER and name not in FOR_A_REPLICA
            node, peer = (master, replica) if on_master else (replica, master)
            repeats = dice.random() < REPEATED and name not in ONLY_ONCE
            line = command_line(name, self._scene(node, peer))
            cause = Cause(name, line, node.name, dice.choice(PAUSES) if repeats else None)
            if refusal := self._begin(cause, node):
                self._stage.note(f"{node} refuses {line}: {refusal}")
            else:
                self._stage.note(str(cause))
                return cause
        raise RuntimeError("the server refuses every command")

    def _begin(self, cause, node):
        connection, is_answered = self._send(cause, node), cause.name in STREAMS
        try:
            if not is_answered and connection.can_read(REFUSAL_TAKES):
                is_answered = True
                connection.read_response()
        except redis.ResponseError as error:
            if cause.name not in EMPTY_FIRST:
                return str(error)
        except redis.ConnectionError:  # the command ended the server
            connection.disconnect()
            is_answered = True
        if cause.name == "script|debug":  # the session begins with the next script
            connection.send_command("EVAL", "return 1", 0)

        def repeat():
            nonlocal is_answered
            with suppress(redis.RedisError):
                if not is_answered:
                    is_answered = True
                    connection.read_response()
            if self._stage.rest(cause.pause):
                with suppress(redis.RedisError):
                    self._send(cause, node)
                    is_answered = cause.name in STREAMS

        if cause.pause:
            self._stage.repeat(repeat, pause=0)
        return None

    def _send(self, cause, node):
        connection = self._connections[node]
        if cause.name in STREAMS:
            connection.disconnect()
        connection.send_command(*shlex.split(cause.line))
        return connection

    def _ask(self, node, *words):
        self._connections[node].send_command(*words)
        return [each.decode() for each in self._connections[node].read_response()]

    def _start_empty_server(self):
        node = self._stage.empty_server()
        return node.host, node.port

    def _scene(self, node, peer):
        stage, info, members = self._stage, node.info(), {}
        if stage.plan.topology == "cluster":
            others = (each for each in stage.topology.everyone if each is not node)
            members = {each.name: each.call("CLUSTER", "MYID") for each in others}
        return Scene(
            self._dice,
            settings=fields(self._ask(node, "CONFIG", "GET", "*")),
            used_memory=info["used_memory"],
            clients=info["connected_clients"],
            peer=(peer.host, peer.port),
            spare_port=stage.spare_port,
            empty_server=self._empty_server,
            member_ids=tuple(members.values()),
            other_master_id=members.get("x1", ""),
        )

"""A deployment, the kind of its mutation and the node to stop, drawn from a seed and a number.

The mutation itself is drawn later, from what the running server says that it has.
"""

import random
from dataclasses import dataclass, replace

from tests.chaos.application import (
    APP,
    APP_USER,
    IDLE,
    IDLE_USER,
    OPERATOR_USER,
    password,
    user_line,
)
from tests.chaos.plan import Plan, deal
from tests.chaos.topologies import GROUP

TOPOLOGIES = ("star", "star", "sentinel", "cluster")
KINDS = {"setting": 28, "weighty setting": 30, "ACL rule": 24, "module": 7, "command": 11}
SENTINEL_SETTING_SHARE = 0.2

COPIER, WATCHMAN = "copier", "watchman"
COPIER_COMMANDS = ("psync", "replconf", "ping")
# As Sentinel's manual lists them.
SENTINEL_COMMANDS = (
    *("multi", "slaveof", "ping", "exec", "subscribe", "config|rewrite", "role", "publish"),
    *("info", "client|setname", "client|kill", "script|kill"),
)
BACKLOG_BYTES = 256 * 1024
CACHE_BYTES = 8 * 1024 * 1024


def _allow(commands):
    return (f"+{command}" for command in commands)


@dataclass(frozen=True)
class Kit:
    """What every deployment of a run shares."""

    module: str = ""
    monitor_user: str = ""  # the shipped ACL lines, without the word `user`
    monitor_user_of_sentinels: str = ""


@dataclass(frozen=True)
class Trial(Plan):
    """Of a cluster it mutates and stops members of the first shard."""

    kind: str = "setting"
    mutated: str = "b"
    stopped: str = "a"
    dice_seed: str = ""
    logins: str = "open"  # for replicas and Sentinels: or "password", or "users"
    cache: bool = False
    databases: tuple[int, ...] = (0,)
    connections: int = 4
    module: bool = False
    reconnect: bool = False  # the replicas' connections are closed once after the mutation
    kit: Kit = Kit()

    @property
    def users(self):
        """ACL lines by name, apart from the default user, redismon's and the harness's."""
        users = {APP: APP_USER, IDLE: IDLE_USER}
        if self.logins == "users":
            users[COPIER] = user_line(COPIER, *_allow(COPIER_COMMANDS))
            if self.topology == "sentinel":
                users[WATCHMAN] = user_line(WATCHMAN, "allchannels", *_allow(SENTINEL_COMMANDS))
        return users

    def options(self, name):
        options = {
            "user": [*self.users.values(), OPERATOR_USER, self.kit.monitor_user],
            "repl_backlog_size": BACKLOG_BYTES,
        }
        if self.logins != "open":
            options |= {"requirepass": password("default"), "masterauth": password("default")}
        if self.logins == "users":
            options |= {"masteruser": COPIER, "masterauth": password(COPIER)}
        if self.cache:
            options |= {"maxmemory": CACHE_BYTES, "maxmemory_policy": "allkeys-lru"}
        if self.module:
            options["loadmodule"] = self.kit.module
        return options

    def sentinel_options(self, settings):
        login = {
            "open": [],
            "password": [f"auth-pass {GROUP} {password('default')}"],
            "users": [f"auth-user {GROUP} {WATCHMAN}", f"auth-pass {GROUP} {password(WATCHMAN)}"],
        }[self.logins]
        return {"user": self.kit.monitor_user_of_sentinels, "sentinel": [*settings, *login]}

    def __str__(self):
        shape = f"Sentinels with quorum {self.quorum}" if self.topology == "sentinel" else None
        traits = [
            *(shape or self.topology, self.server, f"replicas {self.replicas}"),
            *(f"persistence {self.persistence}", f"logins {self.logins}"),
            *["a full cache"] * self.cache,
            *["several databases"] * (len(self.databases) > 1),
            *["a module"] * self.module,
        ]
        return f"{', '.join(traits)}: {self.kind} on {self.mutated}, stop {self.stopped}"


def draw(seed, number, programs):
    dice = random.Random(f"trial {seed} {number}")
    topology, program = deal(seed, number, TOPOLOGIES, programs)
    kind = dice.choices(list(KINDS), KINDS.values())[0]
    has_databases = topology != "cluster" and dice.random() < 0.35
    # A master's stop has the most to go wrong, and a replica's depends on its master.
    mutated, stopped = dice.choices(("ba", "aa", "ab", "bb"), (48, 32, 14, 6))[0]
    plan = Trial(
        number,
        topology,
        program,
        # With none, every stop of the master is harmful, whatever the mutation.
        persistence=dice.choices(("none", "rdb", "aof"), (6, 47, 47))[0],
        replicas=dice.choice((1, 2)),
        calm=4,
        kind=kind,
        mutated=mutated,
        stopped=stopped,
        dice_seed=f"mutation {seed} {number}",
        logins=dice.choice(("open", "password", "users", "users")),
        cache=dice.random() < 0.25,
        databases=(0, 3, 9) if has_databases else (0,),
        connections=dice.choice((3, 6, 12)),
        module=dice.random() < (0.6 if kind == "module" else 0.2),
        reconnect=dice.random() < 0.5,
    )
    if topology == "sentinel" and dice.random() < SENTINEL_SETTING_SHARE:
        # One Sentinel of three matters only if all are needed, or if another one stops.
        quorum, stopped = dice.choice(((2, "a"), (3, "a"), (2, "s2")))
        plan = replace(plan, kind="Sentinel setting", mutated="s1", quorum=quorum, stopped=stopped)
    return plan

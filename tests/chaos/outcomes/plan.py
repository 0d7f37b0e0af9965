"""A deployment and its clients, drawn from a seed and a number.

The cause is drawn later, from the commands that the running server lists.
"""

import random
from dataclasses import dataclass, replace

from tests.chaos.application import APP_USER, IDLE_USER, OPERATOR_USER, shipped_user
from tests.chaos.node import is_redis_6
from tests.chaos.plan import Plan, deal

TOPOLOGIES = ("star", "star", "sentinel", "cluster")
BACKGROUNDS = ("nothing else", "keys with a TTL", "a queue", "idle workers")


@dataclass(frozen=True)
class Service(Plan):
    """Of a cluster, the clients use the first shard."""

    replicas: int = 1
    dice_seed: str = ""
    stored_keys: int = 5000  # written before the daemon looks, and meant to last
    background: str = "nothing else"
    maxmemory: str = "0"
    policy: str = "noeviction"
    pause: float = 0.5  # between two requests of a client
    patience: float = 5  # a client's timeout
    clients_follow: bool = True  # to a new master that no Sentinel or cluster names
    monitor_users: tuple[str, str] = ("", "")  # on a server, and on a Sentinel

    def for_checkout(self, checkout):
        files = ("redis-acl.conf", "sentinel-acl.conf")
        return replace(self, monitor_users=tuple(shipped_user(checkout, each) for each in files))

    def options(self, name):
        options = {
            "user": [APP_USER, IDLE_USER, OPERATOR_USER, self.monitor_users[0]],
            "maxmemory": self.maxmemory,
            "maxmemory_policy": self.policy,
        }
        if not is_redis_6(self.program):  # which always allows DEBUG
            options["enable_debug_command"] = "yes"
        return options

    def sentinel_options(self, settings):
        return {"user": self.monitor_users[1], "sentinel": settings}

    @property
    def shape(self):
        is_pair = self.topology == "star" and self.replicas == 1
        return f"{'pair' if is_pair else self.topology}, {self.server}"

    def __str__(self):
        return f"{self.shape}, persistence {self.persistence}, {self.policy}, {self.background}"


def draw(seed, number, programs):
    dice = random.Random(f"service {seed} {number}")
    topology, program = deal(seed, number, TOPOLOGIES, programs)
    return Service(
        number,
        topology,
        program,
        persistence=dice.choice(("none", "rdb", "aof")),
        replicas=dice.choice((1, 2)) if topology == "sentinel" else 1,
        # The daemon is given 15 s to learn what is usual.
        calm=round(dice.uniform(15, 18), 1),
        dice_seed=f"cause {seed} {number}",
        background=dice.choice(BACKGROUNDS),
        maxmemory=dice.choice(("0", "64mb")),
        policy=dice.choice(("noeviction", "noeviction", "allkeys-lru", "volatile-lru")),
        pause=dice.choice((0.2, 0.5)),
        patience=dice.choice((2, 5, 60)),
        clients_follow=dice.random() < 0.5,
    )

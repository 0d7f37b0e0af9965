"""A deployment, its weaknesses and the node to stop, drawn from a seed and the stop's number."""

import random
from dataclasses import dataclass, replace

from tests.chaos.plan import PERSISTENCE, Plan, deal

# Managed groups come twice, since they have more ways to fail.
TOPOLOGIES = ("star", "chain", "sentinel", "sentinel", "cluster", "cluster")
# Each node has its port to itself on every address, so nothing listens on it here.
DEAD_HOST = "127.3.0.1"
BAD_LINKS = ("stale", "cut", "black_hole")


@dataclass(frozen=True)
class Weakness:
    kind: str
    nodes: tuple[str, ...] = ()
    value: int | str | None = None

    def __str__(self):
        value = f" {self.value}" * (self.value is not None)
        nodes = f" ({' '.join(self.nodes)})" * bool(self.nodes)
        return self.kind.replace("_", " ") + value + nodes


@dataclass(frozen=True)
class Stop(Plan):
    """Of a cluster it stops a member of the first shard, which could stand for any shard."""

    node: str = "a"
    target: str = "a"  # what the gate is given where there are no Sentinels
    gentle: bool = False  # SIGTERM rather than SIGKILL
    priorities: tuple[int, ...] = ()  # of b, c and d
    weaknesses: tuple[Weakness, ...] = ()

    def has(self, kind, name=None):
        return any(w.kind == kind and name in (None, *w.nodes) for w in self.weaknesses)

    def options(self, name):
        options = {}
        if (priority := dict(zip("bcd", self.priorities, strict=False)).get(name)) is not None:
            options["replica_priority"] = priority
        if self.has("dead_address", name):
            options["replica_announce_ip"] = DEAD_HOST
        if self.has("no_failover", name):
            options["cluster_replica_no_failover"] = "yes"
        if self.has("dead_shard"):  # or the cluster would be down before the stop
            options["cluster_require_full_coverage"] = "no"
        return options

    def __str__(self):
        shape = {
            "sentinel": f"{self.sentinels} Sentinels with quorum {self.quorum}",
            "cluster": f"cluster of {self.shards}",
        }.get(self.topology, f"{self.topology} seen from {self.target}")
        priorities = f" at priority {'/'.join(map(str, self.priorities))}" * bool(self.priorities)
        weaknesses = ", ".join(map(str, self.weaknesses)) or "no weakness"
        return (
            f"{shape}, {self.server}, persistence {self.persistence}, "
            f"replicas {self.replicas}{priorities}; {weaknesses}: "
            f"{'SIGTERM' if self.gentle else 'SIGKILL'} {self.node}"
        )


def draw(seed, number, programs):
    dice = random.Random(f"stop {seed} {number}")
    plan = _deployment(dice, number, *deal(seed, number, TOPOLOGIES, programs))
    members = list("abcd"[: 1 + plan.replicas])
    sentinels = [f"s{n + 1}" for n in range(plan.sentinels) if plan.topology == "sentinel"]
    possible = _possible_weaknesses(dice, plan, members[1:], sentinels)
    count = min(dice.choices((0, 1, 2), (30, 45, 25))[0], len(possible))
    plan = replace(plan, weaknesses=tuple(dice.sample(possible, count)))

    def running(names):
        return [name for name in names if not plan.has("dead", name)]

    # A master's stop has the most to go wrong, so it gets more than its share.
    others = running(members[1:] + sentinels)
    return replace(
        plan,
        node=dice.choice(others) if others and dice.random() < 0.5 else "a",
        target=dice.choice(running(members)),
        persistence="none" if plan.has("emptied_master") else dice.choice(PERSISTENCE),
        gentle=dice.random() < 0.5,
    )


def _deployment(dice, number, topology, program):
    replicas = {"chain": (2,), "cluster": (0, 1, 1, 1, 1, 2, 2, 2, 2)}.get(topology, (1, 2, 2, 3))
    plan = Stop(number, topology, program, replicas=dice.choice(replicas))
    if topology == "cluster":
        plan = replace(plan, shards=dice.choice((1, 2, 3, 3, 3, 3, 4, 4)))
    if topology == "sentinel":
        count = dice.choice((2, 3, 3, 3, 3, 5))
        quorum = dice.choices((count // 2 + 1, 1, count), (70, 15, 15))[0]
        plan = replace(plan, sentinels=count, quorum=quorum)
    if dice.random() < (0.5 if topology == "sentinel" else 0.2):
        # Where nobody manages the master, 0 is only a wish, so no stop could prove it right.
        choices = (10, 100) if topology in ("star", "chain") else (0, 10, 10, 100, 100)
        plan = replace(plan, priorities=tuple(dice.choices(choices, k=plan.replicas)))
    return plan


def _possible_weaknesses(dice, plan, replicas, sentinels):
    def one(names):
        return (dice.choice(names),)

    def some(names):
        return tuple(sorted(dice.sample(names, dice.randint(1, len(names)))))

    possible = [Weakness("config_refused")]
    if plan.topology == "cluster" and plan.shards >= 3:
        possible.append(Weakness("dead_shard"))
    if not replicas:
        return possible
    direct = 1 if plan.topology == "chain" else len(replicas)
    # Each link gets one fault at most, since a second would undo the first.
    first, *rest = dice.sample(replicas, len(replicas))
    possible += [Weakness(dice.choice(BAD_LINKS), (name,)) for name in [first, *rest[:1]]]
    possible += [
        Weakness("min_replicas", value=dice.randint(1, direct)),
        Weakness("dead", one(replicas)),
        Weakness("small_memory", some(replicas), dice.choice(("evicts", "refuses", "fits"))),
    ]
    if plan.topology == "cluster":
        return [*possible, Weakness("no_failover", some(replicas))]
    possible.append(Weakness("deleted_keys", some(replicas)))
    if not sentinels:
        return [*possible, Weakness("emptied_master", (replicas[direct - 1],))]
    return [
        *possible,
        Weakness("dead_address", some(replicas)),
        Weakness("tilt", some(sentinels)),
        *([Weakness("dead", one(sentinels))] if len(sentinels) > 2 else []),
    ]

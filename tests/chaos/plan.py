"""What an episode will do, drawn from a seed and the episode's number."""

import itertools
import random
from dataclasses import dataclass
from pathlib import Path

TOPOLOGIES = ("star", "chain", "sentinel", "cluster")
PERSISTENCE = ("none", "rdb", "aof")
AIMED = ("kill", "freeze", "restart", "cut", "black_hole", "throttle", "isolation")
FAILOVERS = ("promotion", "planned_failover", "failback", "stale_client")
ON_THE_MONITOR = ("monitor_cut_off", "monitor_restart")
OF_SEVERAL = ("dead_host", "lost_sentinels")
KINDS = AIMED + FAILOVERS + ON_THE_MONITOR + OF_SEVERAL
# Within one poll or two; around the alerts' own delays; well past them; over 30 s.
SECONDS = ((0.5, 4), (6, 14), (6, 14), (16, 24), (32, 36))


@dataclass(frozen=True)
class Fault:
    kind: str
    seconds: float  # until the next fault or the healing; what it broke stays broken until then
    on_master: bool = True
    pick: int = 0  # which replica, where one is needed
    gentle: bool = False  # the milder of the fault's two forms, where it has two
    gap: float = 1.0  # how long a restart takes

    def __str__(self):
        is_aimed = self.kind in (*AIMED, "dead_host")
        victim = (" of the master" if self.on_master else " of a replica") * is_aimed
        return f"{self.kind.replace('_', ' ')}{victim} ({self.seconds:g} s)"


@dataclass(frozen=True)
class Plan:
    number: int
    topology: str
    program: str
    persistence: str = "none"
    replicas: int = 2
    faults: tuple[Fault, ...] = ()
    calm: float = 6.0  # watched before the first fault
    shards: int = 3
    sentinels: int = 3
    quorum: int = 2

    def options(self, name):
        """What this server starts with, beyond what its topology needs."""
        return {}

    def sentinel_options(self, settings):
        """What a Sentinel starts with, given the `sentinel` lines that its group needs."""
        return {"sentinel": settings}

    @property
    def server(self):
        path = Path(self.program)
        return path.parents[1].name if path.parents[2].name == "servers" else path.name

    def has(self, kind):
        return any(fault.kind == kind for fault in self.faults)

    def __str__(self):
        faults = ", then ".join(map(str, self.faults)) or "no fault"
        return f"{self.topology}, {self.server}, persistence {self.persistence}: {faults}"


def deal(seed, number, topologies, programs):
    """A pair from a shuffled deck, so that even a short run covers them all."""
    deck = list(itertools.product(topologies, programs))
    shuffles, place = divmod(number - 1, len(deck))
    random.Random(f"deck {seed} {shuffles}").shuffle(deck)
    return deck[place]


def draw(seed, number, programs):
    topology, program = deal(seed, number, TOPOLOGIES, programs)
    dice = random.Random(f"episode {seed} {number}")
    faults = []
    for _ in range(dice.choices((0, 1, 2), (12, 38, 50))[0]):
        # A broken link or master loses nothing until someone fails over, so favour that order.
        follow_up = faults and faults[0].kind in AIMED and dice.random() < 0.4
        kinds = [kind for kind in KINDS if kind != "lost_sentinels"]
        kinds += ["lost_sentinels"] * 3 * (topology == "sentinel")
        faults.append(_fault(dice, "promotion" if follow_up else dice.choice(kinds)))
    return Plan(
        number,
        topology,
        program,
        persistence=dice.choice(PERSISTENCE),
        replicas=2 if topology == "chain" else dice.choice((1, 2)),
        faults=tuple(faults),
        calm=round(dice.uniform(5, 8) if faults else dice.uniform(25, 40), 1),
    )


def _fault(dice, kind):
    return Fault(
        kind,
        seconds=round(dice.uniform(*dice.choice(SECONDS)), 1),
        on_master=dice.random() < 0.65,
        pick=dice.randrange(2),
        gentle=dice.random() < 0.4,
        gap=round(dice.choice((0, dice.uniform(0.5, 7))), 1),
    )

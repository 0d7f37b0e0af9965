"""A deployment, its faults and its operator's habits, drawn from a seed and a number."""

import random
from dataclasses import dataclass

from tests.chaos.plan import PERSISTENCE, Plan
from tests.chaos.topologies import GROUP

PASSWORD = "secret"
# Only the harness and the Sentinels know this name, so to everyone else CONFIG is gone.
HIDDEN_CONFIG = "hidden-config"

UNMANAGED = ("star", "chain")
NO_CLUSTER = (*UNMANAGED, *UNMANAGED, "sentinel")
ANY = (*UNMANAGED, "sentinel", "cluster")
# Faults are caused in this order, since each needs what the later ones take away.
SETTINGS, REPLICA, SENTINELS, MASTER = range(4)
BROKEN_LINKS = ("cut", "wrong masterauth", "wrong address")


@dataclass(frozen=True)
class Kind:
    name: str  # of a method of Breaker
    phase: int
    topologies: tuple[str, ...] = ANY
    variants: tuple[str, ...] = ("",)
    cards: int = 1  # how often it comes in the deck


KINDS = (
    Kind("no_persistence", SETTINGS, cards=2),
    Kind("failed_save", SETTINGS),
    Kind("full_memory", SETTINGS, cards=2),
    Kind("small_replica", SETTINGS),
    Kind("small_backlog", SETTINGS),
    Kind("small_buffer", SETTINGS),
    Kind("writable_replica", SETTINGS, NO_CLUSTER, ("own writes", "deleted keys")),
    Kind("broken_link", REPLICA, ANY, ("wrong masterauth", "missing masterauth", "cut"), 2),
    Kind("dead_replica", REPLICA, ANY, ("", "writes need it")),
    Kind("hand_promoted", REPLICA, UNMANAGED, ("no writes", "old", "new", "both"), 2),
    Kind("dead_sentinels", SENTINELS, ("sentinel",), ("minority", "majority")),
    Kind("dead_sentinels_and_master", MASTER, ("sentinel",), cards=2),
    Kind("dead_master", MASTER, cards=2),
    Kind("follows_itself", MASTER, NO_CLUSTER, ("empty", "with data"), 2),
    Kind("follows_its_replica", MASTER, NO_CLUSTER, ("empty", "with data"), 2),
    Kind("back_empty", MASTER, ANY, BROKEN_LINKS),
    Kind("back_older", MASTER, NO_CLUSTER, BROKEN_LINKS),
    Kind("old_address", MASTER, UNMANAGED, ("master moved", "failed over")),
    Kind("no_majority", MASTER, ("cluster",), ("with its master", "other masters")),
    Kind("lost_identity", MASTER, ("cluster",), ("master", "replica"), 2),
    Kind("new_ports", MASTER, ("cluster",)),
)
# A replica that is made a master with too little memory evicts with no advice at all.
_CLASHES = [{"small_replica", other} for other in ("hand_promoted", "old_address", "full_memory")]
_CLASHES += [{"no_persistence", "failed_save"}, {"dead_sentinels", "dead_sentinels_and_master"}]


@dataclass(frozen=True)
class Fault:
    kind: str
    variant: str = ""
    replica: str = "b"  # where it needs one
    for_good: bool = False  # what it kills cannot be started again, and its files are gone

    def __str__(self):
        variant = f" ({self.variant})" * bool(self.variant)
        return self.kind.replace("_", " ") + variant + " permanently" * self.for_good


@dataclass(frozen=True)
class Repair(Plan):
    config_hidden: bool = False
    memory_limit: str | None = None
    password: str | None = None
    daemon: bool = False  # or else a fresh check for each round
    stops_early: bool = False
    luck: int = 0  # seeds the operator's choices

    def options(self, name):
        options = {"rename_command": f"CONFIG {HIDDEN_CONFIG}"} if self.config_hidden else {}
        if self.password:
            options |= {"requirepass": self.password, "masterauth": self.password}
        return options

    def sentinel_options(self, settings):
        settings = (
            settings + [f"rename-command {GROUP} CONFIG {HIDDEN_CONFIG}"] * self.config_hidden
        )
        if not self.password:
            return {"sentinel": settings}
        login = f"auth-pass {GROUP} {self.password}"
        return {"requirepass": self.password, "sentinel": [*settings, login]}

    @property
    def deployment(self):
        """What its entry in redismon's configuration has beside the name and the targets."""
        declared = {"memory_limit": self.memory_limit} if self.memory_limit else {}
        if self.config_hidden:
            declared["save"] = "10 1" if self.persistence == "rdb" else ""
        entry = {"declared": declared, "password": self.password}
        return {name: value for name, value in entry.items() if value}

    def __str__(self):
        shape = {"sentinel": f"{self.sentinels} Sentinels", "cluster": f"cluster of {self.shards}"}
        traits = [
            shape.get(self.topology, self.topology),
            self.server,
            f"replicas {self.replicas}",
            f"persistence {self.persistence}",
            *["no CONFIG"] * self.config_hidden,
            *[f"memory limit {self.memory_limit}"] * bool(self.memory_limit),
            "daemon" if self.daemon else "check",
            *["stops early"] * self.stops_early,
        ]
        return f"{', '.join(traits)}: {', then '.join(map(str, self.faults))}"


def draw(seed, number, programs):
    dice = random.Random(f"repair {seed} {number}")
    first, variant = _deal(seed, number)
    topology = dice.choice(first.topologies)
    replicas = 2 if topology == "chain" or variant == "failed over" else dice.choice((1, 2))
    drawn = [(first, variant)]
    if dice.random() < 0.45:
        second = dice.choice([kind for kind in KINDS if _goes_with(kind, first, topology)])
        variants = [each for each in second.variants if replicas > 1 or each != "failed over"]
        drawn.append((second, dice.choice(variants)))
    drawn.sort(key=lambda each: each[0].phase)
    faults = tuple(_fault(dice, kind.name, variant, topology, replicas) for kind, variant in drawn)

    kinds = {fault.kind for fault in faults}
    persistence = dice.choice(list(PERSISTENCE))
    if kinds & {"no_persistence", "failed_save"}:
        persistence = "rdb" if "failed_save" in kinds else "none"
    needs_password = any("masterauth" in fault.variant for fault in faults)
    sentinels = dice.choice((3, 3, 5))
    return Repair(
        number,
        topology,
        dice.choice(programs),
        persistence,
        replicas,
        faults,
        shards=dice.choice((1, 2, 3, 3)),
        sentinels=sentinels,
        quorum=dice.choice((2, sentinels // 2 + 1)),
        config_hidden=dice.random() < 0.3,
        memory_limit=dice.choice((None, None, "64mb", "512mb")),
        password=PASSWORD if needs_password or dice.random() < 0.15 else None,
        daemon=dice.random() < 0.5,
        stops_early=dice.random() < 0.3,
        luck=dice.getrandbits(32),
    )


def _deal(seed, number):
    """From a shuffled deck, so that a short run has every kind and a long one every variant."""
    deck = [(kind, card) for kind in KINDS for card in range(kind.cards)]
    shuffles, place = divmod(number - 1, len(deck))
    random.Random(f"faults {seed} {shuffles}").shuffle(deck)
    kind, card = deck[place]
    return kind, kind.variants[(seed + shuffles * kind.cards + card) % len(kind.variants)]


def _goes_with(kind, first, topology):
    return (
        topology in kind.topologies
        and kind is not first
        and not kind.phase == first.phase == MASTER
        and {kind.name, first.name} not in _CLASHES
    )


def _fault(dice, kind, variant, topology, replicas):
    if variant == "wrong address" and topology not in UNMANAGED:
        variant = "wrong masterauth"  # Sentinel or the cluster would correct an address
    kills = kind.startswith("dead_") or kind == "no_majority"
    return Fault(kind, variant, dice.choice("bc"[:replicas]), kills and dice.random() < 0.5)

"""Arguments that make sense for each administrative command, and the commands that are left out.

A command that is not named here is never sent. The only addresses are those of the episode, no
argument is a path, and every size is small.
"""

import re
from dataclasses import dataclass
from random import Random

from redis.crc import key_slot

from redismon.demo.lab.process import LOOPBACK
from tests.chaos import application
from tests.chaos.application import APP, IDLE, password
from tests.chaos.ledger import KEY_PREFIX
from tests.chaos.mutate import values

SLOT = key_slot(KEY_PREFIX.encode())
KEY, LIST = f"{KEY_PREFIX}item:1", f"{KEY_PREFIX}recent"

LEFT_OUT = re.compile(
    # They may dump core, take much memory, or reach into the allocator.
    r"debug\|(segfault|panic|assert|oom|leak|mallctl.*|stringmatch-test)$|pfselftest"
    # They need a file that the server does not have.
    r"|module\|(load|loadex|unload)$|acl\|(load|save)$"
    # They are for the servers' own use, or concern only the connection that sends them.
    r"|replconf|restore|pfdebug|cluster\|syncslots|client\|(reply|caching|capa)$|.*\|help$"
)
# The settings with an address, a port or a file, beside those that `values` leaves alone.
SETTINGS_LEFT_OUT = re.compile(r"announce|endpoint|(^|-)port$|^tls-|file|^dir$|dirname|threads")

WITHOUT_ARGUMENTS = """
    bgsave bgrewriteaof save lastsave role info monitor sync
    acl|cat acl|genpass acl|list acl|log acl|users acl|whoami
    client|getname client|getredir client|id client|info client|list client|trackinginfo
    client|unpause config|resetstat config|rewrite script|flush script|kill
    latency|doctor latency|histogram latency|latest latency|reset module|list
    slowlog|get slowlog|len slowlog|reset hotkeys|get hotkeys|reset hotkeys|stop
    cluster|bumpepoch cluster|flushslots cluster|info cluster|links cluster|myid cluster|myshardid
    cluster|nodes cluster|saveconfig cluster|shards cluster|slots
    cluster|cancelslotmigrations cluster|getslotmigrations
    debug|change-repl-id debug|config-rewrite-force-all debug|digest debug|loadaof
    debug|restart debug|structsize
"""


@dataclass(frozen=True)
class Scene:
    """What arguments are drawn from."""

    dice: Random
    settings: dict
    used_memory: int
    clients: int
    peer: tuple[str, int]  # a replica of a master, or the master of a replica
    spare_port: int
    empty_server: object  # starts one, and gives its host and port
    member_ids: tuple[str, ...] = ()  # of a cluster's other nodes
    other_master_id: str = ""

    def one_of(self, *choices):
        return self.dice.choice(choices)


def _any_setting(scene):
    names = sorted(name for name in scene.settings if not SETTINGS_LEFT_OUT.search(name))
    for name in scene.dice.sample(names, len(names)):
        if drawn := values.candidates(scene.dice, name, scene.settings[name], scene.spare_port):
            return f'{name} "{drawn[0]}"'
    raise ValueError("the server has no setting to change")


def _setting(scene):
    memory = f"maxmemory {int(scene.used_memory * scene.one_of(0.3, 0.6, 0.8, 4))}"
    return scene.one_of(
        *[_any_setting(scene)] * 3,
        *[memory] * 3,
        f"maxclients {scene.one_of(1, scene.clients - 2, scene.clients * 10)}",
        f"maxclients {scene.clients // 2}",
        f"min-replicas-to-write {scene.one_of(1, 3, 3)}",
        scene.one_of("requirepass other", "timeout 1", "maxmemory-clients 1", "appendonly yes"),
    )


def _user_rule(scene):
    rule = scene.one_of(
        *("off", "off", "reset", "resetpass >other", f"<{password(APP)}", ">second"),
        *("resetkeys", "resetchannels", "-@write", "-@read", "-@all", "-@geo", "+@dangerous"),
        f"-{scene.one_of(*application.COMMANDS)}",
    )
    return f"{scene.one_of(*[APP] * 6, IDLE, 'default')} {rule}"


def _upstream(scene):
    kind = scene.one_of("nobody", "its peer", "a closed port", "an empty server")
    if kind == "nobody":
        return "NO ONE"
    if kind == "an empty server":
        return "{} {}".format(*scene.empty_server())
    return "{} {}".format(*(scene.peer if kind == "its peer" else (LOOPBACK, scene.spare_port)))


def _either(*choices):
    return lambda scene: scene.one_of(*choices)


def _a_member(scene):
    return scene.one_of(*scene.member_ids)


def _pause(scene):
    milliseconds = scene.one_of(300, 2000, 5000, 25_000, 40_000, 40_000)
    return f"{milliseconds} {scene.one_of('WRITE', 'WRITE', 'ALL')}"


def _for_each(names, arguments):
    return dict.fromkeys(names.split(), arguments)


# Each gives the rest of a command line.
ARGUMENTS = {
    **_for_each(WITHOUT_ARGUMENTS, _either("")),
    **_for_each("flushall flushdb", _either("", "ASYNC", "SYNC")),
    "swapdb": _either("0 1", "0 1", "0 9", "2 3"),
    "shutdown": _either("", "NOSAVE", "SAVE"),
    **_for_each("replicaof slaveof", _upstream),
    "failover": lambda scene: scene.one_of("", "TO {} {} TIMEOUT 3000".format(*scene.peer)),
    "migrate": lambda scene: "{} {} {} 0 1000 COPY REPLACE".format(*scene.empty_server(), KEY),
    "psync": _either("? -1"),
    "keys": _either("*"),
    **_for_each("sort sort_ro", _either(LIST)),
    "acl|setuser": _user_rule,
    "acl|deluser": _either(APP, APP, APP, IDLE),
    "acl|getuser": _either(APP),
    "acl|dryrun": _either(f"{APP} GET {KEY}"),
    "client|pause": _pause,
    "client|kill": _either("TYPE normal", "TYPE replica", "TYPE master", f"USER {APP}"),
    "client|unblock": lambda scene: f"{scene.dice.randrange(1, 100)} ERROR",
    "client|setname": _either("console"),
    "client|setinfo": _either("LIB-NAME console"),
    **_for_each(
        "client|no-evict client|no-touch client|tracking client|import-source", _either("ON")
    ),
    "config|set": _setting,
    "config|get": _either("*"),
    "script|debug": _either("SYNC", "SYNC", "YES"),
    "script|load": _either('"return 1"'),
    **_for_each("script|exists script|show", _either("0" * 40)),
    **_for_each("latency|graph latency|history", _either("command")),
    **_for_each("commandlog|len commandlog|reset", _either("slow")),
    "commandlog|get": _either("10 slow"),
    "hotkeys|start": _either("METRICS 1 CPU"),
    **_for_each("cluster|addslots cluster|delslots", _either(f"{SLOT}", "100")),
    **_for_each("cluster|addslotsrange cluster|delslotsrange", _either("100 200", "3000 4000")),
    **_for_each("cluster|flushslot cluster|countkeysinslot", _either(f"{SLOT}", f"{SLOT}", "100")),
    **_for_each(
        "cluster|forget cluster|replicas cluster|slaves cluster|count-failure-reports", _a_member
    ),
    "cluster|replicate": lambda scene: scene.other_master_id,
    "cluster|setslot": lambda scene: (
        f"{scene.one_of(SLOT, SLOT, 100)} {scene.one_of('MIGRATING', 'NODE')} "
        f"{scene.other_master_id}"
    ),
    "cluster|migrateslots": lambda scene: f"SLOTSRANGE 100 200 NODE {scene.other_master_id}",
    "cluster|migration": _either("IMPORT 6000 6100", "STATUS ALL"),
    "trimslots": _either(f"RANGES 1 {SLOT} {SLOT}", "RANGES 1 6000 6100"),
    "cluster|meet": lambda scene: "{} {}".format(*scene.peer),
    "cluster|failover": _either("", "FORCE", "TAKEOVER"),
    "cluster|reset": _either("SOFT", "HARD"),
    "cluster|set-config-epoch": _either("100"),
    "cluster|keyslot": _either(KEY),
    "cluster|getkeysinslot": _either(f"{SLOT} 100"),
    "debug|sleep": _either("0.2", "2", "3", "4", "7", "25", "35"),
    "debug|reload": _either("", "NOSAVE"),
    "debug|crash-and-recover": _either("0", "3000", "30000"),
    "debug|populate": _either("1000 filler", "10000 filler"),
    "debug|aof-flush-sleep": _either("1000", "1500000"),
    "debug|clusterlink": _either("KILL ALL ALL"),
    "debug|log": _either("hello"),
    "debug|htstats": _either("0"),
    **_for_each("debug|object debug|sdslen debug|digest-value", _either(KEY)),
    **_for_each("debug|set-active-expire debug|dict-resizing", _either("0")),
    **_for_each(
        "debug|pause-cron debug|drop-cluster-packet-filter debug|disable-cluster-reconnection "
        "debug|disable-cluster-random-ping debug|set-skip-checksum-validation",
        _either("1"),
    ),
}

# Most commands only look, so these are drawn more often. The others have a weight of 1.
WEIGHTS = {
    "config|set": 60,
    "acl|setuser": 40,
    "client|pause": 36,
    "debug|sleep": 28,
    **_for_each("flushall flushdb swapdb acl|deluser client|kill replicaof", 14),
    **_for_each("shutdown failover script|debug debug|reload debug|crash-and-recover", 8),
    **_for_each("cluster|delslots cluster|delslotsrange cluster|setslot cluster|flushslot", 14),
    **_for_each("cluster|failover cluster|forget cluster|reset debug|aof-flush-sleep", 6),
}

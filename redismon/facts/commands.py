"""The commands that are sent. Each is its words joined by spaces, and the key of its reply."""

from collections.abc import Container, Set

INFO = "INFO"
COMMANDSTATS = "INFO COMMANDSTATS"
REPLICA_CLIENTS = "CLIENT LIST TYPE replica"
ALL_CLIENTS = "CLIENT LIST"
SET_NAME = "CLIENT SETNAME redismon"
CONFIG_GET = "CONFIG GET "
ACL_LIST = "ACL LIST"
ACL_USERS = "ACL USERS"
ACL_LOG = "ACL LOG 32"
COMMAND_INFO = "COMMAND INFO "
HELLO_LISTENERS = "PUBSUB NUMSUB __sentinel__:hello"
LATENCY = "LATENCY LATEST"
SLOW_LOG = "SLOWLOG GET "
CLUSTER_INFO = "CLUSTER INFO"
CLUSTER_NODES = "CLUSTER NODES"
SENTINEL_MASTERS = "SENTINEL MASTERS"
SENTINEL_REPLICAS = "SENTINEL REPLICAS "
SENTINEL_SLAVES = "SENTINEL SLAVES "
SENTINEL_PEERS = "SENTINEL SENTINELS "

OF_AN_OLD_PROFILE = (CONFIG_GET, COMMAND_INFO)  # before Redis 6
OF_A_PROFILE = (*OF_AN_OLD_PROFILE, ACL_LIST, ACL_USERS)
PAUSE_PROBE = ("ECHO", "HELLO")  # ECHO has no argument on purpose. Neither needs a login.
EVERY_POLL = frozenset({INFO, COMMANDSTATS, REPLICA_CLIENTS})
# As INFO COMMANDSTATS spells them.
SCRIPTS = frozenset({"eval", "evalsha", "eval_ro", "evalsha_ro", "fcall", "fcall_ro"})
WAITS = frozenset({"wait", "waitaof"})
BLOCKING = WAITS | {
    *("blpop", "brpop", "blmpop", "blmove", "brpoplpush"),
    *("bzpopmin", "bzpopmax", "bzmpop", "xread", "xreadgroup"),
}
_MODULES_THAT_NEVER_BLOCK = ("json.", "bf.", "cf.", "cms.", "topk.", "tdigest.")


def never_blocks_in_a_module(name: str) -> bool:
    return name.startswith(_MODULES_THAT_NEVER_BLOCK)


def may_block(name: str) -> bool:
    """Whether a client can choose to wait in this command."""
    return name in BLOCKING or ("." in name and not never_blocks_in_a_module(name))


def is_occasional(command: str) -> bool:
    """Not sent with every poll, and not by turns to the members of a group either."""
    return command not in EVERY_POLL and not command.startswith((CLUSTER_NODES, "SENTINEL "))


def has_occasional(commands: Set[str]) -> bool:
    return not commands <= EVERY_POLL and any(map(is_occasional, commands))


def has_view(commands: Container[str]) -> bool:
    """Of a cluster or of Sentinel's groups."""
    return CLUSTER_NODES in commands or SENTINEL_MASTERS in commands

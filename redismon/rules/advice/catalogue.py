"""Every kind of command that redismon prints. Each has a test that runs it on real servers."""

from redismon.rules.advice.cure import Cure

_SET_IT_BACK = "set it back to {old}."
_NOTHING = "there is nothing to undo."

BACKLOG = Cure(
    id="backlog",
    applies="the backlog covers too short a break, and a larger one fits in memory and maxmemory",
    command="CONFIG SET repl-backlog-size {value}",
    cost="It costs up to {memory} of memory on each node.",
    undo=_SET_IT_BACK,
    changes_config=True,
)
BUFFER_LIMIT = Cure(
    id="buffer_limit",
    applies="a sync overflows the buffer, the link can carry the writes, and a larger buffer fits",
    command="CONFIG SET client-output-buffer-limit {value}",
    cost="It costs up to {memory} of memory during a sync.",
    undo=_SET_IT_BACK,
    changes_config=True,
)
REPL_TIMEOUT = Cure(
    id="repl_timeout",
    applies="syncs are cut off after repl-timeout of silence",
    command="CONFIG SET repl-timeout {value}",
    cost="It costs no memory, but Redis takes longer to notice a dead link.",
    undo=_SET_IT_BACK,
    changes_config=True,
)
MAXMEMORY = Cure(
    id="maxmemory",
    applies="a master is near maxmemory, and its declared memory limit leaves room for more",
    command="CONFIG SET maxmemory {value}",
    cost="It costs up to {memory} more on each node, and only buys time if the data keeps growing.",
    undo="delete keys until they fit, then set it back to {old}.",
    changes_config=True,
)
TURN_ON_AOF = Cure(
    id="turn_on_aof",
    applies="a master with replicas has no persistence, and a fork fits in memory",
    command="CONFIG SET appendonly yes",
    cost="It costs disk space and a fork now. Do not restart before that first rewrite has ended.",
    undo="set it back to no.",
    changes_config=True,
)
SAVE_LESS = Cure(
    id="save_less",
    applies="a save rule starts saves that keep the disk busy",
    command='CONFIG SET save "3600 1"',
    cost="RDB backups will be older.",
    undo=_SET_IT_BACK,
    loses_data="without AOF, a crash loses up to an hour of writes that no replica holds.",
    changes_config=True,
)
SKIP_FSYNC_IN_SAVES = Cure(
    id="skip_fsync_in_saves",
    applies="AOF fsync stalls during saves or rewrites",
    command="CONFIG SET no-appendfsync-on-rewrite yes",
    cost="It costs no memory.",
    undo="set it back to no.",
    loses_data="if the host fails during a save, up to 30 s of writes are not on its disk.",
    changes_config=True,
)
FSYNC_EVERY_SECOND = Cure(
    id="fsync_every_second",
    applies="clients wait for the disk under `appendfsync always`",
    command="CONFIG SET appendfsync everysec",
    cost="It costs no memory.",
    undo="set it back to always.",
    loses_data="if the host fails, the last second or two of writes are not on its disk.",
    changes_config=True,
)
SAVE_AGAIN = Cure(
    id="save_again",
    applies="the last save failed, and a fork fits in memory",
    command="BGSAVE",
    cost="It costs a fork.",
    undo=_NOTHING,
)
REWRITE_AGAIN = Cure(
    id="rewrite_again",
    applies="the last AOF rewrite failed, and a fork fits in memory",
    command="BGREWRITEAOF",
    cost="It costs a fork.",
    undo=_NOTHING,
)
KILL_CLIENT = Cure(
    id="kill_client",
    applies="one known client does not read its replies",
    command="CLIENT KILL ID {id}",
    cost="No key changes.",
    undo="the client has to connect again.",
    loses_data="the client never gets the replies or messages that it has not read.",
)
_KILL_COST = (
    "Its caller gets an error. If it has already written, this is refused: then wait, since "
    "SHUTDOWN NOSAVE loses all that is not on disk."
)
KILL_SCRIPT = Cure(
    id="kill_script",
    applies="the server answers BUSY, and names SCRIPT KILL",
    command="SCRIPT KILL",
    cost=_KILL_COST,
    undo=_NOTHING,
)
KILL_FUNCTION = Cure(
    id="kill_function",
    applies="the server answers BUSY, and names FUNCTION KILL",
    command="FUNCTION KILL",
    cost=_KILL_COST,
    undo=_NOTHING,
)
COPY_DATA = Cure(
    id="copy_data",
    applies="a master that answers still holds lost writes",
    command="--rdb rescued.rdb",
    cost="It costs a fork there, and a file here.",
    undo=_NOTHING,
)
DETACH = Cure(
    id="detach",
    applies="a replica that neither Sentinel nor a cluster manages still holds lost writes",
    command="REPLICAOF NO ONE",
    cost="It stops getting writes, and would accept its own, so keep clients away from it.",
    undo="copy its data, then point it at its master again with REPLICAOF.",
    changes_config=True,
)
PROMOTE = Cure(
    id="promote",
    applies="replicas that nobody manages follow each other, and this one holds the most",
    command="REPLICAOF NO ONE",
    cost="The others then sync from it.",
    undo="promote another node, and point this one at it with REPLICAOF.",
    changes_config=True,
)
REPOINT = Cure(
    id="repoint",
    applies="a replica that nobody manages has a stale address, and the master holds all its data",
    command="REPLICAOF {host} {port}",
    cost="It may cost a full sync. Use another address if the replica cannot reach that one.",
    undo="send REPLICAOF with the old address, {old}.",
    changes_config=True,
)
TAKE_OVER = Cure(
    id="take_over",
    applies="a cluster's master has stopped, no election is possible, and a replica has its data",
    command="CLUSTER FAILOVER TAKEOVER",
    cost="Use it only if the master will not come back soon.",
    undo="once the old master has rejoined and synced, send it CLUSTER FAILOVER.",
    loses_data="writes that only the failed master holds are dropped when it rejoins.",
)
MEET = Cure(
    id="meet",
    applies="cluster members answer at other addresses than their peers know",
    command="CLUSTER MEET {host} {port}",
    cost="No key or slot changes.",
    undo=_NOTHING,
)

CURES = tuple(value for value in list(globals().values()) if isinstance(value, Cure))

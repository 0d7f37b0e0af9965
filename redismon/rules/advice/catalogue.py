"""Every kind of remedy that redismon prints. Each has a test that applies it to real servers."""

from redismon.rules.advice.remedy import Remedy

_NOTHING = "there is nothing to undo."
_NO_MEMORY = "This uses no memory."
_KILL_COST = (
    "The client that called it gets an error. If it has already written data, the server refuses "
    "this command. In that case wait, because SHUTDOWN NOSAVE loses all data that is not on disk."
)

BACKLOG = Remedy("repl-backlog-size", "This uses up to {memory} of memory on each node.")
BUFFER_LIMIT = Remedy("client-output-buffer-limit", "This uses up to {memory} during a sync.")
REPL_TIMEOUT = Remedy("repl-timeout", f"{_NO_MEMORY} Redis takes longer to notice a dead link.")
MAXMEMORY = Remedy(
    "maxmemory",
    "This uses up to {memory} more on each node. If the data keeps growing, it only delays the "
    "problem.",
    "delete keys until they fit, then set it back to {old}.",
)
MAXCLIENTS = Remedy(
    "maxclients",
    "The new connections use about {memory} of memory. A server refuses the command if its limit "
    "on open files is too low, so raise that first.",
)
TURN_ON_AOF = Remedy(
    "appendonly",
    "This needs disk space, and a fork. Do not restart a master before its first AOF rewrite has "
    "finished.",
)
SAVE_LESS = Remedy(
    "save",
    "RDB backups will be older.",
    loses_data="without AOF, a crash loses up to an hour of writes that no replica has",
)
SKIP_FSYNC_IN_SAVES = Remedy(
    "no-appendfsync-on-rewrite",
    _NO_MEMORY,
    loses_data="if the host fails during a save, up to 30 s of writes are not on its disk",
)
FSYNC_EVERY_SECOND = Remedy(
    "appendfsync",
    _NO_MEMORY,
    loses_data="if the host fails, the last second or two of writes are not on its disk",
)
LINK_LIMIT = Remedy(
    "cluster-link-sendbuf-limit",
    "A link that passes it is closed and opened again, so its node misses the published messages "
    "in that buffer. The limit must be larger than your largest message. This changes no keys.",
)
ALLOW_HELLOS = Remedy(
    "a permission",
    "A restart undoes it, so also add these rules where the user is defined.",
    "remove the rules again with ACL SETUSER.",
)
READ_ONLY = Remedy("replica-read-only", "Those clients then get errors, so move them first.")
OUTLIVE_THE_DISK = Remedy(
    "replica-ignore-disk-write-errors",
    "It then takes its master's writes, although it cannot store them on its disk.",
    "set it back to no, but only after a save has worked.",
)
SAVE_AGAIN = Remedy("another save", "This starts a fork.", _NOTHING)
REWRITE_AGAIN = Remedy("another rewrite", "This starts a fork.", _NOTHING)
KILL_CLIENT = Remedy(
    "a disconnect",
    "This changes no keys.",
    "the client has to connect again.",
    "the client never gets the replies or messages that it has not read",
)
UNPAUSE = Remedy(
    "ending the pause",
    "The writes that wait then run.",
    "send CLIENT PAUSE again.",
    "if the pause is part of a move to another master, later writes stay behind on this one",
)
ABORT_FAILOVER = Remedy(
    "cancelling the failover", "It stays the master, and accepts writes.", "send FAILOVER again."
)
ABORT_SHUTDOWN = Remedy(
    "cancelling the shutdown",
    "It accepts writes again. A service manager that sent the signal may still kill it.",
    "stop it again.",
)
KILL_SCRIPT = Remedy("stopping the script", _KILL_COST, _NOTHING)
KILL_FUNCTION = Remedy("stopping the function", _KILL_COST, _NOTHING)
COPY_DATA = Remedy(
    "a copy", "This starts a fork on the server, and writes a file on your machine.", _NOTHING
)
SWAP_BACK = Remedy(
    "swapping them back",
    "The keys that clients have written since then change places too.",
    "send the same command again.",
)
DETACH = Remedy(
    "detaching it",
    "It then stops replicating and accepts writes from clients, so keep clients away from it. "
    "redismon reports split_brain for as long as it is a master.",
    "copy its data, then follow the advice of split_brain.",
)
PROMOTE = Remedy(
    "a promotion",
    "The others then sync from it, at another address if they cannot reach that one. Point the "
    "clients at it afterwards.",
    "fail over to another node, once that has synced.",
)
REPOINT = Remedy(
    "pointing it at that master",
    "This may start a full sync. Use another address if it cannot reach that one.",
    "a sync cannot be undone.",
)
RESYNC = Remedy(
    "a full sync", "It has no data until the sync has ended.", "keep the files that you move."
)
TAKE_OVER = Remedy(
    "a takeover",
    "Do this only if the master will not come back soon.",
    "once the old master has rejoined and synced, send it CLUSTER FAILOVER.",
)
MEET = Remedy("new addresses", "This changes no keys or slots.", _NOTHING)
RESET = Remedy(
    "a reset",
    "Do not do this for a node that will come back.",
    "Sentinel finds a node again when it is back.",
)

REMEDIES = tuple(value for value in list(globals().values()) if isinstance(value, Remedy))

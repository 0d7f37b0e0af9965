"""Which settings are read, which never are, and the name under which each is known."""

import re
import sys
from collections.abc import Mapping
from functools import lru_cache

# Never asked for. Nor are a module's settings, "MODULE.NAME", since any of them may be a secret.
SECRETS = frozenset(
    {"requirepass", "masterauth", "primaryauth", "hash-seed"}
    | {"tls-key-file-pass", "tls-client-key-file-pass"}
)
# For CONFIG GET. A family also finds the settings that later versions add to it. No pattern
# finds a hidden one, so the last is given by its name.
PATTERNS = tuple(
    """
    acl-* aclfile acllog-* active-* activedefrag activerehashing always-* aof[-_]* appenddirname
    appendfilename appendfsync appendonly array-* auto-* availability-zone *[-_]cpulist bind
    bind-* busy-* client-* cluster-* commandlog-* crash-* daemonize databases dbfilename dir
    disable-* dual-* dynamic-hz enable-* extended-* gopher-* hash-max-* hide-* hll-* hz ignore-*
    import-mode io-* jemalloc-* key-* latency-* lazyfree-* lfu-* list-* locale-* log-* logfile
    loglevel lookahead lua-* masteruser max-* maxclients maxmemory maxmemory-* min-* mptcp no-*
    notify-* oom-* pidfile port prefetch-* primaryuser proc-* propagation-* protected-mode proto-*
    rdb-* rdbchecksum rdbcompression rdma-* repl-* replica-* replicaof sanitize-* save set-*
    shutdown-* slave-* slaveof slot-* slowlog-* socket-* stop-* stream-* supervised syslog-* tcp-*
    timeout tls-*-file tls-auth-* tls-auto-* tls-ca-cert-dir tls-cipher* tls-cluster tls-port
    tls-pr* tls-replication tls-session-* tracking-* unixsocket unixsocketgroup unixsocketperm use-*
    vset-* watchdog-* zset-* repl-rdb-channel
    """.split()  # noqa: SIM905
)
# Before Redis 7, each needs a command of its own. But no secret will be added there any more.
OLD_PATTERNS = (
    *("[a-g]*", "hash-max-*", "hll-*", "hz", "[i-l]*", "masteruser", "max*", "min*", "[n-q]*"),
    *("rd*", "rep*", "s*", "tcp-*", "timeout", "tracking-*", "[u-z]*"),
    *(pattern for pattern in PATTERNS if pattern.startswith("tls-")),
)
# In case a later version puts a secret into one of the families.
_LOOKS_SECRET = re.compile(r"pass|secret|token|auth$|\.")
_BUFFER_LIMIT = "client-output-buffer-limit"
_RENAMED = {
    "lua-time-limit": "busy-reply-threshold",
    "primaryuser": "masteruser",
    "commandlog-execution-slower-than": "slowlog-log-slower-than",
    "commandlog-slow-execution-max-len": "slowlog-max-len",
}


@lru_cache(maxsize=1024)
def may_be_secret(name: str) -> bool:
    return name in SECRETS or _LOOKS_SECRET.search(name) is not None


@lru_cache(maxsize=1024)
def newest_name(name: str) -> str:
    name = name.replace("slave", "replica").replace("ziplist", "listpack").replace("_", "-")
    return _RENAMED.get(name, name)


def under_newest_names(values: Mapping[str, str]) -> dict[str, str]:
    """With each class of buffer limit apart."""
    texts = {newest_name(name): text for name, text in values.items()}
    words = newest_name(texts.pop(_BUFFER_LIMIT, "")).split()
    for kind in ("normal", "replica", "pubsub"):
        if kind in words:
            texts[f"{_BUFFER_LIMIT} {kind}"] = " ".join(words[words.index(kind) + 1 :][:3])
    # A fleet's servers have much the same settings, so they can share the strings.
    return {sys.intern(name): sys.intern(text) for name, text in texts.items()}

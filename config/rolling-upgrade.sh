#!/bin/sh
# Restarts a Sentinel group or a cluster one node at a time, each only when redismon says that it
# is safe to stop. docs/rolling-upgrade.md explains the steps.
#
#   rolling-upgrade.sh RESTART HOST:PORT...
#
# RESTART is your own shell command that upgrades and restarts one node. It gets the host as $1 and
# the port as $2. Name every node, Sentinels included, in any order.
set -euf

[ $# -ge 2 ] || { echo "usage: $0 RESTART HOST:PORT..." >&2; exit 3; }
restart_command=$1
shift
: "${REDIS_CLI:=redis-cli}" # with any options, such as --tls
: "${GATE_ARGS:=$*}"        # the targets and options of failover-check
: "${WAIT:=600}"            # seconds to wait for the gate, and for a node to come back
: "${DAEMON_ARGS:=}"        # how to reach the daemon, so that the restarts page nobody

stop() { echo "STOPPED: $*" >&2; exit 2; }
host() { echo "${1%:*}" | tr -d '[]'; }
port() { echo "${1##*:}"; }

cli() { # NODE COMMAND...
    to=$1
    shift
    case $to in
    unix://*) set -- -s "${to#unix://}" "$@" ;; # redismon may know a replica by its socket
    *) set -- -h "$(host "$to")" -p "$(port "$to")" "$@" ;;
    esac
    timeout 5 $REDIS_CLI "$@" | tr -d '\r'
}
ok() { reply=$(cli "$@"); [ "${reply%% *}" = OK ] || { echo "$*: $reply" >&2; false; }; }
info() { cli "$1" INFO 2>/dev/null | sed -nE "s/^$2://p"; }
role() { cli "$1" ROLE 2>/dev/null | head -n 1; }
online_replicas() {
    info "$1" 'slave[0-9]+' | sed -nE 's/^ip=([^,]*),port=([0-9]*),state=online.*/\1:\2/p'
}

within() { # SECONDS CONDITION...
    deadline=$(($(date +%s) + $1))
    shift
    until "$@"; do
        [ "$(date +%s)" -lt "$deadline" ] || return 1
        sleep 0.2
    done
}
has_role() { [ "$(role "$1")" = "$2" ]; }
is_synced() { [ "$(info "$1" master_link_status)" = up ]; }
has_offset() { [ "$(info "$1" slave_repl_offset)" -ge "$2" ] 2>/dev/null; }
all_have_offset() { for each in $1; do has_offset "$each" "$2" || return 1; done; }
follows() { # REPLICA MASTER; by replication id, because one server can have many addresses
    id=$(info "$2" master_replid)
    [ -n "$id" ] && is_synced "$1" && [ "$(info "$1" master_replid)" = "$id" ]
}
is_replaced() { id=$(info "$1" run_id); [ -n "$id" ] && [ "$id" != "$2" ]; }
named_master() { cli "$1" SENTINEL GET-MASTER-ADDR-BY-NAME "$group" | paste -sd: -; }
names_another() { # SENTINEL OLD; sets $new
    new=$(named_master "$1")
    [ -n "$new" ] && [ "$new" != "$2" ] && has_role "$new" master
}
all_name() { for each in $sentinels; do [ "$(named_master "$each")" = "$1" ] || return 1; done; }

maintenance() { # start|end OPTION...
    [ -z "$DAEMON_ARGS" ] || redismon maintenance "$@" $DAEMON_ARGS ||
        stop "redismon's daemon did not take \`maintenance $1\`."
}

gate() {
    redismon failover-check $GATE_ARGS --node "$1" --wait "${WAIT}s" ||
        stop "redismon did not find $1 safe to stop, so it was not restarted. See above for why."
}

# This asks less than `gate`: a cluster of one or two shards cannot replace a master that has
# stopped, but a master that runs can vote for its own successor.
find_successor() { # Sets $new to the replica that redismon approves.
    new=$(redismon failover-check $GATE_ARGS --node "$1" --wait "${WAIT}s" \
        --hand-over --format text) ||
        stop "redismon approved no replica to take over, so $1 is still the master." \
            "See above for why."
}

find_sentinel() { # MASTER CONDITION; sets $sentinel to one that watches it, and $group to its name
    id=$(info "$1" run_id)
    [ -n "$id" ] || stop "$1 does not answer."
    for sentinel in $sentinels; do
        group=$(cli "$sentinel" SENTINEL MASTERS | paste - - |
            awk -F '\t' -v id="$id" '$1 == "name" { name = $2 } $2 == id { print name; exit }')
        if [ -n "$group" ] && "$2"; then return 0; fi
    done
    false
}

# The gate has checked the choice only of the Sentinels that could lead a failover. One in TILT
# mode would also accept the command, and carry it out later, when writes are no longer paused.
can_lead() {
    [ "$(info "$sentinel" sentinel_tilt)" = 0 ] && ok "$sentinel" SENTINEL CKQUORUM "$group"
}

# The cluster itself holds writes back until the replica has them all.
hand_over_in_cluster() {
    follows "$new" "$1" ||
        stop "\`$REDIS_CLI\` finds no replica of $1 at $new, so $1 is still the master."
    ok "$new" CLUSTER FAILOVER || stop "$new refused to take over, and $1 is still the master."
    within 30 has_role "$1" slave || stop "$new did not take over, and $1 is still the master."
}

# Sentinel leaves the old master writable for about 10 s, and those writes are lost. So hold writes
# back from before the failover until the old master is a replica. The waits fit inside the pause.
# Sentinel chooses the replica itself, so the gate has approved every one that it may choose.
hand_over_by_sentinel() {
    find_sentinel "$1" can_lead ||
        stop "no Sentinel that you named can lead a failover now, so $1 is still the master."
    old=$(named_master "$sentinel")
    ok "$1" CLIENT PAUSE 90000 WRITE || stop "$1 could not pause writes, which needs Redis 6.2."
    if ! within 10 all_have_offset "$(online_replicas "$1")" "$(info "$1" master_repl_offset)"; then
        ok "$1" CLIENT UNPAUSE
        stop "the replicas of $1 did not catch up. It is still the master."
    fi
    answer=$(cli "$sentinel" SENTINEL FAILOVER "$group")
    case $answer in NOGOODSLAVE* | NOPERM* | ERR*)
        ok "$1" CLIENT UNPAUSE
        stop "Sentinel refused the failover, and $1 is still the master: $answer"
    esac
    within 30 names_another "$sentinel" "$old" &&
        ok "$1" REPLICAOF "$(host "$new")" "$(port "$new")" ||
        stop "the failover of $1 did not finish. Its writes stay paused for up to a minute more."
    ok "$1" CLIENT UNPAUSE
    ok "$1" CONFIG REWRITE || echo "$1 may start as a master, until Sentinel corrects it." >&2
    within "$WAIT" all_name "$new" || stop "not every Sentinel names $new as the master."
}

upgrade() {
    echo "== $1"
    new=
    if has_role "$1" master; then find_successor "$1"; else gate "$1"; fi
    maintenance start --node "$1" --for "$((2 * WAIT))s" --reason "rolling upgrade"
    if [ -n "$new" ]; then
        echo "Handing over the master role of $1"
        if [ "$(info "$1" cluster_enabled)" = 1 ]; then
            hand_over_in_cluster "$1"
        else
            hand_over_by_sentinel "$1"
        fi
        within "$WAIT" is_synced "$1" || stop "$1 has not synced with $new."
        gate "$1"
    fi
    was=$(role "$1")
    run_id=$(info "$1" run_id)
    case $was in slave | sentinel) ;; *) stop "$1 is neither a replica nor a Sentinel now." ;; esac
    sh -c "$restart_command" restart "$(host "$1")" "$(port "$1")" ||
        stop "the restart command failed for $1."
    within "$WAIT" is_replaced "$1" "$run_id" || stop "no new process answers at $1."
    [ "$was" = sentinel ] || within "$WAIT" is_synced "$1" || stop "$1 has not synced."
    maintenance end --node "$1"
}

sentinels='' replicas='' masters=''
for node; do
    case $(role "$node") in
    sentinel) sentinels="$sentinels $node" ;;
    slave) replicas="$replicas $node" ;;
    master) masters="$masters $node" ;;
    *) stop "cannot read the role of $node: $(cli "$node" ROLE 2>&1)" ;;
    esac
done
for node in $masters; do
    [ "$(info "$node" cluster_enabled)" = 1 ] || find_sentinel "$node" true ||
        stop "$node is a master, but it is not in a cluster" \
            "and no Sentinel that you named watches it."
done

# Masters go last, because an older replica may be unable to sync from a newer master.
for node in $sentinels $replicas $masters; do
    upgrade "$node"
done
echo "Done: all $# nodes were restarted."

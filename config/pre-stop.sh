#!/bin/sh
# A preStop hook for a Redis, Valkey or Sentinel container. It waits until redismon's daemon says
# that the server is safe to stop. docs/kubernetes.md shows how to install it.
#
#   pre-stop.sh DAEMON_HOST:PORT SERVER_PORT SECONDS
#
# It uses only what the official and Bitnami images have: bash on Debian, and BusyBox on Alpine.
set -uf

: "${POD_IP:=}"     # names the server if it cannot be asked for its run id
: "${GATE_LOGIN:=}" # USER:PASSWORD, if the daemon's HTTP server has a password
: "${HOOK_LOG:=}"   # also gets each message, because Kubernetes does not show a hook's output

have() { command -v "$1" >/dev/null 2>&1; }
say() {
    printf 'redismon hook: %s\n' "$*"
    [ -z "$HOOK_LOG" ] || printf 'redismon hook: %s\n' "$*" >>"$HOOK_LOG"
}
# Kubernetes stops the server whatever the exit code is, but it records a failure as an event.
give_up() { say "STOPPING WITHOUT APPROVAL: $*"; exit 1; }

[ $# = 3 ] || give_up "usage: $0 DAEMON_HOST:PORT SERVER_PORT SECONDS"
case $1 in */*) give_up "give the daemon as HOST:PORT, not as a URL." ;; esac
case ${1##*:} in '' | *[!0-9]*) give_up "give the daemon as HOST:PORT, not as $1" ;; esac
case $2$3 in *[!0-9]*) give_up "the port and the seconds must be numbers, not $2 and $3" ;; esac
have bash || have wget || give_up "this image has neither bash nor wget."
daemon=$1 port=$2 seconds=$3
deadline=$(($(date +%s) + seconds))
if have valkey-cli; then : "${REDIS_CLI:=valkey-cli}"; else : "${REDIS_CLI:=redis-cli}"; fi
authorization=
[ -z "$GATE_LOGIN" ] ||
    authorization="Authorization: Basic $(printf %s "$GATE_LOGIN" | base64 | tr -d '\n')"

# redismon may know the server by a host name, a pod IP or a ClusterIP. The run id fits them all.
queries() {
    timeout 5 $REDIS_CLI -p "$port" INFO server 2>/dev/null |
        sed -n 's/^run_id:\([0-9a-f]*\).*/run_id=\1/p'
    case $POD_IP in
    *:*) echo "node=%5B$POD_IP%5D:$port" ;;
    ?*) echo "node=$POD_IP:$port" ;;
    esac
}

request() { # PATH; prints the response's status line, and its body where the program can
    limit=$((deadline - $(date +%s)))
    [ "$limit" -le 25 ] || limit=25 # the daemon answers within 20 s
    [ "$limit" -ge 3 ] || limit=3
    if have bash; then
        host=$(echo "${daemon%:*}" | tr -d '[]')
        printf 'GET %s HTTP/1.0\r\nHost: %s\r\n%b\r\n' \
            "$1" "$daemon" "${authorization:+$authorization\r\n}" |
            timeout "$limit" bash -c 'exec 3<>"/dev/tcp/$0/$1" && cat >&3 && cat <&3' \
                "$host" "${daemon##*:}"
    else
        timeout "$limit" wget -q -S -Y off -O - ${authorization:+--header "$authorization"} \
            "http://$daemon$1"
    fi
}

ask() { # Sets $answer, and succeeds if it is a yes.
    answer="the server on port $port did not give its run id, and POD_IP is not set."
    for query in $(queries); do
        response=$(request "/api/v1/can-stop?$query" 2>&1 | tr -d '\r')
        status=$(printf '%s\n' "$response" | sed -n 's|^ *HTTP/1\.[01] \([0-9]*\).*|\1|p')
        body=$(printf '%s\n' "$response" | sed -n '/^{/p')
        case $status in
        200)
            case $body in *'"safe": true'*) answer=$body && return 0 ;; esac
            answer="$daemon answered, but not as redismon does."
            ;;
        503) answer="it is not safe to stop. $body" ;;
        404) answer="$daemon does not watch this server ($query)." && continue ;;
        401) answer="$daemon refused the login. Check GATE_LOGIN." ;;
        403) answer="$daemon refused this name. Add it to web.allowed_hosts." ;;
        '') answer="$daemon did not answer. $(printf '%s\n' "$response" | sed -n 1p)" ;;
        *) answer="$daemon answered with the HTTP status $status. $body" ;;
        esac
        break
    done
    false
}

said=
until ask; do
    [ "$(date +%s)" -lt "$deadline" ] || give_up "after $seconds s, $answer"
    [ "$answer" = "$said" ] || say "waiting: $answer"
    said=$answer
    sleep 2
done
say "safe to stop. $answer"
exit 0 # also if HOOK_LOG cannot be written

import pytest

from redismon.facts.observations import FailureKind
from redismon.facts.settings import BufferLimit, ServerSettings
from redismon.parse.clients import parse_clients, replica_clients
from redismon.parse.cluster import parse_member
from redismon.parse.errors import failure_of_info, is_refusal
from redismon.parse.setting_names import under_newest_names
from redismon.parse.settings import parse_fsync_latency, parse_settings


@pytest.mark.parametrize(
    ("endpoint", "flags", "slots", "read"),
    [
        ("10.0.0.1:6379", "master", "0-9 12", ("10.0.0.1:6379", None, 11)),
        ("10.0.0.1:6379@16379,a.example.com", "slave", "", ("10.0.0.1:6379", "a.example.com", 0)),
        ("fd00::1:6379@16379,,shard-id=x", "master,fail?", "7", ("[fd00::1]:6379", None, 1)),
        (":6379@16379", "myself,master", "7 [7->-abc] [8-<-abc]", (None, None, 1)),
        (":0@0", "master,noaddr", "9-3 0-99999", (None, None, 0)),
        ("10.0.0.1:6379@16379", "handshake", "", None),
    ],
)
def test_cluster_members(endpoint, flags, slots, read):
    member = parse_member(f"id {endpoint} {flags} - 0 0 1 connected {slots}")
    assert (member and (member.address, member.hostname, member.slots)) == read


@pytest.mark.parametrize(
    ("flags", "command", "counts"),
    [("S", "replconf", True), ("SC", "psync", False), ("S", "sync", False), ("O", "get", False)],
)
def test_which_clients_are_replicas(flags, command, counts):
    clients = parse_clients(
        f"id=1 addr=10.0.0.2:5 name=omem=9 flags={flags} omem=4 cmd={command}\n"
    )
    assert [client.omem for client in replica_clients(clients)] == [4] * counts


def test_the_server_outranks_declared_settings_where_it_speaks():
    declared = ServerSettings(repl_timeout=30, replica_buffer=BufferLimit(1), save="1 1")
    values = {"client-output-buffer-limit": "normal 0 0 0 slave 9 8 7", "repl-timeout": "x"}
    assert parse_settings(under_newest_names(values | {"save": ""}), declared) == ServerSettings(
        repl_timeout=30, replica_buffer=BufferLimit(9, 8, 7), save=""
    )


def test_fsync_latency():
    assert parse_fsync_latency([["fork", 1, 2, 3], ["aof-fsync-always", 1, 5000, 6000, 0, 0]]) == 5


@pytest.mark.parametrize(
    ("error", "kind", "refusal"),
    [
        ("LOADING Valkey is loading the dataset in memory", FailureKind.BUSY, False),
        ("BUSY Redis is busy running a script.", FailureKind.BUSY, False),
        ("ERR max number of clients + cluster connections reached", FailureKind.MAX_CLIENTS, True),
        ("NOAUTH Authentication required.", FailureKind.AUTH, True),
        ("ERR unknown command 'INFO'", FailureKind.FORBIDDEN, True),
    ],
)
def test_errors(error, kind, refusal):
    assert (failure_of_info(error).kind, is_refusal(error)) == (kind, refusal)

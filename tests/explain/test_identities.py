"""Announced addresses that others cannot use, and one id at two addresses."""

import pytest

from tests.explain.texts import log, member, only_fault, reply

ID = "b" * 40
UNUSABLE = [
    ("0.0.0.0", 6379, "address to listen on"),
    ("::", 6379, "address to listen on"),
    ("127.0.0.1", 6379, "loopback"),
    ("10.0.0.11", 0, "port 0"),
    ("", 6379, "host is empty"),
    ("${POD_IP}", 6379, "variable"),
    ("$(POD_IP)", 6379, "variable"),
]
OTHERS = member("a", "10.0.0.12:6379", "myself,master", "0-16383")


def event(text, **more):
    return log(f"* {text} @ g 10.0.0.10 6379", who="7:X", **more)


def record(flags, host, port=6379, runid=ID):
    return "name", "n", "ip", host, "port", port, "runid", runid, "flags", flags


@pytest.mark.parametrize(("host", "port", "words"), UNUSABLE)
def test_an_address_that_others_cannot_use(explain, host, port, words):
    for text, rule, setting in (
        (
            event(f"+sentinel sentinel {ID} {host} {port}"),
            "sentinel_quorum",
            "sentinel announce-ip",
        ),
        (
            event(f"+slave slave {host}:{port} {host} {port}"),
            "failover_blocked",
            "replica-announce-ip",
        ),
        (
            reply("SENTINEL SENTINELS g", *record("sentinel", host, port)),
            "sentinel_quorum",
            "sentinel announce-ip",
        ),
        (
            reply("SENTINEL REPLICAS g", *record("slave", host, port)),
            "failover_blocked",
            "replica-announce-ip",
        ),
        (OTHERS + member("b", f"{host}:{port}"), "cluster_degraded", "cluster-announce-ip"),
    ):
        summary, advice = only_fault(explain(text), rule, "warning")
        assert words in summary and setting in advice, text


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "${POD_IP}", ""])
def test_a_master_shows_what_its_replica_announces(explain, host):
    info = f"role:master\nslave0:ip={host},port=6379,state=online,offset=5,lag=0\n"
    for text in (info, log(f"* Replica {host}:6379 asks for synchronization")):
        assert "announces" in only_fault(explain(text), "redundancy_risk", "warning")[0]


def test_a_master_on_the_loopback_with_a_remote_peer(explain):
    text = log(f"* +sentinel sentinel {ID} 10.0.0.22 26379 @ g 127.0.0.1 6379", who="7:X")
    assert "master is at 127.0.0.1" in only_fault(explain(text), "failover_blocked", "warning")[0]


@pytest.mark.parametrize(
    "text",
    [
        log(f"* +sentinel sentinel {ID} 127.0.0.1 26380 @ g 127.0.0.1 6379", who="7:X"),
        member("a", "127.0.0.1:7000", "myself,master", "0-16383") + member("b", "127.0.0.1:7001"),
        member("a", ":6379", "myself,master", "0-16383"),
        log("* Replica 10.0.0.11:0 asks for synchronization"),
        # A Sentinel and a cluster node that have moved.
        event(f"+sentinel sentinel {ID} 10.0.0.22 26379")
        + event(f"+sentinel sentinel {ID} 10.0.0.23 26379", at="10:01"),
        member("a", "10.0.0.12:6379", "myself,master")
        + member("a", "10.0.0.13:6379", "myself,master", pong=1930298999000),
        # One server, asked in two ways or started twice.
        f"127.0.0.1:6379> INFO\nrun_id:{ID}\n10.0.0.10:6379> INFO\nrun_id:{ID}\n",
        log(f"Sentinel ID is {ID}", who="7:X") + log(f"Sentinel ID is {ID}", who="8:X", at="11:00"),
    ],
)
def test_it_is_healthy(explain, text):
    verdict = explain(text)
    assert (verdict.code, verdict.rules) == (0, set())


def moves(line):
    return log(*(line.format(f"10.0.0.{n}") for n in (22, 23, 22)), step=5)


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        (moves(f"* +sentinel sentinel {ID} {{}} 26379 @ g 10.0.0.10 6379"), "sentinel_quorum"),
        (
            moves(
                f"* +sentinel-address-switch master g 10.0.0.10 6379 ip {{}} port 26379 for {ID}"
            ),
            "sentinel_quorum",
        ),
        (
            "".join(f'10.0.0.{n}:26379> SENTINEL MYID\n"{ID}"\n' for n in (22, 23)),
            "sentinel_quorum",
        ),
        (
            reply(
                "SENTINEL SENTINELS g",
                *record("sentinel", "10.0.0.22"),
                *record("sentinel", "10.0.0.23"),
            ),
            "sentinel_quorum",
        ),
        (moves(f"* Address updated for node {ID} (), now {{}}:6379"), "cluster_degraded"),
        (
            "".join(member("b", f"10.0.0.{n}:6379", "myself,master") for n in (22, 23)),
            "cluster_degraded",
        ),
        (
            reply(
                "SENTINEL REPLICAS g", *record("slave", "10.0.0.22"), *record("slave", "10.0.0.23")
            ),
            "failover_blocked",
        ),
        ("".join(f"10.0.0.{n}:6379> INFO\nrun_id:{ID}\n" for n in (22, 23)), "failover_blocked"),
    ],
)
def test_one_id_at_two_addresses(explain, text, rule):
    summary, _ = only_fault(explain(text), rule, "warning")
    assert all(words in summary for words in (ID[:8], "10.0.0.22", "10.0.0.23"))


def test_two_logs_with_one_id(explain):
    text = "".join(log(f"Sentinel ID is {ID}", who=f"{n}:X", prefix=f"s{n} | ") for n in (1, 2))
    assert "at s1 and s2" in only_fault(explain(text), "sentinel_quorum", "warning")[0]


def test_a_master_that_came_back_under_a_new_id(explain):
    text = "10.0.0.12:6379> GET b\n(error) MOVED 3300 :0\ncluster_state:ok\n"
    text += member("a", "10.0.0.12:6379", "myself,master", "5461-16383")
    text += member("b", ":0", "master,noaddr", "0-5460", link="disconnected")
    summary, _ = only_fault(verdict := explain(text), "cluster_degraded", "critical")
    assert all(words in summary for words in ("5,461 slots", "nodes.conf", "new id"))
    assert "REPLICAOF" not in verdict.out and "announce-ip" not in verdict.out


def test_a_node_with_keys_and_no_slots(explain):
    text = log("I have keys for unassigned slot 12. Taking responsibility for it.")
    assert "nodes.conf" in only_fault(explain(text), "cluster_degraded", "warning")[0]


def test_a_promotion_that_another_sentinel_undoes(explain):
    promoted = event("+promoted-slave slave b:6379 b 6379")
    undone = log(
        "* Ready", "* +convert-to-slave slave b:6379 b 6379 @ g 10.0.0.10 6379", who="8:X", step=9
    )
    assert "disagree" in only_fault(explain(promoted, undone), "failover_blocked", "warning")[0]


@pytest.mark.parametrize(
    "text",
    [
        "role:slave\nmaster_host:\nmaster_port:6379\nmaster_link_status:down\n",
        log("* Connecting to MASTER :6379", "Unable to connect to MASTER: Invalid argument"),
    ],
)
def test_an_empty_master_host_is_no_sign_of_a_cluster(explain, text):
    summary, advice = only_fault(explain(text), "link_down", "warning")
    assert "no usable host" in summary and "CLUSTER MEET" not in advice

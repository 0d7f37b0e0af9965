import pytest

SLAVE = "slave0:ip=192.0.2.2,port=6379,state=online,offset={},lag={}"
CLIENT = "id=5 addr=192.0.2.2:5000 fd=8 name= age=9 flags={} sub=0 omem={} cmd=replconf"
MEMBER = "{0:040} 192.0.2.{0}:6379@16379 {1} - 0 1 1 connected {2}\n"


def info(*lines, **fields):
    return "".join(f"{line}\n" for line in (*(f"{k}:{v}" for k, v in fields.items()), *lines))


@pytest.mark.parametrize(
    ("text", "rules"),
    [
        ("used_memory:100", set()),
        ("loading:1", set()),
        ("master_link_status:up", set()),
        ("master_link_status:down", {"link_down"}),
        ("master_link_status:do", {"link_down"}),
        ("role:slave master_link_status:down connected_slaves:0", {"link_down"}),
        ("master_link_status:up\nmaster_last_io_seconds_ago:40", {"link_silent"}),
        (SLAVE.format(5, 45), {"link_silent"}),
        ("slave0:ip=192.0.2.2,port=6379,state=stable_sync,lag=900", set()),
        (info(SLAVE.format(5, 1), master_repl_offset=900_000_000), {"output_buffer_growth"}),
        (info(SLAVE.format(0, 0), master_repl_offset=900_000_000), set()),
        (info(SLAVE.format(5, 1), master_repl_offset=2**64 - 5), set()),
        (CLIENT.format("S", 200_000_000), {"output_buffer_growth"}),
        (CLIENT.format("O", 200_000_000), {"client_buffer_growth"}),
        (CLIENT.format("S", 2**64 - 33), set()),
        ("client_longest_output_list:44087", {"output_buffer_growth"}),
        (info(client_longest_output_list=44087, connected_slaves=0), {"client_buffer_growth"}),
        ("aof_delayed_fsync:900", {"fsync_stall"}),
        ("sync_full:900", {"full_resync_loop"}),
        ("sync_full:2", set()),
        ("rdb_last_bgsave_status:err", {"persistence_failed"}),
        ("rdb_current_bgsave_time_sec:90000", {"bgsave_stall"}),
        (info(role="master", min_slaves_good_slaves=0), {"replica_missing"}),
        ("cluster_state:fail", {"cluster_degraded"}),
        (MEMBER.format(1, "myself,master", "0-5460"), set()),
        (MEMBER.format(1, "master,fail", "")[:-20], {"cluster_degraded"}),
        (
            "".join(MEMBER.format(n, "myself," * (n == 1) + "master", n) for n in (1, 2, 3)),
            {"cluster_degraded"},
        ),
        (
            info(
                master_link_status="down",
                master_sync_in_progress=1,
                master_link_down_since_seconds=-1,
            ),
            set(),
        ),
    ],
)
def test_one_snapshot(explain, text, rules):
    verdict = explain(text)
    assert verdict.rules == rules
    assert ".invalid" not in verdict.out
    assert " 0 s" not in verdict.out


def test_a_duration_comes_from_the_text_alone(explain):
    down = info(role="slave", master_host="db1", master_port=6379, master_link_status="down")
    assert explain(down).only("link_down")["evidence"]["down_seconds"] is None
    finding = explain(down + "master_link_down_since_seconds:90").only("link_down")
    assert (finding["node"], finding["replica"]) == ("db1:6379", None)
    assert finding["evidence"]["down_seconds"] == 90


def master(second, written, acknowledged, timed=True):
    clock = {"uptime_in_seconds": 1000 + second} if timed else {}
    line = SLAVE.format(acknowledged, 0)
    return info(line, **clock, role="master", connected_slaves=1, master_repl_offset=written)


@pytest.mark.parametrize("pause", [5, 60, 900])
def test_two_snapshots_give_rates(explain, pause):
    text = master(0, 10**6, 10**6) + master(pause, 10**6 + pause * 10**6, 10**6 + pause * 10**5)
    evidence = explain(text).only("output_buffer_growth")["evidence"]
    assert evidence["write_bytes_per_second"] == pytest.approx(10**6)
    assert evidence["link_bytes_per_second"] == pytest.approx(10**5)


def test_two_snapshots_without_times_give_none(explain):
    text = master(0, 10**6, 10**6, timed=False) + master(0, 10**8, 10**7, timed=False)
    assert "write_bytes_per_second" not in explain(text).only("output_buffer_growth")["evidence"]


@pytest.mark.parametrize("pause", [5, 60, 900])
def test_a_share_from_two_snapshots(explain, pause):
    def stats(second):
        return info(
            uptime_in_seconds=10**6 + second,
            cmdstat_get=f"calls={second * 100},usec={10**12 + second * 1000},usec_per_call=1",
            cmdstat_cluster=f"calls={second * 100},usec={second * 9000},usec_per_call=1",
        )

    evidence = explain(stats(0) + stats(pause)).only("cluster_slots_cpu")["evidence"]
    assert evidence["command_time_ratio"] == pytest.approx(0.9)


def test_a_later_snapshot_of_the_same_node_supersedes_and_another_nodes_does_not(explain):
    down, up = (info(role="slave", master_link_status=status) for status in ("down", "up"))
    assert explain(f"db2:6379> info\n{down}db2:6379> info\n{up}").rules == set()
    for prompt in ("", "127.0.0.1:6379> info\n"):
        assert explain(prompt + down + prompt + up).rules == {"link_down"}
    text = f"$ redis-cli -u redis://me:hunter2@db2:7000 info\n{down}$ redis-cli -h db3 info\n{up}"
    assert explain(text).only("link_down")["replica"] == "db2:7000"
    assert "hunter2" not in explain(text).out


def test_counters_that_rose_are_dated_no_closer_than_the_snapshots(explain):
    first = info(uptime_in_seconds=3000, aof_delayed_fsync=1, sync_full=1)
    verdict = explain(first + info(uptime_in_seconds=3060, aof_delayed_fsync=9, sync_full=5))
    loop, fsync = verdict.only("full_resync_loop"), verdict.only("fsync_stall")
    assert loop["severity"] == "warning"
    assert "4 full syncs from this server within 60 s" in loop["summary"]
    assert "running" not in fsync["summary"]
    assert fsync["evidence"].keys() == {"delayed_fsyncs", "lines"}


def test_writes_lost_in_a_failover(explain):
    old = info(role="master", master_replid="a" * 40, master_repl_offset=90_000)
    new = info(
        role="master", master_replid="b" * 40, master_replid2="a" * 40, second_repl_offset=10_001
    )
    assert explain(old, new).only("writes_lost")["evidence"]["lost_bytes"] == 80_000


@pytest.mark.parametrize(
    ("text", "rule"),
    [
        ('{"role"=>"slave", "master_link_status"=>"down"}', "link_down"),
        ("[role] => slave\n[master_link_status] => down\n", "link_down"),
        (
            "{'role': 'master', 'connected_slaves': 1, 'slave0': {'ip': '192.0.2.2', 'port': 6379, "
            "'state': 'online', 'offset': 100, 'lag': 0}, 'master_repl_offset': 900000000}",
            "output_buffer_growth",
        ),
    ],
)
def test_info_as_a_client_library_prints_it(explain, text, rule):
    assert explain(text).rules == {rule}


def failover(extra_bytes, *lines):
    old = info(
        *lines, role="master", master_replid="a" * 40, master_repl_offset=10**6 + extra_bytes
    )
    new = info(
        role="master",
        master_replid="b" * 40,
        master_replid2="a" * 40,
        master_repl_offset=10**6 + 500,
        second_repl_offset=10**6 + 1,
    )
    return old, new


STATS = ("cmdstat_info:calls=9,usec=90", "cmdstat_set:calls=900,usec=900")
HELLOS = "cmdstat_publish:calls=900,usec=900"


@pytest.mark.parametrize("lines", [(), STATS[1:], (*STATS, HELLOS)])
def test_two_kilobytes_of_sentinel_hellos_are_no_loss(explain, lines):
    verdict = explain(*failover(2048, *lines))
    assert (verdict.code, verdict.rules) == (0, set())


def test_two_kilobytes_are_a_loss_where_nothing_publishes(explain):
    finding = explain(*failover(2048, *STATS)).only("writes_lost")
    assert (finding["severity"], finding["evidence"]["lost_bytes"]) == ("critical", 2048)
    assert finding["evidence"]["recoverable"]
    assert len(finding["evidence"]["lines"]) == 4


def test_a_replica_of_the_old_master_shows_the_loss_too(explain):
    _, new = failover(0)
    replica = info(
        role="slave",
        master_link_status="up",
        master_last_io_seconds_ago=0,
        master_replid="a" * 40,
        slave_repl_offset=2 * 10**6,
    )
    assert explain(new, replica).only("writes_lost")["evidence"]["lost_bytes"] == 10**6


@pytest.mark.parametrize(("listed", "severity"), [(1, "critical"), (2, "warning")])
def test_a_partial_list_of_replicas_shows_no_last_copy(explain, listed, severity):
    text = info(SLAVE.format(5, 45), role="master", connected_slaves=listed)
    assert explain(text).only("link_silent")["severity"] == severity


def test_replicas_that_are_masked_alike_stay_apart(explain):
    line = "slave{}:ip=x.x.x.x,port=6379,state=online,offset=5,lag=45"
    findings = explain(info(line.format(0), line.format(1))).report["findings"]
    assert [finding["replica"] for finding in findings] == ["x.x.x.x:6379"] * 2


@pytest.mark.parametrize(
    "text",
    [
        info(role="master", cluster_enabled=1, connected_slaves=0),
        info("slave0:ip=127.0.0.1,port=6380,state=online,offset=5,lag=0", role="master"),
        MEMBER.format(1, "myself,master", "0-16383"),
        "master0:name=main,status=ok,address=192.0.2.1:6379,slaves=1,sentinels=2",
    ],
)
def test_an_excerpt_proves_nothing_about_a_failover(explain, text):
    verdict, rules = explain(text), {"failover_blocked", "redundancy_risk"}
    assert not verdict.rules & rules
    assert rules <= {entry["rule"] for entry in verdict.report["unchecked"]}
    assert verdict.report["failovers"] == []


@pytest.mark.parametrize(
    "field",
    [
        "master_last_io_seconds_ago:9223372036",
        "rdb_current_bgsave_time_sec:18446744073",
        "latest_fork_usec:9223372036854775",
    ],
)
def test_a_duration_of_centuries_is_unknown(explain, field):
    verdict = explain(info(field, role="slave", master_link_status="up"))
    assert verdict.rules == set()
    assert f"{field.partition(':')[0]} is impossibly large" in verdict.out


def test_a_link_that_is_down_for_centuries_is_down_for_an_unknown_time(explain):
    text = info(role="slave", master_link_down_since_seconds=9223372036)
    finding = explain(text).only("link_down")
    assert finding["evidence"]["down_seconds"] is None
    assert "has no copy" not in finding["summary"]
    assert explain(SLAVE.format(5, 9223372036)).rules == set()


def test_cluster_shards_are_not_two_masters_of_one_group(explain):
    shards = [info(role="master", cluster_enabled=1, master_replid=each * 40) for each in "ab"]
    assert explain(*shards).rules == set()

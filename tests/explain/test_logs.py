import json

import pytest

LOST = "Connection with master lost."
REFUSED = "Error condition on socket for SYNC: Connection refused"
CONNECT = "Connecting to MASTER 192.0.2.1:6379"
FULL = "Full resync from master: 0a1b:100"
DONE = "MASTER <-> REPLICA sync: Finished with success"
CUT = "I/O error trying to sync with MASTER: connection lost"
RESUMED = "Successful partial resynchronization with master."
START = "oO0OoO0OoO0Oo Redis is starting oO0OoO0OoO0Oo"
ASKS = "Slave 192.0.2.2:6379 asks for synchronization"
NEW = "Full resync requested by slave 192.0.2.2:6379"
BEHIND = "Unable to partial resync with slave 192.0.2.2:6379 for lack of backlog"
MISMATCH = "Partial resynchronization not accepted: Replication ID mismatch"
SERVED = "Synchronization with slave 192.0.2.2:6379 succeeded"
GONE = "Connection with slave 192.0.2.2:6379 lost."
FORK = "Can't save in background: fork: Cannot allocate memory"


def log(*messages, step=1, pid=7):
    def stamp(seconds):
        return f"02 Jan 2024 {seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}.000"

    return "".join(f"{pid}:S {stamp(n * step)} * {text}\n" for n, text in enumerate(messages))


@pytest.mark.parametrize(
    ("messages", "rules"),
    [
        ([START, CONNECT, REFUSED, CONNECT, FULL, DONE], set()),
        ([START, CONNECT, FULL], set()),
        ([LOST, CONNECT, REFUSED, CONNECT, RESUMED], set()),
        ([LOST, "MASTER MODE enabled (user request)"], set()),
        ([START, CONNECT, FULL, DONE] * 4, set()),
        ([START, CONNECT, RESUMED] * 4, set()),
        ([CONNECT, FULL, CUT, CONNECT, FULL, DONE], set()),
        ([CONNECT, FULL, CUT], {"link_down"}),
        ([LOST], {"link_down"}),
        ([CONNECT, FULL, CUT] * 2, {"full_resync_loop", "link_down"}),
        ([CUT, CUT], {"full_resync_loop", "link_down"}),
        ([START, CONNECT, FULL] * 3, {"full_resync_loop", "link_down"}),
        ([LOST, CONNECT, FULL, DONE] * 3, {"full_resync_loop"}),
        ([LOST, CONNECT, RESUMED] * 3, {"link_flapping"}),
        ([ASKS, NEW, SERVED, GONE] * 3 + [ASKS, NEW, SERVED], set()),
        ([ASKS, NEW, GONE] * 2, {"full_resync_loop", "replica_missing"}),
        ([GONE, ASKS, BEHIND, SERVED] * 3, {"full_resync_loop"}),
        ([START, ASKS, NEW, SERVED, SERVED, GONE], {"replica_missing"}),
        ([GONE], {"replica_missing"}),
        ([GONE, "Configuration change detected. Reconfiguring myself"], set()),
        ([m.replace("6379", "<unknown-slave-port>") for m in (ASKS, NEW, GONE)] * 3, set()),
        (
            ["Background saving started by pid 9", "Background saving terminated by signal 10"],
            set(),
        ),
        (["Cluster state changed: fail"], {"cluster_degraded"}),
        (["Cluster is currently down: I am part of a minority partition."], {"cluster_degraded"}),
        (["+sdown master main 192.0.2.1 6379"], {"node_down"}),
        (
            ["-failover-abort-no-good-slave master main 192.0.2.1 6379"],
            {"node_down", "failover_blocked"},
        ),
        ([START, "Fatal error loading the DB: Permission denied. Exiting."], {"node_down"}),
        ([START, "Bad file format reading the append only file: make a backup"], {"node_down"}),
        (["Out Of Memory allocating 16384 bytes!"], {"node_down"}),
        ([CONNECT] * 3, {"link_down"}),
        ([START, CONNECT, CONNECT, FULL, DONE], set()),
        ([CONNECT, "Failed to read response from the server: Connection reset"], {"link_down"}),
        ([GONE, ASKS, MISMATCH, SERVED] * 3, {"full_resync_loop"}),
        ([GONE, ASKS, MISMATCH, SERVED], set()),
        ([START, ASKS, MISMATCH, SERVED] * 4, set()),
    ],
)
def test_story(explain, messages, rules):
    text = log(*messages)
    assert explain(text).rules == rules
    assert explain(text.replace("master", "primary").replace("MASTER", "PRIMARY")).code != 3
    if len(messages) > 2:
        assert explain("\n".join(reversed(text.splitlines()))).rules == rules


def test_what_has_ended_pages_nobody(explain):
    verdict = explain(log(LOST, REFUSED, RESUMED, FORK, "DB saved on disk", step=100))
    assert verdict.code == 0
    assert verdict.only("link_down")["evidence"]["down_seconds"] == 200
    assert verdict.only("persistence_failed")["severity"] == "info"


def test_a_loop_in_a_log_that_names_no_replica(explain):
    dropped = "Client addr=192.0.2.2:5 flags=S omem=9 scheduled to be closed ASAP for overcoming"
    text = log(*["Slave asks for synchronization", "Full resync requested by slave.", dropped] * 2)
    assert "output buffer" in explain(text).only("full_resync_loop")["summary"]


def test_breaks_far_apart_are_no_flapping(explain):
    assert explain(log(*[RESUMED] * 4, step=3600)).rules == set()


@pytest.mark.parametrize(
    "join",
    [
        lambda a, b: a + b,
        lambda a, b: a + b.replace("7:S", "8:S"),
        lambda a, b: "".join(
            f"one | {x}\ntwo | {y}\n" for x, y in zip(a.splitlines(), b.splitlines(), strict=True)
        ),
    ],
)
def test_one_replica_coming_back_does_not_excuse_another(explain, join):
    text = join(log(LOST, CONNECT, REFUSED, step=5), log(LOST, CONNECT, RESUMED, step=5))
    assert explain(text).rules == {"link_down"}


@pytest.mark.parametrize(
    "line",
    [
        "7:S 2024-01-02T04:04:05.000+01:00 # {}",
        "7:S 1704164645000 # {}",
        "7:12:S 02 Jan 2024 03:04:05.000 # {}",
        'pid=7 role=replica timestamp="02 Jan 2024 03:04:05.000" level=notice message="{}"',
        json.dumps({"pid": 7, "role": "replica", "timestamp": "1704164645000", "message": "{}"}),
        "2024-01-02T03:04:05Z db1 redis[7]: {}",
    ],
)
def test_formats(explain, line):
    finding = explain(line.replace("{}", LOST)).only("link_down")
    assert finding["started_at"] == "2024-01-02T03:04:05Z"


def test_new_year_in_a_log_without_years(explain):
    text = f"7:S 31 Dec 23:59:50.000 # {LOST}\n7:S 01 Jan 00:00:10.000 # {REFUSED}\n"
    finding = explain(text).only("link_down")
    assert (finding["evidence"]["down_at_least_seconds"], finding["started_at"]) == (20, None)


@pytest.mark.parametrize(
    ("line", "rule"),
    [
        ("Asynchronous AOF fsync is taking too l", "fsync_stall"),
        ("omem=99 cmd=psync scheduled to be closed ASAP for overc", "output_buffer_growth"),
        ("7:M 99 Foo 2024 03:04:05.000 # Can't save in background", "persistence_failed"),
        (
            "7:M 02 Jan 03:04:05 # Client id=5 addr=192.0.2.2:5 flags=S omem=268435456 ev",
            "output_buffer_growth",
        ),
    ],
)
def test_one_damaged_line_is_enough(explain, line, rule):
    assert explain(line).rules == {rule}


@pytest.mark.parametrize("output", ["text", "json"])
def test_quotes_hold_no_password_and_no_control_character(explain, output):
    reply = "-ERR \x07unknown command 'AUTH', with args beginning with: 'hunter2'"
    out = explain(log(f"Unable to AUTH to MASTER: {reply}"), output=output).out
    assert "unknown command" in out
    assert "hunter2" not in out
    assert "\x07" not in out


def test_a_log_of_unknown_messages_is_not_healthy(explain):
    verdict = explain(log("Something that a later version says"))
    assert (verdict.code, "no message that tells redismon" in verdict.err) == (3, True)


def test_a_long_run_is_counted_in_full(explain):
    evidence = explain(log(*[LOST, CONNECT, RESUMED] * 200)).only("link_flapping")["evidence"]
    assert (evidence["reconnects"], evidence["span_seconds"]) == (200, 597)


def test_saves_that_once_kept_the_disk_busy(explain):
    save = ["Background saving started by pid 9", "Background saving terminated with success"]
    finding = explain(log(*save * 3, *["Trying a partial resync"] * 50, step=10)).only(
        "bgsave_stall"
    )
    assert finding["evidence"]["busy_ratio"] == 0.5


@pytest.mark.parametrize("line", [LOST, GONE])
def test_a_link_that_is_lost_again_had_come_back(explain, line):
    [fault] = explain(log(*[line] * 4, step=60)).faults
    assert (fault["rule"], fault["evidence"]["reconnects"]) == ("link_flapping", 4)
    [fault] = explain(log(line, line, step=3600)).faults
    assert fault["evidence"]["down_at_least_seconds"] is None


def test_the_lines_of_one_disconnect_are_one_outage(explain):
    timeout = "MASTER timeout: no data nor PING received..."
    assert explain(log(timeout, LOST, "Caching the disconnected master")).rules == {"link_down"}
    assert explain(log(*[GONE] * 3, step=0)).rules == {"replica_missing"}


@pytest.mark.parametrize(
    "line",
    [
        "7:S 02 Jan 2024 03:04:05.000 # Something new broke for hunter2",
        'pid=7 role=replica timestamp="02 Jan 2024 03:04:05.000" level=warning message="hunter2"',
        "(error) NEWCODE hunter2",
        " 03:04:05.00 ERROR ==> hunter2",
    ],
)
def test_a_warning_that_is_not_understood_is_never_healthy(explain, line):
    for healthy in (log(START, CONNECT, FULL, DONE), "role:master\n" * 4):
        verdict = explain(healthy + line)
        assert (verdict.code, verdict.report["status"]) == (3, "unknown")
        assert "read line 5" in explain(healthy + line, output="text").out
        assert "hunter2" not in verdict.out
    assert explain(log(LOST) + line).code == 1


def test_start_up_warnings_alone_show_no_health(explain):
    assert explain(log("WARNING overcommit_memory is set to 0!")).code == 3


@pytest.mark.parametrize(
    "line",
    [
        "== CRITICAL == This replica is sending an error to its master: 'ERR no such key hunter2'",
        "== CRITICAL == This slave is sending an error to its master: '-ERR hunter2' after",
        "Unknown command 'hunter2' reading the append only file",
    ],
)
def test_an_argument_is_not_quoted(explain, line):
    verdict = explain(log(line, "Latest backlog is: 'SET hunter2'"))
    assert verdict.faults
    assert "hunter2" not in verdict.out


def test_a_full_sync_repairs_a_rejected_write(explain):
    rejected = "== CRITICAL == This replica is sending an error to its master: 'ERR'"
    assert explain(log(rejected, LOST, CONNECT, FULL, DONE)).rules == set()


def test_masked_addresses_are_not_taken_to_be_equal(explain):
    replica = "+slave slave x.x.x.x:6379 x.x.x.x 6379 @ main x.x.x.x 6379"
    told = "REPLICAOF 10.0.x.x:6379 enabled (user request from 'id=4 laddr=10.0.x.x:6379 fd=8')"
    assert explain(log(replica)).rules == explain(log(told)).rules == set()


def test_a_failed_lookup_needs_a_name(explain):
    finding = explain(log(CONNECT, "Unable to connect to MASTER: Invalid argument")).faults[0]
    assert "resolve" not in finding["summary"]


def test_sentinels_that_lose_one_master_report_one_fault(explain):
    text = log("+sdown master main 192.0.2.1 6379")
    assert len(explain(text, text, text).faults) == 1
    assert len(explain(text, text.replace("main", "other")).faults) == 2

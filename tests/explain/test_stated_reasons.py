"""A reason that the text states is quoted, and no guess is printed over it."""

import pytest

from tests.explain.texts import log, only_fault, reply

START = "* oO0OoO0OoO0Oo Redis is starting oO0OoO0OoO0Oo"
READY = "* Ready to accept connections tcp"
SYNC = "* Connecting to MASTER 10.0.0.10:6379", "* Full resync from master: 05b5:0"
MOVE = (
    "Error moving temp DB file temp-9.rdb on the final destination dump.rdb (in server root dir "
    "/data): "
)
FAILED = "Background saving error"


@pytest.mark.parametrize("error", ["Is a directory", "Invalid cross-device link", "File too large"])
def test_a_failed_save(explain, error):
    summary, advice = only_fault(
        explain(log(MOVE + error, FAILED)), "persistence_failed", "critical"
    )
    assert f"dump.rdb (in server root dir /data): {error}" in summary
    assert "fork" not in advice and "full disk" not in advice


def test_a_replica_without_a_module(explain):
    line = "Internal error in RDB reading offset 0, function at rdb.c:2803 -> The RDB file "
    line += "contains module data I can't load: no matching module type 'tally0001'"
    summary, advice = only_fault(explain(log(*SYNC, line, who="7:S")), "link_down", "warning")
    assert "does not have the module" in summary and "type 'tally0001'" in summary
    assert "master's modules" in advice and "memory" not in advice


@pytest.mark.parametrize("command", ["FLUSHDB", "flushall", "JSON.SET", "HPEXPIREAT"])
@pytest.mark.parametrize(
    "wording",
    [
        "Unknown command '{}' reading the append only file a.aof",
        "Error reading the append only file a.aof, error: unknown command '{}', with args",
    ],
)
def test_an_aof_with_a_command_that_the_server_does_not_have(explain, command, wording):
    line = wording.format(command)
    summary, advice = only_fault(explain(log(START, line, START, line)), "node_down", "critical")
    assert command in summary and "renamed or disabled" in summary
    assert "damaged" not in summary and "--fix" not in advice


@pytest.mark.parametrize(
    ("messages", "failure"),
    [
        ((START,), "Fatal error loading the DB, check server logs. Exiting."),
        (SYNC, "Failed trying to load the MASTER synchronization DB from disk"),
        ((), FAILED),
    ],
)
def test_an_unknown_warning_just_before_a_failure_is_its_reason(explain, messages, failure):
    warning = "The codec for this payload is not built in"
    [fault] = explain(log(*messages, warning, failure, step=0)).faults
    assert warning in fault["summary"]
    assert "memory" not in " ".join(fault["advice"])
    assert warning not in explain(log(*messages, warning, failure, step=10)).faults[0]["summary"]


@pytest.mark.parametrize("between", ["", "2031-03-03 10:00:00\n"])
def test_a_refused_setting(explain, between):
    text = "*** FATAL CONFIG FILE ERROR ***\n>>> 'maxmemory swordfish'\n"
    text += f"{between}argument must be a memory value\n"
    verdict = explain(text)
    summary, _ = only_fault(verdict, "node_down", "critical")
    assert "maxmemory" in summary and "must be a memory value" in summary
    assert "swordfish" not in verdict.out


@pytest.mark.parametrize("listing", ["INFO", "REPLICAS", "MASTER"])
def test_a_sentinel_that_knows_no_replica(explain, listing):
    at = "10.0.0.21:26379"
    shown = {
        "INFO": f"{at}> INFO sentinel\n"
        "master0:name=g,status=ok,address=10.0.0.10:6379,slaves=0,sentinels=3\n",
        "REPLICAS": f"{at}> SENTINEL REPLICAS g\n(empty array)\n",
        "MASTER": reply(
            "SENTINEL MASTER g", "name", "g", "flags", "master", "num-slaves", 0, at=at
        ),
    }
    refused = f"{at}> SENTINEL FAILOVER g\n(error) NOGOODSLAVE No suitable replica to promote\n"
    summary, advice = only_fault(explain(refused + shown[listing]), "failover_blocked", "critical")
    assert "knows no replica of g" in summary and "priority" not in advice
    other = explain(refused.replace("FAILOVER g", "FAILOVER h") + shown[listing])
    assert "knows no replica" not in other.only("failover_blocked")["summary"]
    assert "None" not in explain(refused.partition("\n")[2]).out


@pytest.mark.parametrize("output", ["text", "json"])
@pytest.mark.parametrize("before", [(), (READY,), ("Connection with master lost.",)])
def test_an_unknown_warning_is_shown(explain, before, output):
    verdict = explain(log(*before, "Flux is low"), output=output)
    assert verdict.code != 0 and "Flux is low" in " ".join(verdict.out.split())


@pytest.mark.parametrize(
    "words",
    [
        "key 'swordfish' is odd",
        'got "a swordfish here" instead',
        "key swordfish is odd",
        "value: swordfish",
        "cannot expire session:swordfish now",
        "token=swordfish",
        "the password is swordfish",
        "from swordfish@example.com",
        "redis://me:swordfish@db",
        "cut off in 'swordfish",
        "swordfish42 was refused",
    ],
)
def test_a_quote_has_no_key_value_or_secret(explain, words):
    for text in (log(READY, f"Odd: {words}"), log(f"Odd: {words}", FAILED, step=0)):
        out = explain(text).out
        assert "Odd" in out and "swordfish" not in out

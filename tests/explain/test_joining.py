"""Lines of different servers, or of distant times, are not joined into one cause."""

import pytest

from tests.explain.texts import log

FULL = "Write error saving DB on disk: No space left on device"
FAILED = "Background saving error"
REWRITE = "Background AOF rewrite terminated with error"
MISCONF = "(error) MISCONF Redis is configured to save RDB snapshots\n"
CONNECT = "* Connecting to MASTER 10.0.0.10:6379"
REFUSED = "Error condition on socket for SYNC: Connection refused"


@pytest.mark.parametrize(
    ("other", "faults"),
    [({}, 1), ({"who": "8:M"}, 2), ({"prefix": "b | "}, 2), ({"at": "14:00"}, 2)],
)
def test_a_failed_save_explains_only_its_own_servers_rewrite(explain, other, faults):
    assert len(explain(log(FULL) + log(REWRITE, **other)).faults) == faults


@pytest.mark.parametrize(("at", "is_full"), [("10:01", True), ("14:00", False)])
def test_an_old_reason_is_not_given_for_a_new_failure(explain, at, is_full):
    [fault] = explain(log(FULL, FAILED) + log(FAILED, at=at)).faults
    assert ("disk is full" in fault["summary"]) == is_full


def test_an_old_reason_is_not_given_for_a_link(explain):
    text = log(CONNECT, "Unable to AUTH to MASTER: -WRONGPASS") + log(
        CONNECT, "Error condition on socket for SYNC: Connection reset by peer", at="14:00"
    )
    assert "credentials" not in explain(text).only("link_down")["summary"]


@pytest.mark.parametrize(
    ("master", "at", "faults"),
    [("10.0.0.10", "10:00", 1), ("10.0.0.99", "10:00", 2), ("10.0.0.10", "02:00", 2)],
)
def test_a_master_that_is_down_explains_only_the_links_to_it(explain, master, at, faults):
    sentinel = log(f"+sdown master g {master} 6379", who="9:X", at=at)
    assert len(explain(sentinel, log(CONNECT, REFUSED, who="7:S")).faults) == faults


def test_a_clients_error_belongs_to_a_server_only_if_there_is_no_doubt(explain):
    assert len(explain(log(FULL) + MISCONF).report["findings"]) == 1
    info = "10.0.0.11:6379> INFO\nrdb_last_bgsave_status:err\n"
    assert len(explain(f"10.0.0.10:6379> SET a 1\n{MISCONF}{info}").faults) == 2


def test_a_child_belongs_to_the_server_that_forked_it(explain):
    text = log("* Background saving started by pid 70") + log(
        "* Background saving started by pid 80", who="8:M"
    )
    text += (
        log(FULL, who="70:C")
        + log(FAILED)
        + log("* Background saving terminated with success", who="8:M")
    )
    [fault] = explain(text).faults
    assert fault["severity"] == "critical" and "disk is full" in fault["summary"]


def test_an_old_lookup_does_not_explain_tilt(explain):
    text = log("Failed to resolve hostname 'a'", who="7:X") + log("+tilt", who="7:X", at="14:00")
    assert "most likely because" not in explain(text).out


def test_lines_whose_times_are_out_of_order(explain):
    lost = "+sdown sentinel {0} 10.0.0.{0} 26379 @ g 10.0.0.10 6379"
    text = log(lost.format(1), lost.format(2), who="7:X") + log(
        lost.format(1), who="7:X", at="14:00"
    )
    assert explain(text).rules == {"sentinel_quorum"}

"""Short runs that the random ones have found. The scenario checks the invariant throughout."""

import pytest

from tests.paging.scenario import Scenario, Setup


def texts(run, kind):
    return [page.text for page in run.receivers[kind].open.values()]


def test_a_webhook_hears_of_a_second_node_that_joins_an_incident():
    with Scenario(Setup(replicas=2)) as run:
        run.warm_up()
        run.break_node("last replica", "frozen")
        run.wait(8)
        run.break_node("replica", "cut")
        run.wait(35)
        assert run.node("replica").address in "".join(texts(run, "webhook"))
        run.finish()


def test_a_webhook_hears_of_the_daemons_second_fault():
    with Scenario(Setup()) as run:
        run.warm_up()
        run.write_inventory("empty")
        run.wait(60)
        run.set_outage("alertmanager", "refusing")
        run.wait(30)
        (text,) = texts(run, "webhook")
        assert "inventory" in text and "cannot deliver to alertmanager" in text
        run.finish()


def test_a_replica_is_remembered_after_a_crash_soon_after_its_discovery():
    with Scenario(Setup()) as run:
        run.warm_up()
        run.break_node("replica", "dead")
        run.break_node("master", "frozen")
        run.restart(downtime=10, kills=True)
        run.wait(30)
        assert run.node("replica").address in "".join(texts(run, "alertmanager"))
        run.finish()


def test_a_full_disk_pages_when_the_inventory_changes():
    with Scenario(Setup()) as run:
        run.wait(20)
        run.set_disk_fault("full")
        run.write_inventory("without shop")
        run.wait(60)
        (text,) = texts(run, "alertmanager")
        assert "No space left" in text
        run.finish()


def test_a_link_that_returns_under_another_rule_is_held_open():
    with Scenario(Setup()) as run:
        run.warm_up()
        run.break_node("replica", "frozen")
        run.wait(20)
        for _ in range(2):
            run.break_node("replica", "flapping")
            run.wait(48)
            run.repair_node("replica")
            run.wait(40)
        assert len(texts(run, "webhook")) == 1
        run.finish()


def test_a_webhook_hears_that_a_master_which_is_back_refuses_writes():
    with Scenario(Setup(needs_replicas=1)) as run:
        run.warm_up()
        run.break_node("master", "dead")
        run.break_node("replica", "frozen")
        run.wait(20)
        run.repair_node("master")
        run.wait(35)
        assert "NOREPLICAS" in texts(run, "webhook")[0]
        run.finish()


def test_a_page_that_is_only_held_open_is_not_sent_again_after_a_long_absence():
    with Scenario(Setup()) as run:
        run.warm_up()
        run.break_node("replica", "flapping")
        run.wait(96)
        run.repair_node("replica")
        run.restart(downtime=7200)
        run.wait(8)
        run.break_node("master", "dead")
        run.wait(45)
        (text,) = texts(run, "alertmanager")
        assert text.startswith("RedisNodeDown")
        run.finish()


@pytest.mark.parametrize(("later", "is_an_effect"), [(8, True), (40, False)])
def test_a_link_that_stays_down_after_its_masters_pause_is_told(later, is_an_effect):
    with Scenario(Setup(replicas=2)) as run:
        run.warm_up()
        run.break_node("master", "blocked")
        run.wait(later)
        run.break_node("replica", "cut")
        run.wait(35)
        assert run.node("replica").address in "".join(texts(run, "webhook"))
        assert ("has had no link" not in "".join(texts(run, "webhook"))) == is_an_effect
        run.finish()


def test_a_restart_does_not_end_the_page_of_a_busy_master():
    with Scenario(Setup()) as run:
        run.warm_up()
        run.break_node("master", "busy")
        run.wait(10)
        for downtime in (10, 120):
            run.restart(downtime=downtime, kills=True)
            run.wait(8)
        assert len(texts(run, "alertmanager")) == 1
        run.finish()


def test_a_master_that_dies_between_two_restarts_pages_once():
    with Scenario(Setup(replicas=2)) as run:
        run.warm_up()
        run.break_node("master", "dead")
        for downtime in (10, 7200):
            run.wait(8)
            run.restart(downtime=downtime)
        run.wait(30)
        assert len(texts(run, "webhook")) == 1
        run.finish()


@pytest.mark.parametrize("healthy_for", [20, 21, 90, 91])
def test_a_frozen_master_pages_as_soon_as_its_poll_times_out(healthy_for):
    with Scenario(Setup()) as run:
        run.wait(healthy_for)
        run.break_node("master", "frozen")
        run.wait(15)  # an interval, the timeout, and a second for the delivery
        assert "has not answered" in "".join(texts(run, "webhook"))
        run.finish()

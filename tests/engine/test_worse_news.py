"""An open page hides no worse news, and a fault that comes and goes is one fault."""

import pytest

from redismon.facts.observations import FailureKind
from redismon.rules import node_down
from tests.engine.test_maintenance import announce
from tests.synthetic import group, pair


def notifications(world):
    """Each page at the moment when its labels were new."""
    sent, told = [], set()
    for report in world.reports:
        now = {(p.finding.rule, p.finding.node, p.severity, p.repeat): p for p in report.pages}
        sent += [page for labels, page in now.items() if labels not in told]
        told = set(now)
    return sent


def flap(world, replica, times, cut=14, whole=10):
    for _ in range(times):
        replica.cut = True
        world.run(cut)
        replica.cut = False
        world.run(whole)


def seconds_until_resolved(world):
    began = world.now
    while world.report.pages and world.now - began < 900:
        world.run(1)
    return world.now - began


@pytest.mark.parametrize("fault", [FailureKind.BUSY, FailureKind.MAX_CLIENTS])
def test_the_death_of_a_master_that_has_paged_is_told_with_new_labels(fault):
    world, master, _ = pair()
    master.fails = fault
    before = notifications(world.run(30))
    assert before
    master.kill()
    [page] = notifications(world.run(30))[len(before) :]
    assert page.severity == "critical"
    assert page.finding.summary.startswith(f"Master {master.address} has not answered")


def test_a_link_that_comes_and_goes_pages_at_most_twice():
    world, _, replica = pair()
    flap(world, replica, 8)
    assert 1 <= len(notifications(world)) <= 2
    assert 30 < seconds_until_resolved(world) <= 120


def test_a_single_cut_is_not_held_open():
    world, _, replica = pair()
    flap(world, replica, 1, cut=30, whole=0)
    assert world.report.pages
    assert seconds_until_resolved(world) <= 10


def refuse_clients(world, master, times, full, free):
    for _ in range(times):
        master.fails = FailureKind.MAX_CLIENTS
        world.run(full)
        master.fails = None
        world.run(free)


@pytest.mark.parametrize("is_configured", [False, True])
def test_a_configured_keep_firing_for_wins(is_configured):
    rules = {"node_down": node_down.Settings(has_chosen_hold=True)} if is_configured else {}
    world, master, _ = pair(settings={"rules": rules})
    refuse_clients(world, master, 4, full=20, free=20)
    assert (len(notifications(world)), len(world.report.pages)) == (
        (4, 0) if is_configured else (2, 1)
    )


def test_faults_that_are_each_too_short_to_page_add_up():
    world, master, _ = pair()
    refuse_clients(world, master, 8, full=6, free=4)
    assert world.paged == ["node_down"]


def test_rare_short_faults_page_nobody():
    world, master, _ = pair()
    refuse_clients(world, master, 8, full=4, free=60)
    assert world.paged == []


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_window_for_a_master_does_not_cover_the_crash_of_a_replica(is_stopped):
    world, master, replica, _ = group(2)
    announce(world, master)
    if is_stopped:
        master.kill()
    assert world.run(20).sent == []
    replica.kill()
    assert [page.finding.node for page in world.run(30).sent] == [replica.address]

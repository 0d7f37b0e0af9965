"""Incidents, folded findings, maintenance and Sentinel groups, from simulated servers."""

import re

import pytest

from redismon.facts.observations import FailureKind
from redismon.facts.planned import Window
from redismon.output.screen import Screen
from redismon.output.terminal import show_report
from redismon.report.result import Report
from redismon.web.page import contents
from tests.reports import finding, report
from tests.synthetic import KB, World, group, pair
from tests.synthetic_exact_world import ExactWorld
from tests.synthetic_failover import Sentinels
from tests.synthetic_groups import clustered, guarded
from tests.web.pages import boxes, cards, rendered, text_of

WARNING = "Do not start"


def terminal(sample, **options):
    screen = Screen()
    show_report(
        screen, sample if isinstance(sample, Report) else Report((sample.report,)), **options
    )
    return screen.text()


def four_dead_masters(addresses):
    """The last one has a replica."""
    world = World()
    masters = [world.add(address=address, writes=KB) for address in addresses]
    replica = world.add(masters[-1], "10.0.9.9:6379")
    world.watch(*masters, replica).run(20)
    for each in masters:
        each.kill()
    return world.run(60), masters[-1], replica


def test_an_incident_is_one_card_that_starts_with_its_summary():
    world, *_ = four_dead_masters(f"10.0.0.1:{7000 + n}" for n in range(4))
    (page,), (card,) = world.report.pages, cards(rendered(world))
    assert text_of(re.search(r'<p class="summary">.*?</p>', card)[0]) == page.finding.summary
    assert "No node on the host 10.0.0.1 answers" in page.finding.summary
    assert f'href="incidents/{page.finding.id}"' in card
    assert 'href="runbook/node_down"' in card


@pytest.mark.parametrize("pattern", ["10.0.0.1:700{}", "10.0.{}.1:6379"])
def test_the_one_master_with_a_replica_keeps_its_warning_and_its_effect(pattern):
    world, master, replica = four_dead_masters(map(pattern.format, range(4)))
    blocks = re.split(r'<article|<div class="part"', "".join(cards(rendered(world))))
    (own,) = [block for block in blocks if WARNING in block]
    assert WARNING in own.partition("<details")[0]
    assert re.findall(r"Master (\S+) has not answered", own) == [master.address]
    assert [block for block in blocks if "link_down" in block] == [own]
    assert replica.address in own

    (paragraph,) = [each for each in terminal(world).split("\n\n") if WARNING in each]
    assert paragraph.startswith(f"CRITICAL  node_down  {master.address}\n")
    assert "link_down" in paragraph


def alike(count, **fields):
    def one(name):
        advice = ("Raise it:", f"redis-cli -h {name} -p 6379 CONFIG SET x {len(name)}mb")
        return finding("resync_risk", f"{name}:6379", severity="info", advice=advice, **fields)

    return [one("redis-" + "a" * (n + 1)) for n in range(count)]


def test_folded_findings_keep_their_own_commands():
    findings = alike(5)
    sample = report([], [], findings)
    page = rendered(sample)
    assert page.count('class="quiet"') == 1
    assert all(each.advice[1] in page for each in findings)
    assert all(each.advice[1] in terminal(sample, full_tree=True) for each in findings)
    assert "--tree shows it for each" in terminal(sample)


@pytest.mark.parametrize(
    "difference", [{"advice": ("It would wipe its replicas.",)}, {"summary": "It has no AOF."}]
)
def test_a_finding_that_says_something_else_is_not_folded_away(difference):
    usual = [finding(node=f"n{n}:1", severity="info") for n in range(5 * contents.MOST_LINES)]
    sample = report([], [], [*usual, finding(node="odd:1", severity="info", **difference)])
    words = "".join(*difference.values())
    assert words in rendered(sample)
    assert words in terminal(sample)


def test_in_a_fold_each_effect_stays_with_its_own_cause():
    causes = [finding("slow", f"m{n}:1", severity="info") for n in range(4)]
    effects = [finding("lag", f"r{n}:1", None, "info", caused_by=causes[n].id) for n in range(4)]
    sample = report([], [], causes + effects)
    told = re.findall(r"found on (\w+)", rendered(sample))
    assert told == ["m0", "r0", "m1", "r1", "m2", "r2", "m3", "r3"]
    in_full = re.findall(
        r"As a result of (\w+):1:\n.*? lag  (\w+)", terminal(sample, full_tree=True)
    )
    assert in_full == [(f"m{n}", f"r{n}") for n in range(4)]
    assert "As a result of m0:1, and in the same way for the others" in terminal(sample)


def test_a_monitor_that_is_cut_off_does_not_advise_a_promotion():
    world, *servers = group(2)
    for each in servers:
        each.fails = FailureKind.TIMEOUT
    (card,) = cards(rendered(world.run(60)))
    assert "redismon cannot reach any node" in card
    assert "promote" not in card


def test_maintenance_is_listed_and_marks_its_findings():
    world, _, replica = pair()
    world.step([Window("w", replica.address, "kernel <upgrade>", world.now, world.now + 1800)])
    replica.kill()
    page = rendered(world.run(30))
    assert re.search(rf"{replica.address} until .*08:30:32 UTC .*: kernel <upgrade>", text_of(page))
    assert "Open incidents" not in page
    (card,) = cards(page)
    assert "Planned work (kernel <upgrade>). This pages nobody until" in text_of(card)
    assert "maintenance" in boxes(page)[replica.address][1]
    assert f"node_down  {replica.address}  (under maintenance)" in terminal(world)


@pytest.mark.parametrize(
    ("dead", "tone"), [(0, "ok"), (1, "warning"), (2, "critical"), (3, "critical")]
)
def test_a_sentinel_group_has_its_master_quorum_and_voters(dead, tone):
    world, master, _, sentinels = guarded()
    for each in sentinels[:dead]:
        each.kill()
    page = rendered(world.run(40))
    assert f'class="group {tone}"' in page
    assert (
        f"Sentinel group main, master {master.address} Quorum 2. {3 - dead} of 3 Sentinels can "
        "vote, and a failover needs 2."
    ) in text_of(page)
    assert page.count('class="shard"') == 2


def test_votes_are_not_counted_from_sentinels_that_cannot_be_reached():
    world, _, _, sentinels = guarded()
    for each in sentinels:
        each.fails = FailureKind.TIMEOUT
    assert "It is not known how many Sentinels can vote." in rendered(world.run(10))


def test_after_a_failover_one_box_says_master():
    world = ExactWorld()
    old = world.add(writes=KB)
    servers = [old, world.add(old), world.add(old)]
    supervisor = Sentinels(old, servers)
    world.watch(world.servers[-1]).run(20)
    old.kill()
    page = rendered(world.run(60, lambda _: supervisor.tick()))
    roles = re.findall(r'<span class="role">(.*?)</span>', page)
    assert roles.count("master") == 1
    assert "former master" in boxes(page)[old.address][1]
    assert "former master DOWN" in terminal(world)


def test_dead_nodes_are_not_counted_as_shards():
    world, masters, replicas = clustered(45)
    for old, new in zip(masters[1:10], replicas[1:10], strict=True):
        old.kill()
        new.promote()
        old.failed, old.slots, new.slots = True, 0, old.slots
    world.run(30)
    assert "45 shards" in rendered(world)
    assert "90 nodes in 45 shards" in terminal(world)

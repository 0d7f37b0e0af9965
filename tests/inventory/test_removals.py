"""A gap in the inventory changes nothing. A removal that lasts does."""

import json
import shutil

import pytest
from msgspec.structs import replace

from redismon.config.loading import load_config
from redismon.engine.core import Core
from redismon.inventory.deployments import with_inventory
from redismon.inventory.sources import Sources
from tests.inventory.fleet import CACHE, QUEUE, Fleet
from tests.synthetic import INTERVAL, World

BOTH = {"cache": ["a:6379", "b:6379"], "queue": ["c:7000"]}
YAML = """\
- targets:
    - redis://10.0.0.1:6379
    - 10.0.0.12:7000
  labels:
    deployment: cache
    team: web
- labels:
    team: shop
    deployment: queue
  targets:
    - queue.example.com:7001
"""


@pytest.fixture(params=["a file", "a pattern", "a URL"])
def published(request, tmp_path, http_sd):
    """A fleet of both deployments, and the function that changes its list."""
    keys = {"a file": "files: redis-1.json", "a pattern": "files: redis-*.json"}
    fleet = Fleet(tmp_path, keys.get(request.param, http_sd.keys))

    def publish(content):
        fleet.write(content)
        http_sd.body = (tmp_path / "redis-1.json").read_bytes()

    publish([CACHE, QUEUE])
    assert fleet.look() == BOTH
    return fleet, publish


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize(
    "less",
    [
        "",
        "null",
        "[]",
        json.dumps([CACHE, QUEUE])[:-9],
        [CACHE],
        [CACHE | {"targets": ["b"]}, QUEUE],
        [CACHE | {"labels": {"deployment": "cache"}}, QUEUE],
        [CACHE | {"labels": None}, QUEUE],
    ],
    ids=str,
)
def test_a_gap_changes_nothing(published, less, restarts):
    fleet, publish = published
    labels = fleet.labels
    for _ in range(2):
        for content, seconds in ((less, 40), ([CACHE, QUEUE], 50)):
            publish(content)
            for second in range(seconds):
                if restarts and second == 35:
                    fleet.restart()
                assert (fleet.wait(1), fleet.labels) == (BOTH, labels)
    assert fleet.faults == []
    assert not any(each.leaving for each in fleet.deployments.values())


def test_a_removal_that_lasts_counts_within_100_s_and_is_no_fault(published):
    fleet, publish = published
    publish([{"targets": ["b"], "labels": {"deployment": "cache"}}])
    assert (fleet.wait(40), fleet.faults) == (BOTH, [])
    assert fleet.deployments["cache"].leaving == {"a:6379"}
    assert (fleet.wait(40), fleet.labels) == ({"cache": ["b:6379"]}, {"cache": {}})
    assert fleet.restart().look() == {"cache": ["b:6379"]}


def test_time_without_a_readable_list_does_not_count(published):
    fleet, publish = published
    publish([CACHE])
    fleet.wait(35)
    publish("[")
    assert (fleet.wait(500), len(fleet.faults)) == (BOTH, 1)
    assert not fleet.deployments["queue"].leaving  # or it could not page for all that time
    publish([CACHE])
    assert (fleet.wait(40), fleet.faults) == (BOTH, [])
    assert list(fleet.wait(15)) == ["cache"]


def test_a_yaml_list_cut_at_any_byte_changes_nothing(fleet):
    whole, labels = fleet.write(YAML, "redis-1.yml").look(), fleet.labels
    for length in range(len(YAML)):
        fleet.write(YAML[:length], "redis-1.yml")
        assert (fleet.look(), fleet.labels) == (whole, labels), YAML[:length]
        assert (fleet.restart().look(), fleet.labels) == (whole, labels), YAML[:length]
        assert fleet.write(YAML, "redis-1.yml").look() == whole


def test_additions_and_new_values_apply_at_once(fleet):
    fleet.write([CACHE]).look()
    relabelled = CACHE | {"labels": {"deployment": "cache", "team": "shop", "tier": "1"}}
    assert fleet.write([relabelled, QUEUE]).look() == BOTH
    assert fleet.labels["cache"] == {"team": "shop", "tier": "1"}
    renamed = QUEUE | {"labels": {"deployment": "jobs"}}
    assert set(fleet.write([relabelled, renamed]).look()) == {"cache", "queue", "jobs"}


def test_a_file_that_is_rewritten_all_the_time_is_still_read(fleet):
    fleet.write([CACHE]).look()
    for spaces in range(5):
        targets = fleet.write(json.dumps([CACHE, QUEUE]) + " " * spaces).wait(1)
    assert targets == BOTH


def test_deleting_one_file_among_others_is_a_removal(fleet):
    fleet.write([CACHE]).write([QUEUE], "redis-2.json").look()
    (fleet.directory / "redis-2.json").unlink()
    assert (fleet.wait(5), fleet.restart().wait(40), fleet.faults) == (BOTH, BOTH, [])
    assert (list(fleet.wait(10)), fleet.faults) == (["cache"], [])


def test_a_list_may_move_to_another_pattern(fleet):
    fleet.write([QUEUE]).look()
    (fleet.directory / "redis-1.json").rename(fleet.directory / "redis-1.yml")
    fleet.look()
    for _ in range(60):
        assert (fleet.wait(1), fleet.faults) == ({"queue": ["c:7000"]}, [])
        assert not fleet.deployments["queue"].leaving


def replace_with(path, make):
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    make(path)


MISHAPS = {
    "no file": lambda path: path.unlink(),
    "no directory": lambda path: shutil.rmtree(path.parent),
    "a directory for the file": lambda path: replace_with(path, lambda p: p.mkdir()),
    "a file for the directory": lambda path: replace_with(path.parent, lambda p: p.touch()),
    "a dangling link": lambda path: replace_with(path, lambda p: p.symlink_to("nowhere")),
    "a link to itself": lambda path: replace_with(path, lambda p: p.symlink_to(p)),
    "a link to a long name": lambda path: replace_with(path, lambda p: p.symlink_to("x" * 300)),
    "a loop for the directory": lambda path: replace_with(path.parent, lambda p: p.symlink_to(p)),
}


def test_deleting_the_last_file_is_a_removal_once_it_has_lasted_and_stays_a_fault(tmp_path):
    fleet = Fleet(tmp_path, "files: ['*.json']")
    fleet.write([CACHE, QUEUE], "redis.json").look()
    (tmp_path / "redis.json").unlink()
    assert fleet.wait(30) == BOTH
    assert not fleet.wait(60)
    assert "no file that matches" in fleet.faults[0]


LOSSES = [(each, mishap) for each in ("lists/*.json", "lists/redis.json") for mishap in MISHAPS]


@pytest.mark.parametrize(
    ("pattern", "mishap"), [e for e in LOSSES if e != ("lists/*.json", "no file")]
)
def test_a_source_that_is_lost_stays_a_fault_and_removes_nothing(tmp_path, pattern, mishap):
    (lists := tmp_path / "lists").mkdir()
    fleet = Fleet(tmp_path, f"files: ['{pattern}', other.json]").write([CACHE], "other.json")
    fleet.write([QUEUE], "lists/redis.json").look()
    MISHAPS[mishap](lists / "redis.json")
    for _ in range(2):
        assert fleet.wait(200) == BOTH
        (fault,) = fleet.faults
        assert "last good list" in fault
        fleet.restart()
    if lists.is_symlink() or lists.exists():
        lists.rename(tmp_path / "away")
    lists.mkdir()
    assert (fleet.write([QUEUE], "lists/redis.json").look(), fleet.faults) == (BOTH, [])


@pytest.mark.parametrize("status", [500, 302, 404])
def test_a_url_that_fails_keeps_its_list_and_is_soon_asked_again(tmp_path, http_sd, status):
    fleet = Fleet(tmp_path, http_sd.keys)
    good = fleet.look()
    http_sd.status, http_sd.body = status, b"[]"
    assert (fleet.wait(100), fleet.restart().wait(100), len(fleet.faults)) == (good, good, 1)
    assert "hunter2" not in fleet.faults[0] + repr(fleet.config)
    http_sd.status = 200
    assert (fleet.wait(5), fleet.faults) == (good, [])


@pytest.mark.parametrize("slip", [{"targets": ["http://c"]}, {"labels": {"deployment": "\0"}}])
def test_what_cannot_be_understood_is_no_removal(fleet, slip):
    fleet.write([CACHE, QUEUE]).look()
    assert (fleet.write([CACHE, QUEUE | slip]).wait(200), len(fleet.faults)) == (BOTH, 1)
    assert not fleet.deployments["queue"].leaving


def test_a_deployment_may_move_to_another_entry(fleet):
    fleet.write([QUEUE], "a.json").write([], "b.json")
    fleet.path.write_text("inventory: [{files: a.json}, {files: b.json, password: new}]")
    config = load_config(fleet.path)
    before = [Sources(each).read().lists for each in config.inventory]
    fleet.write([], "a.json").write([QUEUE], "b.json")
    readings = [Sources(*each).read() for each in zip(config.inventory, before, strict=True)]
    config, faults = with_inventory(config, readings)
    assert ([each.credentials.password for each in config.deployments], faults) == (["new"], [])


def mark_leaving(world, *servers):
    deployment = replace(world.core.deployment, leaving=frozenset(s.address for s in servers))
    world.core = Core(deployment, INTERVAL, memory=world.core.memory)


def test_a_target_that_is_leaving_keeps_its_pages_and_begins_none():
    world = World()
    leaving, staying = world.add(), world.add()
    dead, stopped, crashed = world.add(leaving), world.add(leaving), world.add(staying)
    world.watch(leaving, staying).run(32)
    dead.alive = False
    open_before = {finding.id for finding in world.run(30).firing()}
    assert open_before
    mark_leaving(world, leaving)
    stopped.alive = crashed.alive = False
    firing = world.run(40).firing()
    assert open_before <= {finding.id for finding in firing}
    new = {f.replica or f.node for f in firing if f.id not in open_before and f.severity != "info"}
    assert crashed.address in new
    assert not new & {leaving.address, stopped.address}
    mark_leaving(world)
    assert stopped.address in {finding.node for finding in world.run(4).firing("node_down")}

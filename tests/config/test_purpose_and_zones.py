import json

import pytest

from redismon.cli.one_shot_config import load_once
from redismon.config.loading import load_config
from redismon.recording.records import decode, encode
from redismon.recording.translate import deployment_of, start_record
from tests.synthetic import pair


def test_a_deployment_is_a_store_unless_it_is_declared_a_cache(deployment):
    assert deployment().purpose == "store"
    assert deployment("purpose: cache").purpose == "cache"
    assert load_config(None, ["a"], purpose="cache").deployments[0].purpose == "cache"


def test_the_flag_overrides_the_file_and_its_inventory(write):
    write('[{"targets": ["b"], "labels": {"deployment": "listed"}}]', "list.json")
    path = write("deployments: [{targets: a}]\ninventory: [{files: list.json}]")
    assert [each.purpose for each in load_once(path, purpose="cache").deployments] == ["cache"] * 2


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("purpose: queue", "expected one of cache, store"),
        ("zones: [a]", "not a list"),
        ("zones: {a: []}", "expected the zone's networks"),
        ("zones: {a: ['10.1.0.0:6379']}", "expected a network"),
        ("zones: {a: 10.1.0.0/16, b: 10.1.2.3/16}", "already in the zone a"),
    ],
)
def test_a_wrong_value_is_named(deployment, refusal, line, error):
    assert error in refusal(deployment, line)


def test_an_inventory_gives_each_target_its_zone(write):
    labels = [{"zone": "a"}, {"topology_kubernetes_io_zone": "b"}, {}]
    groups = [{"targets": [f"redis-{n}"], "labels": each} for n, each in enumerate(labels)]
    write(json.dumps(groups), "list.json")
    [listed] = load_once(write("inventory: [{files: list.json}]")).deployments
    assert listed.target_zones == {"redis-0:6379": "a", "redis-1:6379": "b"}


def test_a_recording_keeps_both(deployment):
    written = deployment("purpose: cache", "zones: {a: [10.1.0.0/16, '*.example.com']}")
    replayed = deployment_of(decode(encode(start_record(written, 2))))
    assert (replayed.purpose, replayed.zones) == ("cache", {"a": ("10.1.0.0/16", "*.example.com")})


@pytest.mark.parametrize(
    ("own", "listed", "ranges", "zone"),
    [
        (None, None, {}, None),
        (None, None, {"far": ("10.9.0.0/16",)}, None),
        (None, None, {"wide": ("10.0.0.0/8",), "narrow": ("10.0.0.0/24",)}, "narrow"),
        (None, "listed", {"wide": ("10.0.0.0/8",)}, "listed"),
        ("own", "listed", {"wide": ("10.0.0.0/8",)}, "own"),
    ],
)
def test_where_a_zone_comes_from(own, listed, ranges, zone):
    target_zones = {"10.0.0.1:6379": listed} if listed else {}
    settings = {"zones": ranges, "target_zones": target_zones}
    world, master, _ = pair(settings=settings, info={"availability_zone": own or ""})
    assert world.core.snapshot.nodes[master.address].zone == zone


@pytest.mark.parametrize("label", ["machine", "__meta_kubernetes_pod_node_name"])
def test_an_inventory_gives_each_target_its_machine(write, label):
    groups = [{"targets": ["redis-0", "redis-1"], "labels": {label: "worker-1"}}]
    write(json.dumps(groups), "list.json")
    [listed] = load_once(write("inventory: [{files: list.json}]")).deployments
    assert listed.target_machines == {"redis-0:6379": "worker-1", "redis-1:6379": "worker-1"}
    assert set(listed.labels) == {label} & {"machine"}

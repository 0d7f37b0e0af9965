"""Target lists, from a file to deployments. The first byte says whether it is JSON or YAML."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from yaml import safe_dump

from redismon.config.schema import Config, Deployment, Inventory
from redismon.inventory.cache import ListCache
from redismon.inventory.deployments import with_inventory
from redismon.inventory.sources import Sources
from tests.fuzz import config, damage
from tests.fuzz.outputs import assert_safe_to_show

LONGEST = 8192
SUFFIXES = (".json", ".yml")
ALIASES = b"- &a {targets: &t [a, b], labels: {deployment: x}}\n- *a\n- {targets: *t}\n"
LISTS = [
    [],
    [{"targets": []}],
    [{"targets": ["a", "10.0.0.1:7000", "[::1]:6379", "unix:///run/redis.sock"]}],
    [{"targets": ["rediss://user:secret@b:1/0", "169.254.0.1", "http://c"], "labels": {}}],
    [
        {"targets": ["a"], "labels": {"deployment": "café", "team": "web", "job": "redis"}},
        {"targets": ["b"], "labels": {"deployment": "café", "shard": 7, "on": True, "no": None}},
        {"targets": ["c"], "labels": {"deployment": "written", "__meta_zone": "z", "load": 0.5}},
    ],
]


def run(data):
    """Returns the deployments. A bad list is a fault, and never an exception."""
    with TemporaryDirectory() as name:
        path = Path(name, "list").with_suffix(SUFFIXES[(data or b"\0")[0] % 2])
        path.write_bytes(data[1:])
        inventory = Inventory(files=(path,), template=Deployment(name="default", targets=()))
        reading = Sources(inventory).read()
        ListCache(Path(name), inventory).save(reading.lists)
        cached = ListCache(Path(name), inventory).load()
    assert {*cached.get(str(path), ())} == {*reading.lists.get(str(path), ())}
    written = Config(deployments=(Deployment(name="written", targets=()),), inventory=(inventory,))
    listed, faults = with_inventory(written, [reading])
    for fault in faults:
        assert_safe_to_show(fault)
    for deployment in listed.deployments[1:]:
        assert deployment.targets
        assert not any("@" in t.address and "/" not in t.address for t in deployment.targets)
        json.dumps([deployment.name, deployment.labels], ensure_ascii=False).encode()
    return listed.deployments[1:]


def mutate(data, random):
    try:
        document = json.loads(data[1:])
    except (ValueError, RecursionError):
        return data[:1] + config.mutate(data[1:], random)
    return data[:1] + json.dumps(damage.damage(document, random)).encode()


def seeds():
    yield b"\1" + ALIASES
    for groups in LISTS:
        yield b"\0" + json.dumps(groups).encode()
        yield b"\0" + json.dumps(groups, ensure_ascii=False).encode("utf-16")
        yield b"\1" + safe_dump(groups, allow_unicode=True).encode()

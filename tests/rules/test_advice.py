import importlib
import re
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from redismon.facts.memory import footprint
from redismon.facts.settings import ServerSettings
from redismon.rules.advice import memory, sizes
from redismon.rules.advice.catalogue import REMEDIES
from redismon.snapshot.memory import Limit
from tests.live.cures import COMMANDS
from tests.synthetic import GB, KB, MB, World, pair

ROOT = Path(__file__).parents[2]
ROOMY = {"declared": ServerSettings(memory_limit=8 * GB)}
SIZES = st.floats(6, 11).map(lambda power: int(10**power))


def test_each_kind_of_command_has_a_live_test():
    proven = set()
    for path in (ROOT / "tests/live").glob("test_*.py"):
        for test in vars(importlib.import_module(f"tests.live.{path.stem}")).values():
            marks = getattr(test, "pytestmark", ()) if callable(test) else ()
            proven.update(*(mark.args[0] for mark in marks if mark.name == "proves"))
    assert proven == {cure.id for cure in REMEDIES}


def test_only_the_catalogue_prints_commands():
    printers = [
        path.name
        for path in (ROOT / "redismon/rules").rglob("*.py")
        if re.search(r"""["']redis-cli|\bRemedy\(""", path.read_text())
    ]
    assert sorted(printers) == ["catalogue.py", "remedy.py", "steps.py"]


def test_a_setting_goes_to_the_replicas_and_into_their_files():
    world, master, replica = pair(1 * MB, ROOMY, info={"config_file": "/etc/redis.conf"})
    advice = world.finding("resync_risk").advice
    start = "redis-cli -h {} -p 6379 CONFIG"
    assert [line for line in advice if line.startswith("redis-cli")] == [
        f"{start.format('10.0.0.1')} SET repl-backlog-size 64mb",
        f"{start.format('10.0.0.1')} REWRITE",
        f"{start.format('10.0.0.2')} SET repl-backlog-size 64mb",
    ]
    assert f"A restart undoes this on {replica.address}" in " ".join(advice)
    assert advice[-1] == f"To undo it: set it back to {master.backlog}."


def test_no_size_where_only_the_hosts_memory_is_known():
    world, _, _ = pair(5 * MB, sync_takes=(30, 30, 30))
    advice = " ".join(world.finding("resync_risk").advice)
    assert "redis-cli" not in advice
    assert not re.search(r"\d+mb", advice)
    assert "Make repl-backlog-size large enough" in advice
    assert "declared.memory_limit" in advice


def test_a_backlog_that_fits_under_maxmemory_needs_no_other_limit():
    world, _, _ = pair(1 * MB, info={"maxmemory": 1 * GB})
    assert "SET repl-backlog-size 64mb" in " ".join(world.finding("resync_risk").advice)


@st.composite
def deployments(draw):
    world, shares_host = World(), draw(st.booleans())
    used, version = draw(SIZES), draw(st.sampled_from(["6.2.6", "7.4.7"]))
    optional = st.none() | st.floats(1, 30).map(lambda times: int(times * used))
    host = int(draw(st.floats(3, 100)) * used)
    for number in range(draw(st.integers(2, 3))):
        info = {
            "redis_version": version,
            "maxmemory": draw(optional) or 0,
            "maxmemory_policy": "noeviction",
            "total_system_memory": host if shares_host else int(draw(st.floats(1, 100)) * used),
        }
        address = f"10.0.0.1:{7000 + number}" if shares_host else None
        world.add(world.servers[0] if number else None, address, data_bytes=used, info=info)
    world.watch(*world.servers, declared=ServerSettings(memory_limit=draw(optional))).run(4)
    return world.core.snapshot


def amounts(advice, setting):
    """By node: the first size that the advice sets."""
    found = (re.search(rf"-h (\S+) -p (\d+) CONFIG SET {setting} \D*(\d+)mb", a) for a in advice)
    return {f"{each[1]}:{each[2]}": int(each[3]) << 20 for each in found if each}


def assert_fits(snapshot, more):
    on_host = {}
    for node in snapshot.servers:
        info, size = node.sample.info, more.get(node.address, 0)
        on_host[node.host] = on_host.get(node.host, 0) + footprint(info) + size
        if size:
            assert footprint(info) + size <= (node.settings.memory_limit or float("inf"))
    for node in snapshot.servers:
        if more.get(node.address):
            assert on_host[node.host] <= node.sample.info.total_system_memory


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(deployments(), st.integers(1 * KB, 1 * GB), st.integers(5, 3600))
def test_no_advice_exceeds_a_limit(snapshot, rate, seconds):
    master = snapshot.servers[0]
    buffer_advice = sizes.buffer_cure(master, snapshot, rate, seconds)
    buffers = amounts(buffer_advice, "client-output-buffer-limit")
    beside = sizes.buffer_size(master, rate, seconds) if buffers else 0
    backlog_advice = sizes.backlog_cure(master, snapshot, rate, 60, beside)
    backlogs = amounts(backlog_advice, "repl-backlog-size")
    copies = 1 if master.sample.major >= 7 else len(snapshot.links)
    for address, size in buffers.items():
        assert_fits(snapshot, {**backlogs, address: backlogs.get(address, 0) + size * copies})
    assert_fits(snapshot, backlogs)
    for address, size in backlogs.items():
        info = snapshot.nodes[address].sample.info
        assert info.used_memory + size <= (info.maxmemory or float("inf"))

    info = master.sample.info
    full = Limit("maxmemory", info.used_memory, info.used_memory)
    raised = amounts(memory.more_memory(master, full, snapshot), "maxmemory")
    assert_fits(snapshot, {address: size - info.used_memory for address, size in raised.items()})
    assert all(size > snapshot.nodes[a].sample.info.maxmemory for a, size in raised.items())


def test_the_manual_lists_each_kind_of_command():
    manual = (ROOT / "docs/advice.md").read_text()
    beginnings = [command.partition(" {")[0] for command in COMMANDS.values()]
    assert [each for each in beginnings if f"`{each}" not in manual] == []

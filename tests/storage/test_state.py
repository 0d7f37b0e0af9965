import gzip
import tracemalloc
from pathlib import Path

import pytest
from msgspec import Raw, convert, msgpack
from msgspec.structs import replace

from redismon.config.schema import Deployment, Target
from redismon.engine.core import Core
from redismon.facts.timeline import Position
from redismon.storage import state as saved
from redismon.storage.format_2.memory import StoredMemory
from redismon.storage.state import Unreadable, freeze, pack, unpack
from tests.synthetic import INTERVAL, World, pair

# Written by the first release, from `mixed_incident`. Never write it again.
FORMAT_1 = Path(__file__).parents[1] / "data" / "format-1.state"


def save(world):
    return pack(world.now, {"test": freeze(world.core.memory)}, b"{}")


def restart(world, away=4, meanwhile=lambda: None):
    data, deployment = save(world), world.core.deployment
    del world.core
    meanwhile()
    world.run(away)
    world._connections.clear()
    world.core = Core(deployment, INTERVAL, memory=unpack(data).deployments["test"])
    world.step([])
    return world


def mixed_incident():
    world = World()
    masters, replicas = world.cluster()
    master = world.add(writes=10_000)
    replica = world.add(master)
    world.watch(masters[0], world.sentinels(master)[0]).run(10)
    replicas[0].kill()
    replica.kill()
    return world.run(30)


def firing(world):
    return {(f.id, f.rule, f.severity, f.started_at) for f in world.firing()}


def test_format_1_opens_and_its_alerts_go_on():
    state = unpack(FORMAT_1.read_bytes())
    core = Core(mixed_incident().core.deployment, INTERVAL, memory=state.deployments["test"])
    report, _ = core.step([], state.saved_at + 5)
    assert (len(report.nodes), len(report.links), state.notifier) == (11, 4, b"{}")
    assert not report.rule_errors
    assert {page.finding.rule for page in report.pages} == {"node_down"}
    assert len(report.pages) == 2


@pytest.mark.parametrize("away", [2, 60, 3000])
def test_alerts_and_pages_outlast_a_restart(away):
    world = mixed_incident()
    before, pages = firing(world), {page.finding.id for page in world.report.pages}
    world.reports.clear()
    restart(world, away)
    assert all(node.info is None for node in world.report.nodes)
    assert firing(world) == before != set()
    world.run(40)
    for report in world.reports:
        assert {page.finding.id for page in report.pages} == pages


@pytest.mark.parametrize("away", [2, 60, 3000])
def test_a_restart_raises_nothing_on_healthy_servers(away):
    world, _, _ = pair()
    assert restart(world, away).run(60).noise == []
    assert world.report.status == "ok"


def test_a_blip_that_ended_while_nobody_watched_does_not_page():
    world, _, replica = pair()
    replica.kill()
    world.run(2)
    assert [f.state for f in world.report.findings if f.rule == "node_down"] == ["pending"]
    assert restart(world, 60, replica.restart).run(30).noise == []


def test_an_alert_cured_while_nobody_watched_resolves():
    world, _, replica = pair()
    replica.kill()
    assert world.run(30).firing("node_down")
    assert restart(world, 20, replica.restart).run(30).firing("node_down") == []


def framed(body):
    return b"redismon state 1\n" + gzip.compress(body)


def test_unknown_fields_are_ignored():
    body = {"saved_at": 5.0, "later": 1, "deployments": {"a": {"judged_at": 4.0, "later": [1]}}}
    assert unpack(framed(msgpack.encode(body))).deployments["a"].evaluated_at == 4


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (b"", "is not a redismon state file"),
        (
            b"redismon state 3\nanything",
            "has state format 3, and this redismon reads formats 1 to 2",
        ),
        (b"redismon state 1\n", "is damaged"),
        (b"redismon state 1\nrubbish", "is damaged"),
        (pack(1.0, {})[:-3], "is damaged"),
        (framed(msgpack.encode({"deployments": 3})), "is damaged"),
        (framed(bytes(3 * 2**20)), "unpacks to more than 2 MiB"),
    ],
    ids=range(7),
)
def test_refusals(data, fault, monkeypatch):
    monkeypatch.setattr(saved, "LARGEST", 2 * 2**20)
    with pytest.raises(Unreadable, match=fault):
        unpack(data)


def peak_memory(work):
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_freezing_node_by_node_gives_the_same_bytes_in_less_memory():
    memory = mixed_incident().run(60).core.memory

    def at_once():
        return msgpack.encode(convert(memory, StoredMemory, from_attributes=True))

    assert bytes(freeze(memory)) == at_once()
    assert peak_memory(lambda: freeze(memory)) < 0.75 * peak_memory(at_once)


def test_packing_does_not_copy_the_deployments():
    sizes = {"large": 8 * 2**20, **{f"small-{n}": 50_000 + n for n in range(100)}}
    values = {name: bytes(size) for name, size in sizes.items()}
    frozen = {name: Raw(msgpack.encode(value)) for name, value in values.items()}
    body = msgpack.decode(gzip.decompress(pack(1.0, frozen, b"{}", 2.0).partition(b"\n")[2]))
    assert body == {"saved_at": 1.0, "deployments": values, "notifier": b"{}", "wall": 2.0}
    assert peak_memory(lambda: pack(1.0, frozen)) < 4 * 2**20


def test_counters_that_swing_wildly_can_be_saved():
    world, master, _ = pair()
    counters = ("total_commands_processed", "rdb_changes_since_last_save")
    world.run(40, lambda t: master.info.update(dict.fromkeys(counters, 2**62 * int(t // 2 % 2))))
    assert restart(world).nodes == {server.address for server in world.servers}


def test_absurd_evidence_is_left_out():
    world, _, replica = pair()
    replica.kill()
    world.run(2).core.memory.tracked.endpoints[replica.address].contact.failing_since = -1e300
    assert world.run(2).finding("node_down").evidence["down_seconds"] is None
    assert restart(world).firing("node_down")


def test_clocks_that_are_far_apart_still_give_dates():
    world = World()
    dead, restarted = world.add(), world.add()
    world.watch(dead, restarted).run(2)
    dead.kill()
    restarted.restart()
    for poll in world.plan.values():
        world.core.observe(world.scrape(poll))
    report, _ = world.core.evaluate(1e11, 0.0)
    assert min(finding.started_at for finding in report.findings) == 0
    assert min(event.time for event in report.events) == 0


@pytest.mark.parametrize("time", [float("nan"), float("inf"), -1e18, 1e18])
@pytest.mark.parametrize(("things", "name"), [("alerts", "started_at"), ("events", "time")])
def test_a_time_that_is_no_date_is_refused(things, name, time):
    memory = unpack(FORMAT_1.read_bytes()).deployments["test"]
    getattr(memory, things)[0] = replace(getattr(memory, things)[0], **{name: time})
    with pytest.raises(Unreadable, match="outside the calendar"):
        unpack(pack(0.0, {"test": freeze(memory)}))


def test_a_node_under_another_address_is_refused():
    world, master, _ = pair()
    world.core.memory.tracked.endpoints[master.address].address = "other:1"
    with pytest.raises(Unreadable, match="another address"):
        unpack(save(world))


def test_a_loss_that_format_1_had_resolved_is_not_found_again():
    """The first release wrote the file 700 s after a failover that lost writes."""
    state = unpack(FORMAT_1.with_name("format-1-resolved-loss.state").read_bytes())
    deployment = Deployment(name="test", targets=(Target("10.0.0.1:6379"),))
    core = Core(deployment, INTERVAL, memory=state.deployments["test"])
    ancestry = core.memory.tracked.timelines.ancestry
    old, new = sorted(ancestry.timelines, key=ancestry.term)
    assert ancestry.missing(Position(new), Position(old)).bytes > 50_000
    assert ancestry.missing(Position(new), Position(old)).writes == 0

"""Each case runs with every poll evaluated, and with quiet rounds skipped as in the daemon."""

from collections import Counter

import pytest

from redismon.engine.core import Core
from redismon.storage.state import freeze, thaw
from tests.synthetic import INTERVAL, World
from tests.synthetic_server import Server


class Keyed(Server):
    """Its databases and counters are set by commands, which its replicas get at once."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.lasting, self.volatile = Counter(), Counter()

    def keyspace(self):
        counts = sorted((self.lasting + self.volatile).items())
        return "".join(
            f"db{n}:keys={k},expires={self.volatile[n]},avg_ttl=0\r\n" for n, k in counts
        )

    def further_info(self):
        names = ("expired_keys", "evicted_keys", "lazyfree_pending_objects", "lazyfreed_objects")
        return {name: self.counters[name] for name in names}

    def run(self, command, lasting=0, volatile=0, db=0, calls=None):
        changes = abs(lasting) + abs(volatile)
        for server in (self, *self.replicas):
            server.lasting[db] += lasting
            server.volatile[db] += volatile
            if command.endswith("_keys"):
                server.counters[command] += changes * (server is self)
            else:
                server.calls.setdefault(command, (0, 1))
                server.counters["calls", command] += changes if calls is None else calls
                server.counters["changes"] += changes

    def flush(self, command="flushall", db=0):
        self.run(command, -self.lasting[db], -self.volatile[db], db, calls=1)

    def begin_flush(self):
        """As Redis 7.4 does it. Its replicas count the call at once."""
        self.counters["lazyfree_pending_objects"] += self.lasting[0] + self.volatile[0]
        self.flush()
        self.counters["calls", "flushall"] -= 1

    def end_flush(self, is_counted):
        self.counters["lazyfreed_objects"] += self.counters.pop("lazyfree_pending_objects")
        self.counters["calls", "flushall"] += is_counted

    def reset_statistics(self):
        self.counters = Counter(changes=self.counters["changes"])


@pytest.fixture(params=[False, True], ids=["every_round", "skipping"])
def start(request):
    def started(lasting=20_000, volatile=0, each_second=None, seconds=16, **settings):
        world = World()
        world.server_class, world.skips_quiet_rounds = Keyed, request.param
        master = world.add()
        replica = world.add(master)
        master.run("set", lasting, volatile)
        world.watch(master, **settings).run(seconds, each_second and each_second(master))
        return world, master, replica

    return started


def queue(size=20_000, full=3, empty=3, db=0, command="del"):
    def of(master):
        held = [0]

        def step(second):
            wanted = size if second % (full + empty) < full else 0
            if wanted != held[0]:
                master.run("set" if wanted else command, wanted - held[0], db=db)
                held[0] = wanted

        return step

    return of


def steady(way, rate=600):
    def of(master):
        def step(_):
            master.run("set", volatile=rate)
            master.run(way, volatile=-min(rate, master.volatile[0]))

        return step

    return of


def told(world, severity):
    finding = world.finding("keys_vanished")
    assert (world.paged, finding.severity) == (["keys_vanished"], severity)
    return finding


def test_a_flush_pages_at_once_and_ends_by_its_time(start):
    world, master, _ = start()
    master.flush()
    finding = told(world.run(2), "critical")
    assert "lost 20,000 of 20,000 keys in db0" in finding.summary
    assert "FLUSHALL" in finding.summary
    assert finding.evidence["still_on"] is None
    assert world.run(590).firing("keys_vanished")
    assert not world.run(24).firing("keys_vanished")
    assert len(world.sent) == 1


def test_a_finding_survives_a_restart_of_the_daemon(start):
    world, master, _ = start()
    master.flush()
    before = told(world.run(4), "critical")
    memory = thaw(freeze(world.core.memory))
    memory.forget_the_present()
    world.core = Core(world.core.deployment, INTERVAL, memory=memory)
    assert told(world.run(30), "critical").id == before.id


def test_a_second_flush_pages_again(start):
    world, master, _ = start()
    for _ in range(2):
        master.flush()
        world.run(10)
        master.run("set", 20_000)
        world.run(60)
    assert len(world.sent) == 2


def test_a_flush_that_keeps_time_becomes_a_note(start):
    world, master, _ = start()
    for _ in range(6):
        master.flush()
        master.run("set", 20_000)
        world.run(900)
    assert [each.severity for each in world.alerts("keys_vanished")] == 3 * ["critical"] + 3 * [
        "info"
    ]


@pytest.mark.parametrize("command", ["flushall", "flushdb"])
@pytest.mark.parametrize("refill", [0, 15_000, 20_000, 30_000])
def test_a_refill_does_not_hide_a_flush(start, command, refill):
    world, master, _ = start()
    master.flush(command)
    master.run("set", refill)
    finding = told(world.run(4), "critical")
    assert (finding.evidence["lost_keys"], finding.evidence["removed_by"]) == (20_000, command)
    assert finding.evidence["still_on"] is None


@pytest.mark.parametrize("work", [queue(), steady("expired_keys"), steady("evicted_keys")])
@pytest.mark.parametrize("command", ["flushall", "flushdb"])
@pytest.mark.parametrize("phase", range(0, 6, 2))
def test_healthy_work_does_not_hide_a_flush(start, work, command, phase):
    world, master, _ = start(0, 20_000, work, 30 + phase)
    master.flush(command)
    assert told(world.run(4), "critical").evidence["lost_keys"] >= 18_000


@pytest.mark.parametrize("work", [queue(), queue(db=1), steady("expired_keys", 3000)])
@pytest.mark.parametrize("seconds", [1, 20])
def test_healthy_work_does_not_hide_deletes(start, work, seconds):
    world, master, _ = start(seconds=0)
    step = work(master)
    world.run(36, step)
    for _ in range(seconds):
        master.run("del", -20_000 // seconds)
        world.run(1, step)
    told(world.run(30 - seconds, step), "warning")


@pytest.mark.parametrize(
    ("command", "severity", "words"),
    [
        ("del", "warning", "DEL"),
        ("rename", "warning", "RENAME"),
        ("expire", "warning", "expiry"),
        ("lpop", "warning", "elements"),
        ("move", "critical", "MOVE"),
        ("module.command", "critical", "not known"),
    ],
)
@pytest.mark.parametrize("seconds", [1, 20, 100])
def test_a_spree(start, command, severity, words, seconds):
    world, master, _ = start()
    world.run(seconds, lambda _: master.run(command, -12_000 // seconds))
    finding = told(world.run(max(28 - seconds, 8)), severity)
    assert words in finding.summary
    assert finding.evidence["lost_keys"] == 12_000


@pytest.mark.parametrize(("after", "pages"), [(5, ["keys_vanished"]), (3600, [])])
def test_an_expiry_is_given_to_keys_that_had_none(start, after, pages):
    world, master, _ = start()
    master.run("expire", -20_000, 20_000)
    world.run(after)
    master.run("expired_keys", volatile=-20_000)
    assert world.run(24).paged == pages


@pytest.mark.parametrize("expiring", [0, 20_000])
def test_a_flush_whose_counters_are_reset(start, expiring):
    world, master, _ = start(20_000 - expiring, expiring)
    master.flush()
    master.reset_statistics()
    assert "reset of its statistics" in told(world.run(24), "critical").summary


@pytest.mark.parametrize("is_reset", [False, True])
def test_keys_that_expire_together(start, is_reset):
    world, master, _ = start(50, 20_000)
    master.run("expired_keys", volatile=-20_000)
    if is_reset:
        master.reset_statistics()
    assert world.run(60).alerts("keys_vanished") == []


@pytest.mark.parametrize("full", [1, 2, 3, 5, 7, 9, 15, 40])
@pytest.mark.parametrize("empty", [1, 3, 9, 15])
@pytest.mark.parametrize("beside", [0, 5_000])
def test_a_queue_is_quiet_from_the_start(start, full, empty, beside):
    world, *_ = start(beside, 0, queue(full=full, empty=empty), 200)
    assert world.alerts("keys_vanished") == []


def test_a_queue_that_stops_is_quiet(start):
    world, master, _ = start(0, 0, queue(), 64)
    assert master.lasting[0] == 0
    assert world.run(60).alerts("keys_vanished") == []


def test_a_slow_queue_is_learned_and_hides_no_deeper_loss(start):
    world, master, _ = start(10_000, 0, queue(full=60, empty=60), 1560)
    assert world.alerts("keys_vanished")
    assert not world.firing("keys_vanished")
    master.run("del", -master.lasting[0])
    assert world.run(30).finding("keys_vanished").severity == "warning"


@pytest.mark.parametrize(("full", "empty"), [(2, 14), (12, 6), (2, 2)])
@pytest.mark.parametrize("phase", [0, 5, 11])
def test_a_queue_as_large_as_the_loss_does_not_hide_it(start, full, empty, phase):
    world, master, _ = start(seconds=0)
    step = queue(full=full, empty=empty)(master)
    assert world.run(90 + phase, step).paged == []
    master.run("del", -20_000)
    assert told(world.run(30, step), "warning").evidence["lost_keys"] >= 20_000
    assert len(world.run(120, step).sent) == 1


@pytest.mark.parametrize("takes", [4, 30])
@pytest.mark.parametrize("command", ["del", "flushdb"])
def test_a_regular_job_whose_reload_fails(start, command, takes):
    world, master, _ = start()

    def remove():
        master.run(command, -20_000, calls=1)

    for _ in range(5):
        remove()
        world.run(takes)
        master.run("set", 20_000)
        world.run(20)
        world.now += 3600
        world.run(20)
    pages = len(world.sent)
    remove()
    assert len(world.run(takes + 4).sent) == pages
    assert "did not come back" in world.run(2 * takes + 12).finding("keys_vanished").summary
    assert len(world.run(60).sent) == pages + 1


def test_deletes_do_not_explain_a_flush_whose_counters_are_reset(start):
    world, master, _ = start(0, 20_000, steady("del", 50))
    master.flush()
    master.reset_statistics()
    assert "reset of its" in told(world.run(24, steady("del", 50)(master)), "critical").summary


@pytest.mark.parametrize(("keys", "pages"), [(20, []), (5_000, ["keys_vanished"])])
def test_another_database_is_flushed_during_a_bulk_load(start, keys, pages):
    world, master, _ = start()
    master.run("set", keys, db=1)
    world.run(20)
    master.flush("flushdb", db=1)
    master.run("mset", 100_000, calls=10)
    assert world.run(30).paged == pages
    assert all(each.evidence["databases"] == ["db1"] for each in world.firing("keys_vanished"))


@pytest.mark.parametrize("command", ["migrate", "cluster|syncslots"])
def test_resharding_is_quiet_and_hides_no_flush(start, command):
    world, master, replica = start()
    master.refuses = replica.refuses = ("CLUSTER INFO",)
    assert world.run(19, lambda _: master.run(command, -1000, calls=1)).run(30).paged == []
    master.run(command, -100, calls=1)
    master.flush()
    told(world.run(2), "critical")


def test_a_flush_that_only_the_replica_was_seen_to_run(start):
    world, master, replica = start()
    master.flush()
    master.kill()
    world.run(4)
    replica.promote()
    assert world.run(6).finding("keys_vanished").node == replica.address


def test_deletes_just_before_a_planned_failover(start):
    world, master, replica = start()
    master.run("del", -20_000)
    world.run(4)
    replica.promote()
    master.follow(replica)
    told(world.run(26), "warning")


@pytest.mark.parametrize(("lasting", "pages"), [(20_000, ["keys_vanished"]), (0, [])])
def test_a_restart_that_loads_less_from_an_aof_that_looks_whole(start, lasting, pages):
    world, master, _ = start(lasting, 20_000 - lasting, seconds=0)
    master.info |= {"aof_enabled": 1, "aof_base_size": 10**6, "aof_current_size": 10**6}
    world.run(16)
    master.run("del", -lasting // 2, (lasting - 20_000) // 2)
    master.restart()
    assert world.run(30).paged == pages
    assert all("restarted" in each.summary for each in world.firing("keys_vanished"))


def test_a_replica_that_comes_back_empty_and_detached_has_lost_only_a_copy(start):
    world, _, replica = start()
    replica.follow(None)
    replica.start_empty()
    replica.lasting.clear()
    assert world.run(60).alerts("keys_vanished") == []


def test_a_replica_that_is_cut_off_is_named(start):
    world, master, replica = start()
    replica.cut = True
    world.run(2)
    master.flush()
    finding = world.run(2).finding("keys_vanished")
    assert finding.evidence["still_on"] == replica.address
    assert any("REPLICAOF NO ONE" in line for line in finding.advice)


def test_a_cache_pages_nobody(start):
    world, master, _ = start(purpose="cache")
    master.flush()
    assert (world.run(30).paged, world.finding("keys_vanished").severity) == ([], "info")


def test_eviction_says_when_maxmemory_was_lowered(start):
    world, master, _ = start(0, 20_000, steady("evicted_keys"), 60)
    master.info["maxmemory"] = 10**9
    world.run(4)
    master.info["maxmemory"] = 2 * 10**8
    master.run("evicted_keys", volatile=-15_000)
    assert "maxmemory was lowered" in told(world.run(8), "warning").summary


@pytest.mark.parametrize("first", [300, 1900])
def test_the_start_of_an_eviction_does_not_excuse_the_rest(start, first):
    world, master, _ = start()
    for keys in (first, 4000, 4000, 4000):
        master.run("evicted_keys", -keys)
        world.run(2)
    assert told(world.run(8), "warning").evidence["lost_keys"] == first + 12_000


def test_quiet_rounds_are_still_skipped_on_a_busy_cache():
    world = World()
    world.server_class, world.skips_quiet_rounds = Keyed, True
    master = world.add()
    master.run("set", 0, 20_000)
    world.watch(master).run(40, step := steady("expired_keys")(master))
    evaluated = len(world.reports)
    assert len(world.run(100, step).reports) - evaluated <= 12


def test_clients_stay_on_their_master_when_a_detached_replica_is_flushed(start):
    world, master, replica = start()
    master.writes = 10_000
    replica.promote()
    world.run(10)
    replica.flush()
    finding = world.run(4).finding("keys_vanished")
    assert finding.evidence["still_on"] == master.address
    assert not any("Point them" in line for line in finding.advice)


@pytest.mark.parametrize("keys", [0, 20])
def test_a_small_database_is_flushed_and_then_loaded(start, keys):
    world, master, _ = start()
    master.run("set", keys, db=1)
    world.run(20)
    master.flush("flushdb", db=1)
    master.run("mset", 100_000, db=1, calls=100)
    assert world.run(30).paged == []


def test_accidents_that_are_weeks_apart_all_page(start):
    world, master, _ = start()
    for days in (20, 60, 0):
        master.run("del", -20_000)
        assert world.run(30).firing("keys_vanished")
        master.run("set", 20_000)
        world.run(20)
        world.now += days * 86_400
        world.run(30)
    assert len(world.sent) == 3


def test_a_standby_with_the_last_copy_is_saved_before_it_rejoins(start):
    world, master, standby = start()
    world.add(master)
    master.writes = 10_000
    standby.promote()
    world.run(60)
    master.flush()
    master.run("set", 500)
    advice = " ".join(world.run(30).finding("split_brain").advice)
    assert "--rdb" in advice.partition("REPLICAOF")[0]


def test_a_flush_of_the_few_keys_written_since_a_flush_is_no_second_page(start):
    world, master, _ = start()
    master.flush()
    world.run(10)
    master.run("set", 50)
    world.run(40)
    master.flush()
    assert len(world.run(20).sent) == 1


def test_eviction_and_the_refusals_that_follow_are_one_incident(start):
    world, master, _ = start(0, 20_000, steady("evicted_keys"), 60)
    master.info |= {"maxmemory": 10**6, "maxmemory_policy": "allkeys-lru", "errorstat_OOM": 0}
    master.run("evicted_keys", volatile=-20_000)

    def refuse(second):
        master.info["errorstat_OOM"] += 50

    world.run(6).run(30, refuse)
    assert {"keys_vanished", "writes_refused"} <= {each.rule for each in world.firing()}
    assert len({page.finding.incident for page in world.sent}) == 1
    assert "OOM" in str(world.sent[-1])


def test_keys_that_only_the_master_has_lost_are_one_page_that_keeps_the_replica(start):
    world, master, _ = start()
    master.lasting[0] = 0
    world.run(60, lambda _: master.run("expire", calls=20))
    assert world.paged == ["keys_vanished"]
    assert "not known" in world.finding("keys_vanished").summary
    advice = " ".join(world.finding("replica_diverged").advice)
    assert "may have the only copy" in advice
    assert "Only a full sync" not in advice


@pytest.mark.parametrize(("frees_in", "is_counted"), [(3, True), (40, True), (0, False)])
@pytest.mark.parametrize("keys", [(20_000, 0), (0, 20_000)], ids=["lasting", "expiring"])
@pytest.mark.parametrize("load", [None, queue(4000, 1, 1)], ids=["idle", "queue"])
def test_a_flush_that_is_counted_late_or_never_pages_at_once(
    start, frees_in, is_counted, keys, load
):
    world, master, _ = start(*keys, each_second=load)
    master.begin_flush()
    world.run(min(frees_in, INTERVAL))
    if not frees_in:
        master.end_flush(is_counted)
        world.run(INTERVAL)
    first = world.finding("keys_vanished")
    assert first.severity == "critical"
    assert "FLUSHALL or FLUSHDB" in first.summary
    master.run("set", 15_000)
    if frees_in:
        world.run(frees_in)
        master.end_flush(is_counted)
    assert world.run(60).finding("keys_vanished").size == first.size >= 20_000
    assert "already lost" not in world.finding("keys_vanished").summary
    assert world.paged == ["keys_vanished"]


@pytest.mark.parametrize("command", ["unlink", "expired_keys"])
def test_large_values_that_are_freed_in_the_background_are_no_flush(start, command):
    world, master, _ = start(0, 20_000)
    master.run(command, volatile=-20_000)
    master.counters["lazyfreed_objects"] += 20_000
    assert not any("flush" in each.summary for each in world.run(30).alerts("keys_vanished"))


def test_a_queue_of_large_values_that_drains_in_a_few_calls_is_no_flush(start):
    def work(master):
        def step(_):
            master.run("set", 1000)
            master.run("unlink", -1000, calls=10)
            master.counters["lazyfreed_objects"] += 1000

        return step

    world, master, _ = start(3000, each_second=work)
    master.run("unlink", -2000, calls=20)
    master.counters["lazyfreed_objects"] += 2000
    world.run(30, work(master))
    assert not any("flush" in each.summary for each in world.alerts("keys_vanished"))

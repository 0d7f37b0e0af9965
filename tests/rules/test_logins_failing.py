import random

import pytest

from redismon.facts.clients import denials_in
from redismon.facts.streaks import Streak
from redismon.parse.acl_log import reduce_log
from redismon.parse.certificate import certificate_end
from redismon.parse.questions import reduced
from redismon.rules.logins.persistence import Weight, run_in
from tests import synthetic
from tests.synthetic import START, World, pair


@pytest.fixture(autouse=True, params=[False, True], ids=["every round", "quiet rounds skipped"])
def skips_quiet_rounds(request, monkeypatch):
    monkeypatch.setattr(World, "skips_quiet_rounds", request.param)


def failing(server, per_second, counter="errorstat_WRONGPASS"):
    def each_second(second):
        server.info[counter] = server.info.get(counter, 0) + per_second(int(second))

    return each_second


@pytest.mark.parametrize("counter", ["WRONGPASS", "NOAUTH", "NOPERM"])
@pytest.mark.parametrize(
    "per_second",
    [lambda s: 1, lambda s: 500, lambda s: 40 * (s % 10 == 3)],
    ids=["one client", "many", "a pool that retries together"],
)
def test_lasting_failures_are_one_page_until_they_end(counter, per_second):
    world, master, _ = pair()
    fail = failing(master, per_second, f"errorstat_{counter}")
    assert counter in world.run(24, fail).finding("logins_failing").summary
    assert world.run(400, fail).finding("logins_failing").severity == "critical"
    assert world.run(50).firing() == []
    assert (len(world.alerts("logins_failing")), len(world.sent)) == (1, 1)


@pytest.mark.parametrize(
    "per_second",
    [lambda s: s % 10 == 0, lambda s: 300 * (40 <= s < 46) + (s % 10 == 0)],
    ids=["one in ten seconds", "a short burst too"],
)
def test_occasional_failures_are_quiet(per_second):
    world, master, _ = pair()
    assert world.run(300, failing(master, per_second)).noise == []


def test_a_usual_trickle_raises_the_threshold_but_hides_no_client():
    world, master, _ = pair()
    world.run(300, failing(master, lambda s: s % 5 == 0))
    assert world.run(30, failing(master, lambda s: s % 3 == 0)).noise == []
    assert world.run(26, failing(master, lambda s: 1)).paged == ["logins_failing"]


def test_a_client_that_has_failed_for_days_is_a_warning():
    world = World()
    master = world.add(writes=10**6, started=START - 10**6)
    master.info["errorstat_WRONGPASS"] = 10**6

    def among_many(second):
        master.counters["commands"] += 1000
        master.info["errorstat_WRONGPASS"] += 1

    assert world.watch(master).run(30, among_many).finding("logins_failing").severity == "warning"


def test_the_same_failure_on_several_servers_is_one_page():
    world = World()
    masters, _ = world.cluster()
    faults = [failing(master, lambda s: 5) for master in masters]
    world.watch(masters[0]).run(32).run(40, lambda second: [each(second) for each in faults])
    assert (len(world.firing("logins_failing")), len(world.sent)) == (3, 1)


@pytest.mark.parametrize(("connecting_for", "pages"), [(40, ["logins_failing"]), (25, [])])
def test_connections_that_stop_with_a_change_of_port(connecting_for, pages):
    world = World()
    master = world.add()
    master.config["port"], master.calls["config|set"] = "6379", (0, 0)
    world.watch(master).run(32)
    world.run(connecting_for, failing(master, lambda s: 10, "total_connections_received"))
    world.run(40 - connecting_for)
    master.config["port"] = "0"
    master.counters["calls", "config|set"] += 1
    assert world.run(30).paged == pages


def with_connections(level, seconds, limit=600):
    world, master, _ = pair()
    master.info["maxclients"] = limit
    began = world.now - START
    return world.run(
        seconds, lambda second: master.info.update(connected_clients=int(level(second - began)))
    )


@pytest.mark.parametrize(
    ("level", "seconds"),
    [
        (lambda s: 300 + min(28.7 * max(s - 20, 0), 287) + max(s - 30, 0) / 2.5, 48),
        (lambda s: 400 + s, 190),
        (lambda s: 500 + s / 30, 2850),
    ],
    ids=["a jump and then a creep", "one a second", "two a minute"],
)
def test_a_leak_warns_before_maxclients(level, seconds):
    world = with_connections(level, seconds)
    assert level(seconds) < 599
    assert [(p.finding.rule, p.severity) for p in world.sent] == [("writes_refused", "warning")]


@pytest.mark.parametrize(
    "level",
    [
        lambda s: 590,
        lambda s: min(100 + 40 * s, 580),
        lambda s: min(100 + 40 * s, 560) + random.Random(s).randint(-10, 10),
        lambda s: min(100 + s, 500),
    ],
    ids=["steady", "a pool", "a pool that wavers", "a slow pool"],
)
def test_a_level_that_settles_is_quiet(level):
    assert with_connections(level, 900).noise == []


def entry(reason, target, user, age="0.1"):
    client = "id=5 addr=[fd00::7]:4000 laddr=10.0.0.1:6379 name=SECRET"
    return [
        *("count", 3, "reason", reason, "object", target, "username", user),
        *("age-seconds", age, "client-info", client),
    ]


def test_the_acl_log_keeps_only_what_may_be_shown():
    log = [
        entry("auth", "AUTH", "SECRET"),
        entry("auth", "AUTH", "app"),
        entry("key", "SECRET", "app"),
        entry("channel", "SECRET", "app"),
        entry("command", "config|get", "redismon"),
        entry("command", "set", "old", age="500"),
        *(None, ["count"], [[], 1], entry(["x"], 1, None)),
    ]
    kept = reduce_log(log, {"app"})
    assert [(each.reason, each.user, each.host) for each in denials_in(kept)] == [
        ("auth", "", "fd00::7"),
        *((reason, "app", "fd00::7") for reason in ("auth", "key", "channel")),
    ]
    assert "SECRET" not in str([kept, reduced("ACL LOG 32", log)])


@pytest.mark.parametrize("der", [b"", b"\x30", b"\x30\x84\xff\xff\xff\xff", b"\x30\x02\x30\x00"])
def test_a_certificate_that_cannot_be_read_has_no_end(der):
    assert certificate_end(der) is None


def test_a_day_of_wrong_passwords_at_random_times_is_quiet():
    dice, slices, weights = random.Random(1), (), set()
    for now in range(4, 86_400, 4):
        if count := sum(dice.random() < 0.025 for _ in range(16)):  # one in 10 s
            slices = (*slices[-63:], Streak(now - 4, now, count))
            run = run_in(slices, now, 0, 30, 6)
            weights.add(run and run.weight)
    assert Weight.LASTING not in weights


@pytest.mark.parametrize(("pings", "pages"), [(1, []), (10, ["logins_failing"])])
def test_a_probe_that_pings_without_a_password(monkeypatch, pings, pages):
    world, master, _ = pair(info={"errorstat_NOAUTH": 0})
    answer = synthetic.answer

    def with_refused_pings(server, command):
        refused = server.info.get("errorstat_NOAUTH", 0) if "COMMANDSTATS" in command else 0
        row = f"cmdstat_ping:calls=0,usec=0,usec_per_call=0,rejected_calls={refused},failed_calls=0"
        return answer(server, command) + f"{row}\r\n" if refused else answer(server, command)

    monkeypatch.setattr(synthetic, "answer", with_refused_pings)
    assert world.run(60, failing(master, lambda s: pings, "errorstat_NOAUTH")).paged == pages


def test_a_password_that_changes_only_on_the_master_is_one_page():
    world, users = World(), {"default": "on nopass ~* +@all", "app": "on #a ~* +@all"}
    master = world.add(users=users, client_user="app")
    world.add(master, users=dict(users))
    world.watch(world.sentinels(master)[0]).run(60)
    master.users["app"] = "on #b ~* +@all"
    master.counters["calls", "acl|setuser"] += 1
    master.calls["acl|setuser"] = (0, 0)
    world.run(90, failing(master, lambda s: 3))
    assert world.firing("failover_blocked")
    assert world.paged == ["logins_failing"]

"""Whether a replica could do its master's job, on simulated servers."""

import pytest

from redismon.facts.acl import covers, user_of
from redismon.parse.questions import reduced
from tests import synthetic_replies
from tests.synthetic import MB, World, group, pair
from tests.synthetic_groups import clustered, guarded, limit_memory, prediction, refusal, verdict

OPEN = {"default": "on nopass ~* &* +@all"}


def with_users(ours, theirs, logged_in="app", **info):
    world = World()
    master = world.add(users=OPEN | {"app": ours}, client_user=logged_in, info=info)
    master.calls |= {"set": (10, 2), "publish": (1, 2), "client|tracking": (1, 2), "script": (1, 2)}
    master.info["pubsub_channels"] = 0
    world.add(master, users=OPEN | ({"app": theirs} if theirs else {}))
    return world.watch(master).run(12), master


@pytest.mark.parametrize(
    ("ours", "theirs", "fault"),
    [
        ("on #a ~* +@all", None, "does not exist"),
        ("on #a ~* +@all", "off #a ~* +@all", "is disabled"),
        ("on #a ~* +@all", "on ~* +@all", "is disabled"),
        ("on #a #b ~* +@all", "on #a ~* +@all", "all of its passwords"),
        ("on #a ~* +@all", "on #b ~* +@all", "another password"),
        ("on #a ~* +@all", "on #a ~* +@all -client", "may not run CLIENT TRACKING"),
        ("on #a ~* -@all +script|load", "on #a ~* -@all", "may not run SCRIPT LOAD"),
        ("on nopass ~* +@all", "on #a ~* +@all", "needs a password"),
        ("on #a ~* +@all", "on #a ~* +@all -@write", "may not run SET"),
        ("on #a ~* +@all", "on #a ~* -@all +@write +publish", "may not run GET"),
        ("on #a ~a:* +@all", "on #a %R~a:* +@all", "write all keys that match a:*"),
        ("on #a ~* &n* +@all", "on #a ~* &news +@all", "channels that match n*"),
        ("on #a -@all (~a* -@all +get)", "on #a -@all (~b* -@all +get)", "match a*"),
        ("on #a ~* +@all", "on #a ~* db=1 +@all", "databases"),
    ],
)
def test_a_user_that_would_lose_something(ours, theirs, fault):
    world, master = with_users(ours, theirs)
    assert fault in refusal(world, master)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("on #a ~* +@all", "on #a #b ~* &* +@all"),
        ("on #a ~* +@all", "on nopass ~* +@all"),
        ("on #a ~a:1* +@all", "on #a ~a:* +@all"),
        ("on #a ~* +@all", "on #a ~* +@all -flushall -@admin"),
        ("on #a ~* -@all +get +set", "on #a ~* -@all +@read +@write"),
    ],
)
def test_a_user_that_differs_without_harm(ours, theirs):
    world, master = with_users(ours, theirs)
    assert verdict(world, master).safe


def test_a_missing_user_is_no_obstacle_until_a_client_logs_in_as_it():
    world, master = with_users("on #a ~* +@all", None, logged_in="default")
    assert verdict(world, master).safe
    master.client_user = "app"
    master.calls["auth"] = (1, 1)
    assert not verdict(world.run(2), master).safe
    del master.calls["auth"]
    assert "1 client logged in" in refusal(world.run(12), master)


def test_a_missing_user_refuses_the_stop_where_the_clients_cannot_be_listed():
    world, master = with_users("on #a ~* +@all", None, "default", connected_clients=5000)
    assert "could not be listed" in refusal(world, master)


@pytest.mark.parametrize(("refuses", "safe"), [((), True), (("PUBSUB",), False)])
def test_a_crowded_master_that_may_have_sentinels(refuses, safe):
    world = World()
    master = world.add(info={"connected_clients": 5000}, refuses=refuses)
    master.calls["publish"] = (1, 2)
    world.add(master)
    assert verdict(world.watch(master).run(12), master).safe is safe
    world.sentinels(master)
    assert "Sentinels" in refusal(world.run(62), master)


def test_a_command_that_clients_use_and_the_successor_lacks():
    world, master, (replica,), _ = guarded()
    replica.renamed = ("append", "flushall")
    assert verdict(world.run(4), master).safe
    master.calls["append"] = (1, 2)
    assert "does not have the command APPEND" in refusal(world.run(4), master)
    assert prediction(world, master).accepts_writes is False
    assert "APPEND" in world.run(30).finding("failover_blocked").summary


@pytest.mark.parametrize(
    ("ours", "theirs", "expiring", "effect"),
    [
        ("allkeys-lru", "allkeys-lfu", 0, None),
        ("allkeys-lru", "noeviction", 0, "refuse writes"),
        ("allkeys-lru", "volatile-lru", 1, "refuse writes"),
        ("allkeys-lru", "volatile-lru", 10**9, None),
        ("noeviction", "allkeys-lru", 0, "evict keys"),
        ("volatile-lru", "allkeys-lru", 1, "evict keys"),
    ],
)
def test_another_policy_on_a_full_master(ours, theirs, expiring, effect):
    world, master, replica = pair(writes=0, data_bytes=100 * MB)
    for server, policy in ((master, ours), (replica, theirs)):
        server.expiring, server.data_bytes = expiring, master.data_bytes
        limit_memory(server, master.data_bytes + MB, policy)
    found = verdict(world.run(4), master)
    assert found.safe if effect is None else effect in found.reason


def test_a_hash_is_replaced_by_a_digest_that_only_compares():
    lines = ["user a on #5e88 ~#k +@all", "user b on sanitize-payload #5e88 ~#k +@all"]
    users = reduced("ACL LIST", lines)
    assert users["a"] == users["b"]
    assert "5e88" not in users["a"]
    assert user_of(users["a"]).text == "on ~#k +@all"


def test_digests_of_another_run_show_no_difference():
    assert not user_of("on #run1:a").passwords_unknown_to(user_of("on #run2:b"))


@pytest.mark.parametrize(
    ("wider", "pattern", "expected"),
    [("*", "a?", True), ("a*", "a[bc]*", True), ("a?*", "ab", False), ("a\\*", "a\\*b", False)],
)
def test_a_pattern_covers_another_only_if_that_is_certain(wider, pattern, expected):
    assert covers(wider, pattern) is expected


def test_no_stop_is_safe_on_a_profile_that_may_have_changed():
    world, master, replica = pair()
    replica.calls["acl|setuser"] = (1, 1)
    world.run(100)
    reasons = {verdict(world.run(2), master).reason for _ in range(10)}
    assert any("may have changed since" in each for each in reasons)
    world.core.allow_profiles()
    assert verdict(world.run(2), master).safe


@pytest.mark.parametrize(
    ("on_master", "on_replica", "fault"),
    [
        ({"masteruser": ""}, {"masteruser": "copier"}, "has no masteruser"),
        ({"masteruser": "gone"}, {"masteruser": "copier"}, "user gone, which does not exist"),
    ],
)
def test_an_old_master_that_could_not_follow(on_master, on_replica, fault):
    users = {"default": "on #a ~* &* +@all", "copier": "on #b +@all"}
    world = World()
    master = world.add(users=users)
    master.config |= on_master
    world.add(master, users=users).config.update(on_replica)
    assert fault in refusal(world.watch(master).run(12), master)


@pytest.mark.parametrize("stops", ["master", "replica"])
@pytest.mark.parametrize("masteruser", ["", "other"])
def test_a_link_proves_only_the_login_that_it_was_made_with(stops, masteruser):
    users = {name: f"on #{name} ~* &* +@all" for name in ("default", "copier", "other")}
    world = World()
    master = world.add(users=users)
    replica = world.add(master, users=users, link_user="copier")
    master.config["masteruser"], replica.config["masteruser"] = "copier", masteruser
    node = master if stops == "master" else replica
    assert "masteruser has changed from copier" in refusal(world.watch(master).run(12), node)
    replica.link_user = masteruser or "default"
    assert verdict(world.run(12), node).safe


@pytest.mark.parametrize(
    ("before", "after", "on_the_replica", "named"),
    [
        ("on #a +@all", "on #b +@all", {}, "password of the user default"),
        ("on nopass +@all", "on #b +@all", {}, "password of the user default"),
        ("on #a +@all", "on #a +@all", {"tls-replication": "yes"}, "tls-replication"),
        ("on #a +@all", "on #a +@all", {"bind-source-addr": "10.7.7.7"}, "bind-source-addr"),
    ],
)
def test_a_link_does_not_prove_what_has_changed_since(before, after, on_the_replica, named):
    world = World()
    master = world.add(users={"default": before})
    replica = world.add(master, users={"default": before}, link_user="default")
    replica.config |= {"tls-replication": "no", "bind-source-addr": ""}
    assert verdict(world.watch(master).run(12), master).safe
    master.users["default"] = replica.users["default"] = after
    replica.config |= on_the_replica
    world.core.ask_again()
    assert named in refusal(world.run(40), master)
    assert world.paged == []
    replica.disconnect()
    assert verdict(world.run(40), master).safe


@pytest.mark.parametrize("was_set", [False, True])
@pytest.mark.parametrize(("ours", "theirs"), [("#a", "nopass"), ("#a", "#b"), ("nopass", "#b")])
def test_a_password_that_may_have_changed_before_the_first_poll(ours, theirs, was_set):
    world = World()
    master = world.add(users={"default": f"on {ours} +@all"})
    replica = world.add(master, users={"default": f"on {theirs} +@all"}, link_user="default")
    world.run(30)
    if was_set:
        master.calls["config|set"], master.counters["calls", "config|set"] = (0, 1), 1
    assert verdict(world.watch(master).run(12), replica).safe is not was_set
    replica.disconnect()
    assert verdict(world.run(40), replica).safe


@pytest.mark.parametrize(
    ("name", "ours", "theirs", "fault"),
    [
        ("default", "on nopass +@all", "on #b +@all", "needs a password"),
        ("copier", "on #a +@all", "on #b +@all", "has another password"),
    ],
)
def test_an_old_master_would_log_in_to_its_heir_as_its_replicas_do_now(name, ours, theirs, fault):
    app = OPEN | {"app": "on #c ~* &* +@all"}
    world = World()
    master = world.add(users=app | {name: ours}, client_user="app")
    replica = world.add(master, users=app | {name: theirs})
    master.config["masteruser"] = replica.config["masteruser"] = name
    reason = refusal(world.watch(master).run(12), master)
    assert f"could not sync from {replica.address}: it logs in as the user {name}" in reason
    assert fault in reason


@pytest.mark.parametrize("logged_in", ["app", "default"])
def test_a_disabled_user_matters_only_while_it_has_clients_from_before(logged_in):
    world, master = with_users("off #a ~* +@all", None, logged_in)
    assert verdict(world, master).safe is (logged_in != "app")
    assert verdict(world, master, for_good=True).safe


def test_a_user_that_is_disabled_everywhere_matters_until_its_clients_have_left():
    world, master, replica = pair()
    master.client_user = "app"

    def change(rules):
        for node in (master, replica):
            node.users["app"], node.calls["acl|setuser"] = rules, (0, 1)
            node.counters["calls", "acl|setuser"] += 1
        return world.run(20)

    assert verdict(change("on #a ~* +@all"), master).safe
    assert "the user app is disabled" in refusal(change("off #a ~* +@all"), master)
    master.client_user = "default"
    assert verdict(world.run(14), master).safe


@pytest.mark.parametrize(
    ("diskless", "delay", "enough", "is_safe"),
    [("yes", 100, 0, False), ("yes", 30, 0, True), ("no", 100, 0, True), ("yes", 100, 1, True)],
)
def test_a_full_sync_that_would_be_held_back(diskless, delay, enough, is_safe):
    world, master, replica = pair()
    master.config |= {
        "repl-diskless-sync": diskless,
        "repl-diskless-sync-delay": str(delay),
        "repl-diskless-sync-max-replicas": str(enough),
    }
    world.core.ask_again()
    assert verdict(world.run(10), replica).safe is is_safe
    assert verdict(world, replica, for_good=True).safe


@pytest.mark.parametrize(
    ("theirs", "failed", "is_safe"), [(16, 0, True), (8, 9, True), (16, 9, False)]
)
def test_a_master_whose_clients_want_more_databases_could_not_follow(theirs, failed, is_safe):
    world, master, replica = pair()
    master.config["databases"], replica.config["databases"] = "8", str(theirs)
    master.calls["select"], master.counters["failed", "select"] = (1, 1), failed
    world.core.ask_again()
    assert verdict(world.run(10), master).safe is is_safe


@pytest.mark.parametrize(("version", "is_named"), [("6.2.14", True), ("7.0.15", False)])
def test_a_change_of_dir_is_named_as_unchecked_where_anyone_can_make_it(version, is_named):
    world, master, _ = pair(info={"redis_version": version})
    assert ("changed dir" in str(verdict(world, master).unchecked)) is is_named


def test_the_order_in_which_a_server_lists_rules_is_no_difference():
    assert user_of("on -@all +set +get -a|b").text == user_of("on -@all -a|b +get +set").text
    assert user_of("on +a|b +a|c").text == user_of("on +a|c +a|b").text
    assert user_of("on -get +@read").text != user_of("on +@read -get").text


def test_no_stop_is_safe_before_a_new_command_has_been_looked_up():
    world, master, replica = pair()
    replica.calls["config|set"], replica.renamed = (1, 1), ("append",)
    world.run(100)
    del replica.calls["config|set"]
    master.calls["append"] = (1, 1)
    assert not any(verdict(world.run(2), master).safe for _ in range(20))


@pytest.mark.parametrize(("calls", "seconds"), [(1, 20), (500, 3700)])
def test_a_command_that_is_no_longer_used_is_no_obstacle(calls, seconds):
    world, master, replica = pair()
    replica.renamed, master.calls["keys"] = ("keys",), (0, 1)
    master.counters["calls", "keys"] = calls
    assert "KEYS" in refusal(world.run(4), master)
    assert verdict(world.run(seconds), master).safe


def test_sentinels_own_channel_is_not_taken_for_an_applications():
    world, master, (replica,), _ = guarded()
    master.users["app"], replica.users["app"] = "on #a ~* &* +@all", "on #a ~* +@all"
    master.client_user, master.info["pubsub_channels"] = "app", 1
    master.calls["publish"] = (2, 1)
    world.core.ask_again()
    assert verdict(world.run(30), master).safe
    master.info["pubsub_channels"] = 2
    assert "channels" in refusal(world.run(2), master)


def test_sentinels_user_is_checked_among_too_many_clients_to_list():
    world, master, (replica,), _ = guarded()
    master.info["connected_clients"] = 5000
    master.users["guard"], replica.users["guard"] = "on #a +@all", "on #a +@all -slaveof"
    world.core.ask_again()
    assert "may not run SLAVEOF" in refusal(world.run(4), master)


def test_a_sync_command_that_every_node_has_renamed_is_no_obstacle():
    world, master, replicas, _ = guarded(replicas=2)
    for server in (master, *replicas):
        server.renamed = ("psync",)
    world.core.ask_again()
    assert all(verdict(world.run(4), server).safe for server in (master, *replicas))


@pytest.mark.parametrize("refuses", [("ACL",), ("ACL LIST",)])
@pytest.mark.parametrize("changed", [0, 1])
def test_users_that_cannot_be_read_and_were_changed_on_one_node(refuses, changed):
    world = World()
    master = world.add(refuses=refuses, client_user="app")
    servers = (master, world.add(master, refuses=refuses))
    assert verdict(world.watch(master).run(12), master).safe
    servers[changed].calls["acl|setuser"] = (0, 1)
    servers[changed].counters["calls", "acl|setuser"] = 1
    assert "not changed alike" in refusal(world.run(4), master)
    servers[1 - changed].started = world.now
    assert "not changed alike" not in verdict(world.run(4), master).reason


def test_a_rewrite_from_before_a_change_has_not_saved_it():
    world, master, _ = pair(info={"config_file": "/etc/redis.conf"})
    master.config["dir"] = "/a"

    def run(command):
        master.calls[command] = (0, 1)
        master.counters["calls", command] += 1
        return world.run(10)

    run("config|set")
    run("config|rewrite")
    master.config["dir"] = "/b"
    assert "may not be in its file" in refusal(run("config|set"), master)
    assert verdict(run("config|rewrite"), master).safe


def test_an_idle_client_that_would_lose_its_writes_refuses_the_stop_and_pages_nobody():
    world, master, (replica,), _ = guarded()
    master.users["app"], replica.users["app"] = "on #a ~* +@all", "on #a ~* +@all -@write"
    master.client_user = "app"
    world.core.ask_again()
    assert "may not run SET" in refusal(world.run(60), master)
    assert not world.noise


@pytest.mark.parametrize(("which", "verb"), [(0, "demote"), (2, "redirect")])
def test_another_node_that_sentinel_could_not_move(which, verb):
    world, master, replicas, _ = guarded(replicas=2)
    replicas[1].info["slave_priority"] = 0
    (master, *replicas)[which].renamed = ("slaveof",)
    world.core.ask_again()
    assert f"Sentinel cannot {verb} it" in refusal(world.run(4), master)


def test_a_replica_that_cannot_store_a_full_sync():
    world, master, replica = pair()
    replica.config["dbfilename"] = ""
    world.core.ask_again()
    assert "empty dbfilename" in refusal(world.run(4), master)


def test_a_sentinel_is_needed_while_another_reaches_no_replica():
    world, _, (replica,), (first, second, cut_off) = guarded()
    cut_off.sees = lambda server: server is not replica
    assert "reaches no replica" in refusal(world.run(4), first)
    assert not verdict(world, second).safe
    assert verdict(world, cut_off).safe


def test_a_saved_change_of_dir_leaves_the_aof_and_nodes_conf_behind():
    world, (master, *_), (replica, *_) = clustered()
    for directory in ("/a", "/b"):
        for server in (master, replica):
            server.info |= {"aof_enabled": 1, "config_file": "/etc/redis.conf"}
            server.config["dir"] = directory
            server.calls |= {"config|set": (1, 1), "config|rewrite": (1, 1)}
        world.run(4)
    assert "AOF is still in the old directory" in refusal(world, master)
    assert "without nodes.conf" in refusal(world, replica)


@pytest.mark.parametrize(("connections", "safe"), [(0, True), (10, False)])
def test_an_open_default_user_that_only_brief_clients_could_use(connections, safe):
    world, master = with_users("on #a ~* +@all", "on #a ~* +@all", total_connections_received=1)
    world.servers[1].users["default"] = "on nopass ~* &* +@all -set"
    world.core.ask_again()

    def connect(second):
        master.info["total_connections_received"] += connections

    assert verdict(world.run(12, connect), master).safe is safe


@pytest.mark.parametrize(("command", "safe"), [("subscribe", False), ("set", True)])
def test_a_missing_command_that_was_run_once_long_ago(command, safe):
    world, master, replica = pair()
    replica.renamed, master.calls[command] = (command,), (0, 1)
    master.counters["calls", command] = 1
    world.core.ask_again()
    assert verdict(world.run(100), master).safe is safe


@pytest.mark.parametrize(("port", "safe"), [("6379", True), ("7000", False)])
def test_a_successor_that_alone_announces_a_port(port, safe):
    world, (master, *_), (replica, *_) = clustered()
    master.config["cluster-announce-port"], replica.config["cluster-announce-port"] = "0", port
    world.core.ask_again()
    assert verdict(world.run(4), master).safe is safe


def test_a_sentinel_that_takes_working_replicas_to_be_down(monkeypatch):
    world, master, _, (hasty, *_) = guarded()
    records = synthetic_replies.sentinel_records

    def with_one_millisecond(sentinel, what):
        rows = records(sentinel, what)
        return [["1" if w == "5000" and sentinel is hasty else w for w in row] for row in rows]

    monkeypatch.setattr(synthetic_replies, "sentinel_records", with_one_millisecond)
    assert f"so low on {hasty.address}" in refusal(world.run(4), master)
    hasty.sees = lambda server: server.monitors is None
    assert f"so low on {hasty.address}" in refusal(world.run(4), master)


@pytest.mark.parametrize(("milliseconds", "safe"), [(800, False), (5000, True)])
def test_a_sentinel_that_gives_up_a_failover_too_soon(milliseconds, safe):
    world, master, _, (hasty, *_) = guarded()
    hasty.config["failover-timeout"] = milliseconds
    assert verdict(world.run(4), master).safe is safe


def test_a_sentinel_whose_failover_the_others_would_not_hear_of():
    world, master, _, (unheard, *others) = guarded()
    for each in others:
        each.forgotten = [unheard]
    assert "may not learn of a failover" in refusal(world.run(4), master)


@pytest.mark.parametrize(
    ("renamed_on", "fault"),
    [((1,), "cannot redirect it"), ((1, 2), "cannot promote it"), ((0, 1, 2), None)],
)
def test_replicas_that_nobody_could_give_another_role(renamed_on, fault):
    world, *servers = group(2)
    for place in renamed_on:
        servers[place].renamed = ("replicaof", "slaveof")
    world.core.ask_again()
    told = verdict(world.run(4), servers[0])
    assert fault in told.reason if fault else told.safe
    assert any("Whether you can promote" in each for each in told.unchecked) is (fault is None)

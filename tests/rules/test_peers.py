"""What Sentinels and cluster members list, against each other and against the polls."""

from itertools import combinations_with_replacement

import pytest

from redismon.facts.observations import FailureKind
from redismon.parse.cluster import parse_member
from tests import synthetic
from tests.synthetic import KB, World, pair
from tests.synthetic_groups import clustered, guarded, prediction, refusal, verdict
from tests.synthetic_replies import answer
from tests.synthetic_server import new_id


@pytest.fixture
def rewrite(monkeypatch):
    """Passes each reply to commands with this beginning through `change(server, reply)`."""

    def add(beginning, change):
        earlier = synthetic.answer

        def changed(server, command):
            reply = earlier(server, command)
            return change(server, reply) if command.startswith(beginning) else reply

        monkeypatch.setattr(synthetic, "answer", changed)

    assert synthetic.answer is answer
    return add


def cause(finding):
    return finding.evidence.get("cause") or finding.evidence.get("likely_cause")


def with_fields(*fields):
    return lambda server, records: [[*record, *fields] for record in records]


def part(*sentinels):
    for each in sentinels:
        each.forgotten = list(sentinels)


def deny_pubsub(rewrite, server):
    def line(each, reply):
        denied = server.info["errorstat_NOPERM"] = int(server.world.now - synthetic.START)
        stats = f"cmdstat_publish:calls=0,usec=0,rejected_calls={denied},failed_calls=0\r\n"
        return reply + stats * (each is server)

    rewrite("INFO COMMANDSTATS", line)


def test_sentinels_that_answer_and_do_not_know_each_other_are_not_called_dead():
    world, _, _, sentinels = guarded()
    part(*sentinels)
    finding = world.run(20).finding("sentinel_quorum")
    assert "3 Sentinels answer, but they do not know each other" in finding.summary
    assert "myid" in finding.advice[0]
    assert "Bring" not in str([each.advice for each in world.firing()])


def test_an_acl_that_denies_the_hello_channel(rewrite):
    world, master, _, sentinels = guarded()
    deny_pubsub(rewrite, master)
    assert world.run(40).paged == ["logins_failing"]  # so far, any client may be the denied one
    part(*sentinels)
    finding = world.run(20).finding("sentinel_quorum")
    assert finding.evidence["likely_cause"] == "hello_denied"
    assert f"an ACL on {master.address}" in finding.summary


def test_denials_do_not_explain_dead_sentinels(rewrite):
    world, master, _, sentinels = guarded()
    deny_pubsub(rewrite, master)
    for each in sentinels[1:]:
        each.kill()
    finding = world.run(20).finding("sentinel_quorum")
    assert cause(finding) is None
    assert "Bring the other Sentinels back." in finding.advice


def test_a_shared_id_comes_before_an_acl(rewrite):
    world, master, _, sentinels = guarded()
    deny_pubsub(rewrite, master)
    line = "id=9 addr=10.9.9.9:1 name=sentinel-0123abcd-cmd age=9 flags=N omem=0 cmd=ping\n"
    rewrite("CLIENT LIST", lambda server, reply: reply + 3 * line)
    part(*sentinels)
    assert "3 Sentinels share the id 0123abcd" in world.run(20).finding("sentinel_quorum").summary


def test_sentinels_that_run_and_cannot_reach_each_other():
    world, _, _, sentinels = guarded()
    for each in sentinels:
        each.sees = lambda server: server not in sentinels
    assert cause(world.run(20).finding("sentinel_quorum")) == "sentinels_cut_off"


def test_one_sentinel_that_the_others_do_not_know_warns_once_it_lasts():
    world, _, _, (*others, unknown) = guarded()
    for each in others:
        each.forgotten = [unknown]
    assert world.run(20).firing("sentinel_quorum") == []
    finding = world.run(20).finding("sentinel_quorum")
    assert (finding.severity, finding.evidence["unknown_sentinels"]) == (
        "warning",
        [unknown.address],
    )


@pytest.mark.parametrize("is_hidden", [False, True])
def test_a_replica_that_sentinel_does_not_list(rewrite, is_hidden):
    world, _, (_, replica), _ = guarded(replicas=2)
    replica.info["replica_announced"] = int(not is_hidden)
    rewrite("SENTINEL REPLICAS", lambda server, records: records[:1])
    found = [each.evidence["unlisted_replicas"] for each in world.run(44).firing("sentinel_quorum")]
    assert found == ([] if is_hidden else [[replica.address]])


def test_one_server_that_sentinel_lists_twice(rewrite):
    world, master, _, _ = guarded(replicas=2)
    rewrite("SENTINEL REPLICAS", with_fields("runid", "same"))
    finding = world.run(44).finding("sentinel_quorum")
    assert "same run id" in finding.summary
    assert any("SENTINEL RESET" in line for line in finding.advice)
    assert "replica of itself" in refusal(world, master)


def test_a_new_sentinel_id_is_one_event(rewrite):
    world, _, _, sentinels = guarded()
    ids = {each.address.partition(":")[0]: "old" + each.address for each in sentinels}
    rewrite("SENTINEL SENTINELS", lambda _, rows: [[*r, "runid", ids[r[3]]] for r in rows])
    world.run(6)
    ids[sentinels[2].address.partition(":")[0]] = "new"
    [event] = [each for each in world.run(10).report.events if each.kind == "id_changed"]
    assert (event.node, event.old, event.new) == (
        sentinels[2].address,
        "old" + sentinels[2].address,
        "new",
    )


def test_sentinel_waits_for_twice_its_timeout_after_an_aborted_failover(rewrite):
    world, master, _, sentinels = guarded()
    master.info["aof_enabled"] = 1
    for each in sentinels:
        each.config |= {"failover-timeout": 30_000, "config-epoch": 4}
    assert verdict(world.run(4), master).safe
    rewrite("SENTINEL SENTINELS", with_fields("voted-leader-epoch", "5"))
    assert "was aborted" in refusal(world.run(50), master)
    assert prediction(world, master).would_happen is None
    assert verdict(world.run(16), master).safe
    assert world.noise == []


@pytest.mark.parametrize(
    ("epoch", "age", "waits"), [(4, 20, True), (4, 900, False), (5, 20, False)]
)
def test_an_attempt_before_the_first_poll_is_dated_by_sentinels_connections(
    rewrite, epoch, age, waits
):
    world = World()
    master = world.add(writes=10 * KB, info={"aof_enabled": 1})
    world.add(master)
    sentinels = world.sentinels(master)
    for each in sentinels:
        each.config |= {"failover-timeout": 180_000, "config-epoch": epoch}
    line = f"id=9 addr=10.9.9.9:1 name=sentinel-0123abcd-cmd age={age} flags=N cmd=ping\n"
    rewrite("CLIENT LIST", lambda server, reply: reply + line)
    rewrite("SENTINEL SENTINELS", with_fields("voted-leader-epoch", "5"))
    found = verdict(world.watch(sentinels[0]).run(4), master)
    assert ("was aborted" in found.reason) == waits


def lose_the_id(rewrite, node):
    """The others keep its old line without an address, and it knows only itself."""
    old = node.node_id
    role = "slave" if node.upstream else "master"

    def view(server, text):
        if server is node:
            return f"{new} {node.address}@16379 myself,master - 0 0 0 connected 7\n"
        return text.replace(f"{old} {node.address}@16379 {role}", f"{old} :0@0 {role},noaddr")

    new = new_id()
    rewrite("CLUSTER NODES", view)
    node.restart()
    return old, new


def test_a_master_with_a_new_node_id(rewrite):
    world, masters, replicas = clustered()
    old, new = lose_the_id(rewrite, masters[1])
    finding = world.run(20).finding("cluster_degraded")
    assert (finding.node, finding.severity) == (masters[1].address, "critical")
    assert f"{new[:8]} instead of {old[:8]}" in finding.summary
    [command] = [line for line in finding.advice if line.startswith("redis-cli")]
    assert command.endswith(f"{replicas[1].address.replace(':', ' -p ')} CLUSTER FAILOVER TAKEOVER")
    [event] = [each for each in world.report.events if each.kind == "id_changed"]
    assert (event.node, event.old, event.new) == (masters[1].address, old, new)
    assert world.paged == ["cluster_degraded"]


@pytest.mark.parametrize("names_every_node", [False, True])
def test_a_master_that_lost_its_id_before_the_first_poll(rewrite, names_every_node):
    world = World()
    masters, replicas = world.cluster()
    lose_the_id(rewrite, masters[1])
    world.run(10).watch(*(masters + replicas if names_every_node else masters[:1]))
    finding = world.run(20).finding("cluster_degraded")
    assert (finding.node, cause(finding)) == (masters[1].address, "lost_identity")


def test_two_nodes_with_one_id(rewrite):
    world = World()
    masters, _ = world.cluster()
    copy = world.add(slots=masters[1].slots, node_id=masters[1].node_id)
    own_view = answer(masters[1], "CLUSTER NODES").replace(masters[1].address, copy.address)
    rewrite("CLUSTER NODES", lambda server, text: own_view if server is copy else text)
    finding = world.watch(*masters, copy).run(30).finding("cluster_degraded")
    assert finding.evidence["members"] == [masters[1].address, copy.address]


@pytest.mark.parametrize(("shards", "is_elected"), [(3, False), (5, True)])
def test_a_master_that_has_forgotten_a_replica_gives_it_no_vote(rewrite, shards, is_elected):
    world, masters, replicas = clustered(shards)

    def view(server, text):
        lines = text.splitlines(keepends=True)
        kept = (line for line in lines if parse_member(line).id != replicas[0].node_id)
        return "".join(kept) if server is masters[1] else text

    rewrite("CLUSTER NODES", view)
    world.run(20)
    for _ in range(10):  # whichever views are the latest
        assert prediction(world.run(2), masters[0]).would_happen is is_elected


@pytest.mark.parametrize("field", ["mem_cluster_slot_import", "mem_cluster_slot_export"])
def test_a_master_in_an_atomic_slot_migration_must_not_stop(field):
    world, masters, _ = clustered()
    masters[0].info[field] = 1664
    assert "slot migration" in refusal(world.run(2), masters[0])


def test_buffers_that_hold_the_memory_are_named():
    world, (master, *_), _ = clustered()
    master.info |= {"maxmemory": master.data_bytes, "maxmemory_policy": "noeviction"}
    master.info["mem_cluster_links"] = master.data_bytes * 9 // 10
    finding = world.run(10).finding("memory_pressure")
    assert "90 MB of its memory is in its cluster link buffers" in finding.summary
    assert "Delete keys" not in str(finding.advice)


@pytest.mark.parametrize(
    ("version", "is_the_cause"), [(None, True), ("8.1.0", True), ("9.0.0", False)]
)
def test_hash_fields_with_an_expiry_need_valkey_9(rewrite, version, is_the_cause):
    world = World()
    master = world.add(writes=1000 * KB, limit=(2000 * KB, 0, 0), info={"valkey_version": "9.1.0"})
    world.add(master, synced=False, info={"valkey_version": version})
    volatile = "avg_ttl=0,keys_with_volatile_items=1"
    rewrite("INFO", lambda server, text: text.replace("avg_ttl=0", volatile))
    finding = world.watch(master).run(40).finding("full_resync_loop")
    assert (cause(finding) == "expiring_hash_fields") == is_the_cause


def test_keys_in_the_wrong_database(rewrite):
    world, master, replica = pair()
    swapped = [replica]
    rewrite("INFO", lambda server, text: text.replace("db0", "db1") if server in swapped else text)
    assert world.run(12).finding("replica_diverged").evidence["misplaced_keys"] == replica.keys
    swapped.append(master)
    assert world.run(12).firing("replica_diverged") == []


@pytest.mark.parametrize(
    ("backlog", "is_repaired"), [(0, True), (14, True), (70, False), (15, False), (None, False)]
)
def test_old_rejections_end_with_a_full_sync_that_only_pings_have_followed(backlog, is_repaired):
    world = World()
    master = world.add()
    replica = world.add(master, info={"unexpected_error_replies": 1})
    replica.connection.since, replica.info["repl_backlog_histlen"] = world.now - 5, backlog
    world.watch(master).run(2)
    assert (world.says("replica_diverged", master, replica) == "clear") == is_repaired


def test_a_backlog_that_has_wrapped_proves_nothing():
    world = World()
    master = world.add()
    info = {"unexpected_error_replies": 1, "repl_backlog_histlen": 1400, "repl_backlog_size": 1400}
    replica = world.add(master, info=info)
    assert world.watch(master).run(2).says("replica_diverged", master, replica) == "warning"


REFUSED, DROPPED = "0 1799999990000 1 disconnected", "1799999990000 1799999989000 1 connected"


@pytest.mark.parametrize("skips", [False, True], ids=["every round", "quiet rounds skipped"])
@pytest.mark.parametrize("state", [REFUSED, DROPPED], ids=["refused", "dropped"])
@pytest.mark.parametrize(("shards", "is_elected"), [(3, False), (5, True)])
@pytest.mark.parametrize("broken", ["to the replica", "to the voter"])
def test_a_vote_needs_the_bus_in_both_directions(
    monkeypatch, skips, state, shards, is_elected, broken
):
    monkeypatch.setattr(World, "skips_quiet_rounds", skips)
    world, masters, replicas = clustered(shards)
    world.run(70)
    source, target = (masters[1], replicas[0])[:: 1 if broken == "to the replica" else -1]
    source.bus_to = {target: state}
    assert world.run(26).paged == ([] if is_elected else ["failover_blocked"])
    assert prediction(world, masters[0]).would_happen is is_elected
    source.bus_to = {}
    assert not world.run(30).firing("failover_blocked")


def test_a_replica_that_nobody_can_dial_is_found_in_a_large_cluster():
    world, masters, replicas = clustered(30)
    for each in (*masters, *replicas[1:]):
        each.bus_to = {replicas[0]: REFUSED}
    finding = world.run(30).finding("failover_blocked")
    assert f"cannot connect to {replicas[0].address} on the cluster bus" in finding.summary


def lose_vote(how, voter, replica):
    if how == "forgotten":
        voter.forgotten = [replica]
    elif how == "unasked":
        replica.bus_to = {**replica.bus_to, voter: REFUSED}
    elif how == "unheard":
        voter.bus_to = {replica: REFUSED}
    elif how == "unread":
        voter.fails = FailureKind.AUTH
    else:
        voter.kill()
        voter.failed = True


LOST_VOTES = ("forgotten", "unasked", "unheard", "unread", "failed")


@pytest.mark.parametrize("hows", [*combinations_with_replacement(LOST_VOTES, 2)], ids="+".join)
def test_votes_that_are_lost_in_different_ways_add_up(hows):
    world, masters, replicas = clustered(5)
    lose_vote(hows[0], masters[1], replicas[0])
    assert prediction(world.run(40), masters[0]).would_happen
    lose_vote(hows[1], masters[2], replicas[0])
    found = prediction(world.run(40), masters[0])
    assert found.would_happen is (None if "unread" in hows else False)
    said = refusal(world, masters[0])
    to_name = [voter for how, voter in zip(hows, masters[1:3], strict=True) if how == "unread"]
    assert all(voter.address in said for voter in to_name or masters[1:3])


def test_a_voter_that_is_lost_in_two_ways_counts_once():
    world, masters, replicas = clustered(5)
    for how in ("forgotten", "unasked"):
        lose_vote(how, masters[1], replicas[0])
    assert prediction(world.run(40), masters[0]).would_happen


@pytest.mark.parametrize(
    ("how", "voters", "takes_votes"),
    [("unheard", 2, True), ("unasked", 2, False), ("unasked", 1, True), ("forgotten", 1, True)],
)
def test_a_replica_that_cannot_win_may_use_up_the_votes_of_another(how, voters, takes_votes):
    world, masters, replicas = clustered()
    other = world.add(masters[0], member=True)
    world.run(20)
    for voter in masters[1 : 1 + voters]:
        lose_vote(how, voter, replicas[0])
    found = prediction(world.run(50), masters[0])
    assert (found.replica, found.would_happen) == (other.address, None if takes_votes else True)
    assert world.paged == ["failover_blocked"] * takes_votes
    if takes_votes:
        assert "could be late or fail" in world.finding("failover_blocked").summary
        assert "use up the votes" in refusal(world, masters[0])


def test_what_peers_said_of_a_voter_while_it_stalled_does_not_count_afterwards():
    world, masters, replicas = clustered()
    for each in (masters[0], masters[2], *replicas):
        each.bus_to = {masters[1]: DROPPED}
    masters[1].latency = 8
    world.stall(masters[1], 8)
    world.run(8)
    assert all(prediction(world, master).would_happen for master in masters)

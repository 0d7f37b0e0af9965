"""The rehearsal's consequences, against what the simulator then does."""

from collections import Counter

from hypothesis import strategies as st

from redismon.engine.failover import stop_verdict
from redismon.rules.failover.obstacles import Kind
from redismon.rules.rehearsal import actions as act
from redismon.rules.rehearsal.rehearse import rehearse
from tests.histories.history import histories, play, told_on_failure
from tests.histories.sampling import for_each, in_shards
from tests.histories.stage import Stage
from tests.histories.truth import union
from tests.synthetic_groups import about

SETTLES_WITHIN = 30
STEPS = st.lists(st.tuples(st.integers(0, 99), st.integers(0, 99)), min_size=1, max_size=3)


def has(server):
    return server.held if server.alive else server.kept


def settled(history):
    """With its faults in place, and without writes, so that none is in flight."""
    stage = Stage(history.setup._replace(lateness=None, quiet_filter=0))
    with told_on_failure(stage):
        play(stage.begin(), history.events)
    for server in stage.data_nodes:
        server.load = None
    return stage.run(SETTLES_WITHIN)


def possible(stage, server):
    """What an operator could do to this server."""
    address, others = server.address, [s for s in stage.data_nodes if s is not server]
    if server.frozen:
        return []
    if not server.alive:
        return [act.Start(address)]
    found = [act.Restart(address), act.Stop(address)]
    if not stage.data_set_of(address).supervisor:
        masters = (s for s in others if s.running and not s.upstream)
        found += [act.Follow(address, master.address) for master in masters]
        found += [act.Promote(address)] * bool(server.upstream)
    if server.upstream and server.root.running:
        found += [kind(address, server.root.address) for kind in (act.Connect, act.Resync)]
    return found


def carry_out(stage, action):
    server = stage.at(action.node)
    stage.diary.append((stage.now, repr(action)))
    match action:
        case act.Stop():
            server.stop()
            return
        case act.Start():
            server.start()
        case act.Restart():
            server.restart()
        case act.Promote():
            server.promote()
        case act.Follow():
            server.follow(stage.at(action.master))
        case act.Resync():
            server.start_empty()
    # The rehearsal expects a broken link to come back sooner or later.
    for each in stage.data_nodes:
        if each is server or each.upstream is server:
            each.cut = each.swallowed = False


def compare(drawn, seen):
    history, steps = drawn
    stage = settled(history)
    snapshot, nodes, done = stage.core.snapshot, stage.data_nodes, []
    at_first = union(map(has, nodes))
    with told_on_failure(stage):
        for node, choice in steps:
            server = nodes[node % len(nodes)]
            if server.address not in snapshot.nodes or not (found := possible(stage, server)):
                continue
            earlier = rehearse(snapshot, done).obstacles
            done.append(action := found[choice % len(found)])
            rehearsal = rehearse(snapshot, done)
            before, was_master = {each: has(each) for each in nodes}, server.upstream is None
            carry_out(stage, action)
            stage.run(SETTLES_WITHIN)
            gone = at_first & ~union(map(has, nodes))
            if not rehearsal.obstacles:
                assert not gone, f"{done} lost {gone.bit_count()} writes, and passed"
                seen["harmless"] += 1
            elif earlier:
                return
            if isinstance(action, act.Follow) and any(o.writes for o in rehearsal.obstacles):
                dropped = any(before[each] & ~has(each) for each in nodes)
                is_blocked = any(each.isolated or not each.running for each in nodes)
                assert dropped or is_blocked, f"{done} lost nothing: {rehearsal.obstacles}"
            seen["lossy"] += bool(gone) and any(o.kind is Kind.DATA for o in rehearsal.obstacles)
            if isinstance(action, act.Stop) and was_master and rehearsal.failovers:
                compare_the_failover(stage, server, rehearsal, seen)


def compare_the_failover(stage, old, rehearsal, seen):
    failover, supervisor = rehearsal.failovers[-1], stage.data_set_of(old.address).supervisor
    if failover.would_happen and not rehearsal.obstacles:
        assert supervisor.master.address in [link.replica for link in failover.chosen]
        seen["failover"] += 1


@in_shards
def test_what_is_rehearsed_is_what_happens(shard):
    seen = Counter()
    for_each(st.tuples(histories(), STEPS), lambda drawn: compare(drawn, seen), shard, share=1.5)
    assert seen["harmless"] and seen["lossy"] and seen["failover"], seen


def stop_and_start(drawn, seen):
    history, choices, stays_down = drawn
    stage = settled(history)
    running = [each for each in stage.data_nodes if each.running]
    chosen = list(dict.fromkeys(running[each % len(running)] for each in choices if running))
    if not chosen:
        return
    at_first = union(map(has, stage.data_nodes))
    verdict = stop_verdict([stage.core], about(*chosen))
    with told_on_failure(stage):
        stage.diary.append((stage.now, f"stop {verdict.nodes} for {stays_down} s"))
        for server in chosen:
            server.stop()
        stage.run(stays_down)
        for server in chosen:
            server.start()
            stage.run(stays_down // 2)
        gone = at_first & ~union(map(has, stage.run(SETTLES_WITHIN).data_nodes))
        assert not (verdict.safe and gone), f"lost {gone.bit_count()} writes after {verdict}"
    seen["safe" if verdict.safe else "lossy" if gone else "refused"] += 1


@in_shards
def test_nodes_that_may_stop_and_start_together_lose_nothing(shard):
    seen, nodes = Counter(), st.lists(st.integers(0, 99), min_size=1, max_size=2)
    cases = st.tuples(histories(), nodes, st.sampled_from([0, 2, SETTLES_WITHIN]))
    for_each(cases, lambda drawn: stop_and_start(drawn, seen), shard, share=0.5)
    assert seen["safe"], seen

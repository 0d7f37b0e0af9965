"""What can happen in a history. Each event takes a server, and does nothing where it could not.

An event returns False if it did nothing.
"""

from typing import NamedTuple

from hypothesis import strategies as st

from redismon.facts.observations import FailureKind
from tests.histories.monitor import restart_monitor
from tests.synthetic_failover import hand_over
from tests.synthetic_ledger import Load

LOADS = st.builds(Load, st.sampled_from([1, 20, 300]), st.sampled_from([30, 1000]), st.booleans())
OTHER = st.integers(0, 3)
EVENTS = {}


class Event(NamedTuple):
    name: str
    node: int  # counts round the servers, so that any number fits any topology
    arguments: tuple
    then_wait: int


def event(*arguments, weight=1):
    def register(function):
        EVENTS[function.__name__] = function, arguments, weight
        return function

    return register


def _node(stage, number):
    return stage.data_nodes[number % len(stage.data_nodes)]


def _supervisor(stage, server):
    return stage.data_set_of(server.address).supervisor


def happen(stage, event):
    """Returns the server, unless nothing happened."""
    server = _node(stage, event.node)
    happened = EVENTS[event.name][0](stage, server, *event.arguments) is not False
    stage.take_stock()
    return server if happened else None


# Clients write to the master above the server.


@event(LOADS, weight=3)
def start_writes(stage, server, load):
    if server.member and server.root.replaced:
        return False
    server.root.load = load
    return True


@event()
def stop_writes(stage, server):
    server.root.load = None


@event(st.booleans(), weight=2)
def write_once(stage, server, adds):
    return server.root.running and server.root.write(1, 30, adds)


# Processes.


@event(weight=2)
def kill(stage, server):
    return server.alive and server.kill()


@event()
def shut_down(stage, server):
    return server.running and server.stop()


@event(st.sampled_from(["crash", "clean", "without its disk"]), weight=3)
def restart(stage, server, how):
    """Or start, if it is down."""
    server.stop() if how == "clean" else server.kill()
    stage.take_stock()
    server.start(wiped=how == "without its disk")


@event()
def save(stage, server):
    return server.obeys and server.save()


@event()
def freeze(stage, server):
    return server.running and server.freeze()


# Roles.


@event(weight=4)
def promote(stage, server):
    if server.member or not (server.obeys and server.upstream):
        return False
    return server.promote()


@event(OTHER, weight=4)
def replicaof(stage, server, other):
    """Within its data set. A supervisor's master is left to the supervisor."""
    data_set = stage.data_set_of(server.address)
    others = [each for each in data_set.servers if each is not server]
    if server.member or (data_set.supervisor and data_set.supervisor.master is server):
        return False
    return _point(stage, server, others[other % len(others)])


@event(OTHER)
def replicaof_a_stranger(stage, server, other):
    """The two data sets are one from then on."""
    if len(stage.data_sets) < 2:
        return False
    strangers = next(each for each in stage.data_sets if server not in each.servers).servers
    if not _point(stage, server, strangers[other % len(strangers)]):
        return False
    stage.data_sets[0].absorb(stage.data_sets.pop())
    return True


def _point(stage, server, upstream):
    above = upstream
    while above and above is not server:
        above = above.upstream
    if above or not server.obeys or server.upstream is upstream:
        return False  # a ring has no master, which is a fault of another kind
    server.follow(upstream)
    stage.diary.append((stage.now, f"{server.address} is pointed at {upstream.address}"))
    return True


@event(weight=2)
def take_over_as_planned(stage, server):
    old, supervisor = server.upstream, _supervisor(stage, server)
    if not (old and old.upstream is None and server.link_up and server.flows):
        return False
    if supervisor is None:
        return hand_over(old, server)
    return supervisor.master is old and supervisor.hand_over(server)


@event()
def force_failover(stage, server):
    """SENTINEL FAILOVER, or CLUSTER FAILOVER FORCE."""
    supervisor = _supervisor(stage, server)
    return bool(supervisor) and supervisor.fail_over()


@event()
def expire_backlog(stage, server):
    """From now on its backlog lasts only seconds without a replica."""
    server.backlog_ttl = 3


# The network.


@event()
def cut_link(stage, server):
    server.cut = True


@event(weight=2)
def black_hole(stage, server):
    server.swallowed = True


@event(weight=2)
def isolate(stage, server):
    server.isolated = True


@event(st.sampled_from([20, 500, 50_000]))
def throttle(stage, server, bytes_a_second):
    server.bandwidth = bytes_a_second


# The monitor.


@event(st.sampled_from([FailureKind.TIMEOUT, FailureKind.CLOSED, FailureKind.UNREACHABLE]))
def fail_polls(stage, server, kind):
    server.fails = kind


@event(st.sampled_from([0, 3, 20]))
def restart_the_monitor(stage, _, away):
    restart_monitor(stage, away)


@event(weight=3)
def repair(stage, server):
    """Ends each fault of this server."""
    server.cut = server.swallowed = server.isolated = False
    server.fails, server.bandwidth = None, float("inf")
    if server.frozen:
        server.thaw()
    elif not server.alive:
        server.start()

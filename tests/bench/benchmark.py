"""`make bench`: redismon's cost beside the Redis exporter's. Takes the names of parts."""

import os
import resource
import socket
import statistics
import subprocess
import sys
import time
from contextlib import ExitStack

from redismon.demo.lab.cluster import LabCluster
from redismon.demo.lab.lab import Lab
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.engine.schedule import PROFILE_EVERY
from redismon.tracking.contact import PROFILE_EVERY_AT_MOST
from tests.bench.exporter import Exporter
from tests.bench.fleet import Fleet, Measured, memory_mb, spread
from tests.bench.storm import measure_storm
from tests.live.harness import REDISMON
from tests.live.pki import Pki

FLEET = 1000
GROUPS = 8
HISTORY_FILLS_IN = 9  # spans of 15 s, if every round is evaluated
SETTLES_IN = 25  # the first findings wait 10 s, and no round is skipped until 5 s later
misses = []


def show(measure, figure, target="", met=True):
    print(f"{measure:<66}{figure:<30}{target}{'' if met else '  MISSED'}", flush=True)
    if not met:
        misses.append(measure)


def column(rounds, name):
    return [each[name] for each in rounds]


def median(rounds, name):
    return statistics.median(column(rounds, name))


def check_of_a_pair(lab, fleet):
    fleet.grow_to(2)
    times = []
    for _ in range(5):
        command = [*REDISMON, "check", *(server.address for server in fleet.servers(2))]
        child = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(child.pid, 0)
        assert status == 0
        times.append(usage.ru_utime + usage.ru_stime)
    show("check of a pair, CPU s", spread(times), "< 0.6", statistics.median(times) < 0.6)


def time_taken_from_a_server(lab, fleet):
    for clients, target in ((10, 400), (10_000, 1000)):
        with Lab() as own, ExitStack() as sockets:
            master = own.server(maxclients=clients + 100)
            own.replica(master)
            for _ in range(clients):
                sockets.enter_context(socket.create_connection((LOOPBACK, master.port)))
            with Measured(own, [{"targets": [master.address]}], 2, interval="100ms"):
                costs = [_microseconds_a_poll(master) for _ in range(5)]
        met = statistics.median(costs) < target
        show(
            f"Server time a poll with {clients:,} clients, µs", spread(costs, 0), f"< {target}", met
        )


def time_taken_by_profiles(lab, fleet):
    """Each CONFIG SET of a burst makes redismon read the whole profile again."""
    with Lab() as own:
        master = own.server(user=[f"app{n} on >secret ~{n}:* +@read +@write" for n in range(20)])
        own.replica(master)
        own.load(master)
        with Measured(own, [{"targets": [master.address]}], 2, interval="100ms"):
            costs = [_microseconds_a_profile(master) for _ in range(3)]
    show("Server time a profile, µs", spread(costs, 0))
    for case, every in (("usually", PROFILE_EVERY), ("at most", PROFILE_EVERY_AT_MOST)):
        percent = statistics.median(costs) / 1e4 / every
        show(f"Share of a server's time, {case}, %", f"{percent:.5f}", "< 0.01", percent < 0.01)


def _microseconds_a_profile(master):
    def spent():
        stats = master.info("commandstats").items()
        names = ("cmdstat_config", "cmdstat_acl", "cmdstat_command")
        return sum(row["usec"] for name, row in stats if name.startswith(names))

    before = spent()
    master.configure(hz=10)
    wait_until(lambda: spent() > before + 100, "a profile")
    return spent() - before


def _microseconds_a_poll(master):
    master.call("CONFIG", "RESETSTAT")
    time.sleep(2)
    stats = master.info("commandstats")
    ours = [v["usec"] for k, v in stats.items() if k.startswith(("cmdstat_info", "cmdstat_client"))]
    return sum(ours) / (stats["cmdstat_info"]["calls"] / 2)


def beside_the_exporter(lab, fleet):
    fleet.grow_to(192)
    exporter = Exporter(lab, fleet.servers(192))
    shapes = {"96 deployments": True, "one deployment": False}
    for name, apart in shapes.items():
        with Measured(lab, fleet.deployments(192, each_pair_apart=apart), 192) as daemon:
            _compare(f"192 nodes in {name}", daemon, exporter, target=0.10)
    with Measured(lab, fleet.deployments(192, each_pair_apart=True), 192) as daemon:
        with fleet.writing(192):
            _compare("96 deployments that take writes", daemon, exporter, target=0.10)
        with daemon.watched():
            _compare("96 deployments, every round evaluated", daemon, exporter)
    exporter.child.kill()


def _sentinel_group(lab):
    master = lab.server()
    return [master, lab.replica(master), lab.replica(master), *lab.sentinels(master)]


def groups_beside_the_exporter(lab, fleet):
    shapes = {"clusters": lambda own: LabCluster(own).members, "Sentinel groups": _sentinel_group}
    for name, start in shapes.items():
        with Lab() as own:
            groups = [start(own) for _ in range(GROUPS)]
            servers = [server for group in groups for server in group]
            deployments = [
                {"name": f"group-{n}", "targets": [group[-1].address]}
                for n, group in enumerate(groups)
            ]
            exporter = Exporter(own, servers)
            with Measured(own, deployments, len(servers)) as daemon:
                _compare(f"{GROUPS} {name} of six nodes", daemon, exporter)
                assert daemon.alerts() == []


def _compare(name, daemon, exporter, target=None):
    """The exporter scrapes every server once in each of the daemon's spans."""
    time.sleep(SETTLES_IN)
    theirs, ours = [], []
    for each in daemon.rounds(4, meanwhile=lambda: theirs.append(exporter.ms_a_scrape())):
        ours.append(each["ms_a_poll"])
    ratio = sum(ours) / sum(theirs)
    show(f"{name}: CPU ms a poll", f"{statistics.mean(ours):.3f}")
    show(f"{name}: exporter, ms", f"{statistics.mean(theirs):.2f}")
    goal = f"<= {target:.2f}" if target else ""
    show(f"{name}: ratio", f"{ratio:.3f}", goal, target is None or ratio <= target)


def a_thousand_tls_connections(lab, fleet):
    with Lab() as own:
        pki = Pki(own)
        secure = Fleet(own, pki)
        secure.grow_to(FLEET)
        [deployment] = secure.deployments(FLEET)
        with Measured(own, [deployment | {"tls": pki.client}], FLEET) as daemon:
            daemon.evaluate_every_round()
            rounds = list(daemon.rounds(HISTORY_FILLS_IN + 1))
            peak = memory_mb(daemon.pid, "VmHWM")
    cores = [100 * core for core in column(rounds, "core")]
    show("1,000 TLS connections, every round evaluated: share of a core, %", spread(cores, 0))
    show("1,000 TLS connections: peak memory, MB", f"{peak:.0f}", "< 200", peak < 200)


def a_storm(lab, fleet):
    fleet.grow_to(FLEET)
    storm = measure_storm(lab, fleet, FLEET)
    core, made, waits = 100 * storm.core, 100 * storm.polls_made, storm.page_waits
    pages, slowest = FLEET // 2, max(storm.scrapes)
    show("Storm: share of a core over a minute, %", f"{core:.0f}", "< 70", core < 70)
    show("Storm: the same in its worst 15 s, %", f"{100 * storm.worst_core:.0f}")
    show("Storm: polls of the live nodes made, %", f"{made:.1f}", ">= 99", made >= 99)
    show(
        "Storm: p99 lateness, ms", f"<= {storm.lateness * 1000:.0f}", "<= 1000", storm.lateness <= 1
    )
    show("Storm: /metrics answers in, s", spread(storm.scrapes), "< 1", slowest < 1)
    show("Storm: deployments paged", f"{len(waits)}", f"{pages}", len(waits) == pages)
    show("Storm: from the fault to the last page, s", f"{storm.last_page:.1f}")
    show("Storm: from firing to the webhook, s", spread(waits), "< 15", max(waits) < 15)
    show("Storm: recordings", f"{storm.recordings:.0f}", f"{pages}", storm.recordings == pages)
    show("Storm: recorder failures", f"{storm.failures:.0f}", "0", not storm.failures)


def show_fleet(name, rounds, daemon):
    made = sum(column(rounds, "made")) / sum(column(rounds, "due"))
    cores = [100 * core for core in column(rounds, "core")]
    late, peak = max(column(rounds, "p99")), memory_mb(daemon.pid, "VmHWM")
    show(f"{name}: polls made, %", f"{100 * made:.1f}", ">= 99", made >= 0.99)
    show(f"{name}: share of a core, %", spread(cores, 0), "< 70", statistics.median(cores) < 70)
    show(f"{name}: p99 lateness, worst round, ms", f"<= {late * 1000:.0f}", "< 250", late <= 0.25)
    show(f"{name}: peak memory, MB", f"{peak:.0f}", "< 250", peak < 250)


def a_thousand_nodes(lab, fleet):
    fleet.grow_to(100)
    with Measured(lab, fleet.deployments(100), 100) as daemon:
        small = list(daemon.rounds(3))
    fleet.grow_to(FLEET)
    with Measured(lab, fleet.deployments(500), 500) as daemon:
        half = list(daemon.rounds(3))
    with Measured(lab, fleet.deployments(FLEET), FLEET) as daemon:
        large = list(daemon.rounds(3))
        show_fleet("1,000 nodes", large, daemon)
        with daemon.watched():
            read = list(daemon.rounds(4))
        show_fleet("1,000 nodes and a steady reader", read, daemon)
        assert daemon.alerts() == []
        daemon.evaluate_every_round()
        busy = list(daemon.rounds(HISTORY_FILLS_IN + 4))
        show_fleet("1,000 nodes, every round evaluated", busy, daemon)
    growth = median(large, "ms_a_poll") / median(small, "ms_a_poll")
    show("100 nodes: CPU ms a poll", spread(column(small, "ms_a_poll")))
    show("1,000 nodes: CPU ms a poll", spread(column(large, "ms_a_poll")))
    show("From 100 to 1,000 nodes: CPU a node, times", f"{growth:.2f}", "<= 1.3", growth <= 1.3)
    sizes = [rounds[2]["mb"] for rounds in (small, half, large)]
    slopes = (sizes[1] - sizes[0]) / 400, (sizes[2] - sizes[1]) / 500
    figure = " / ".join(f"{size:.0f}" for size in sizes)
    show(
        "Memory at 100 / 500 / 1,000 nodes after 45 s, MB",
        figure,
        "linear",
        slopes[1] < 1.3 * slopes[0],
    )
    full, last = busy[HISTORY_FILLS_IN - 1]["mb"], busy[-1]["mb"]
    show(
        "Memory with history full, and a minute on, MB",
        f"{full:.0f}, {last:.0f}",
        "flat",
        last < 1.03 * full,
    )


def five_hundred_deployments(lab, fleet):
    fleet.grow_to(FLEET)
    with Measured(lab, fleet.deployments(FLEET, each_pair_apart=True), FLEET) as daemon:
        show_fleet("500 deployments", list(daemon.rounds(3)), daemon)


def a_tenth_frozen(lab, fleet):
    fleet.grow_to(FLEET)
    frozen = fleet.servers(FLEET)[::20] + fleet.servers(FLEET)[11::20]
    with Measured(lab, fleet.deployments(FLEET), FLEET) as daemon, ExitStack() as stack:
        for server in frozen:
            server.freeze()
            stack.callback(server.thaw)
        rounds = list(daemon.rounds(3, leave_out={server.address for server in frozen}))
        show_fleet("100 frozen, the other 900", rounds, daemon)


def incidents_in_the_fleet(lab, fleet):
    from tests.bench.incidents import time_incidents

    fleet.grow_to(FLEET)
    [deployment] = fleet.deployments(FLEET)
    with Lab() as own:  # or the faults would go on loading the machine in the later parts
        times = time_incidents(own, deployment["targets"], FLEET)
    for name, seconds, deadline in times:
        figure = "never" if seconds is None else f"{seconds:.1f}"
        met = seconds is not None and seconds <= deadline
        show(f"Among 1,000 nodes: {name} fires after, s", figure, f"<= {deadline}", met)


def a_long_history(lab, fleet):
    from tests.bench.history import time_history

    megabytes, timings = time_history(lab)
    show("History of 10,000 incidents: the file, MB", f"{megabytes:.0f}")
    for name, times in timings.items():
        show(f"History of 10,000 incidents: {name}, ms", spread(times), "< 200", max(times) < 200)


def a_long_review(lab, fleet):
    from tests.bench.review import time_review

    megabytes, timings, quiet, asked = time_review(lab, fleet)
    show("Review of 500 deployments, 90 days: the file, MB", f"{megabytes:.0f}")
    for name, times in timings.items():
        show(f"Review of 500 deployments, 90 days: {name}, s", spread(times), "< 2", max(times) < 2)
    for name, rounds in (("without", quiet), ("with", asked)):
        made = sum(column(rounds, "made")) / sum(column(rounds, "due"))
        show(f"Polls {name} reviews: share made", f"{made:.3f}", "> 0.98", made > 0.98)
        show(f"Polls {name} reviews: 99% are less late than, s", spread(column(rounds, "p99")))


PARTS = {
    "check": check_of_a_pair,
    "server": time_taken_from_a_server,
    "profiles": time_taken_by_profiles,
    "groups": groups_beside_the_exporter,
    "exporter": beside_the_exporter,
    "fleet": a_thousand_nodes,
    "deployments": five_hundred_deployments,
    "frozen": a_tenth_frozen,
    "incidents": incidents_in_the_fleet,
    "history": a_long_history,
    "review": a_long_review,
    "storm": a_storm,
    "tls": a_thousand_tls_connections,
}


def main(names):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # An installed package has its bytecode cached.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "redismon"], check=True)
    print(f"Python {sys.version.split()[0]} from {sys.base_prefix}")
    show("Measure", "Median (least to most)", "Target")
    with Lab() as lab:
        fleet = Fleet(lab)
        for name in names:
            PARTS[name](lab, fleet)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(PARTS)))

"""`make bench`: redismon's cost beside the Redis exporter's. Takes the names of parts."""

import json
import os
import resource
import socket
import statistics
import subprocess
import sys
import time
import traceback
from contextlib import ExitStack

from redismon.demo.lab.lab import Lab
from redismon.demo.lab.process import LOOPBACK, wait_until
from redismon.engine.schedule import PROFILE_EVERY
from redismon.tracking.contact import PROFILE_EVERY_AT_MOST
from tests.bench.explain import pasted_texts
from tests.bench.exporter import Exporter
from tests.bench.fleet import (
    Fleet,
    Measured,
    cpu_seconds,
    memory_mb,
    run_command,
    spread,
    time_request,
)
from tests.bench.history import time_history
from tests.bench.incidents import time_incidents
from tests.bench.large_cluster import time_cluster
from tests.bench.per_minute import compare
from tests.bench.replay import time_replay
from tests.bench.review import time_review
from tests.bench.storm import measure_storm
from tests.live.pki import Pki

FLEET = 1000
HISTORY_FILLS_IN = 9  # spans of 15 s, if a round is evaluated every second
MOST_GROWTH = 1.3  # of the cost of one unit of input, from a small input to a large one
misses = []


def show(measure, figure, target="", met=True):
    line = f"{measure:<79} {figure:<29} {target}".rstrip()
    print(line if met else f"{line}  MISSED", flush=True)
    if not met:
        misses.append(line)


def show_growth(measure, growth):
    show(f"{measure}, times", f"{growth:.2f}", f"<= {MOST_GROWTH}", growth <= MOST_GROWTH)


def show_requests(name, timings, most=None):
    waits, cpu = zip(*timings, strict=True)
    goal = f"< {most}" if most else ""
    show(f"{name}: answers in, ms", spread(waits, 0), goal, not most or max(waits) < most)
    show(f"{name}: the daemon's CPU meanwhile, ms", spread(cpu, 0))


def column(rounds, name):
    return [each[name] for each in rounds]


def median(rounds, name):
    return statistics.median(column(rounds, name))


def start_of_each_command(lab, fleet):
    """With next to no input, so that this is the time of the imports."""
    (config := lab.directory() / "redismon.yml").write_text("deployments: [{targets: [localhost]}]")
    (text := config.with_name("info.txt")).write_text("role:master\nconnected_slaves:0\n")
    for name, *rest in (["--help"], ["rules"], ["validate", "-c", config], ["explain", text]):
        show(f"redismon {name}, CPU s", spread([run_command(name, *rest) for _ in range(3)]))


def check_of_a_pair(lab, fleet):
    fleet.grow_to(2)
    targets = [server.address for server in fleet.servers(2)]
    times = [run_command("check", *targets) for _ in range(3)]
    show("check of a pair, CPU s", spread(times), "< 0.6", statistics.median(times) < 0.6)
    times = [run_command("failover-check", *targets, "--node", targets[1]) for _ in range(3)]
    show("failover-check --node of a pair, CPU s", spread(times))


def check_of_the_fleet(lab, fleet):
    fleet.grow_to(FLEET)
    config, replica = lab.directory() / "redismon.yml", fleet.pairs[0][1].address
    commands = {
        "check": (["check"], (0,)),
        "failover-check --node": (["failover-check", "--node", replica], (0,)),
        "failover-check --host": (["failover-check", "--host", LOOPBACK], (2,)),
    }
    for shape, apart in {"one deployment": False, "500 deployments": True}.items():
        config.write_text(json.dumps({"deployments": fleet.deployments(FLEET, apart)}))
        for name, (words, codes) in commands.items():
            seconds = run_command(*words, "--config", config, codes=codes)
            show(f"{name} of 1,000 nodes in {shape}, CPU s", f"{seconds:.1f}")


def a_large_cluster(lab, fleet):
    small, large = time_cluster(100), time_cluster(FLEET)
    for name in large:
        figure = f"{small[name]:.3f} / {large[name]:.3f}"
        show(f"Simulated cluster of 100 / 1,000: {name}, CPU s", figure)
        show_growth(f"Simulated cluster: {name}, CPU a node", large[name] / small[name] / 10)


def explain_of_long_texts(lab, fleet):
    path = lab.directory() / "pasted.txt"
    for name, text_of in pasted_texts().items():
        times = []
        for megabytes in (1, 10):
            path.write_text(text_of(megabytes * 10**6))
            times.append(run_command("explain", path, codes=(0, 1, 2)))
        show(f"explain of 1 / 10 MB of {name}, CPU s", f"{times[0]:.1f} / {times[1]:.1f}")
        show_growth(f"explain of {name}: CPU a MB", times[1] / times[0] / 10)


def replay_of_long_recordings(lab, fleet):
    lengths, costs = (1, 4), []
    for hours, (polls, size, seconds, peak) in zip(lengths, time_replay(lab, lengths), strict=True):
        name = f"replay of {hours} h, {polls:,} polls, {size:.1f} MB"
        show(f"{name}: CPU s, peak MB", f"{seconds:.1f}, {peak:.0f}")
        costs.append(seconds / polls)
    show_growth("replay: CPU a poll", costs[1] / costs[0])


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
    for case, ours, theirs in compare():
        _show_ratio(f"{case}: CPU a node and minute", ours, theirs, 0.5)


def an_evaluated_poll(lab, fleet):
    """The exporter scrapes every server once in each of the daemon's spans."""
    nodes, theirs = 96, []
    fleet.grow_to(nodes)
    exporter = Exporter(lab, fleet.servers(nodes))
    deployments = fleet.deployments(nodes, each_pair_apart=True)
    with Measured(lab, deployments, nodes, is_admin=True) as daemon:
        daemon.evaluate_every_round()
        rounds = list(daemon.rounds(3, meanwhile=lambda: theirs.append(exporter.ms_a_scrape())))
    exporter.child.kill()
    ours = median(rounds, "ms_a_poll")
    _show_ratio("48 pairs: an evaluated poll, and a scrape", ours, statistics.median(theirs), 0.15)


def _show_ratio(name, ours, theirs, most):
    figure = f"{ours:.2f} / {theirs:.2f} = {ours / theirs:.2f}"
    show(f"{name}, ms", figure, f"<= {most}", ours / theirs <= most)


def a_thousand_tls_connections(lab, fleet):
    """The worst case for memory. Polls every second fill the series of past values sooner."""
    with Lab() as own:
        pki = Pki(own)
        secure = Fleet(own, pki)
        secure.grow_to(FLEET)
        deployments = [each | {"tls": pki.client} for each in secure.deployments(FLEET)]
        with Measured(own, deployments, FLEET, interval="1s", is_admin=True) as daemon:
            daemon.evaluate_every_round()
            rounds = list(daemon.rounds(HISTORY_FILLS_IN + 3))
            peak = memory_mb(daemon.pid, "VmHWM")
    name, cores = "1,000 TLS connections", [100 * core for core in column(rounds, "core")]
    show(f"{name}, evaluated every second: share of a core, %", spread(cores, 0))
    show(f"{name}: peak memory, MB", f"{peak:.0f}", "< 200", peak < 200)
    full, last = rounds[HISTORY_FILLS_IN - 1]["mb"], rounds[-1]["mb"]
    figure = f"{full:.0f}, {last:.0f}"
    show(f"{name}: memory with full series, and 45 s on, MB", figure, "flat", last < 1.03 * full)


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
    fleet.grow_to(FLEET)
    with ExitStack() as running:
        daemons = [
            running.enter_context(Measured(lab, fleet.deployments(nodes), nodes, is_admin=True))
            for nodes in (100, 500, FLEET)
        ]
        small, half, large = zip(*zip(*(d.rounds(3) for d in daemons), strict=True), strict=True)
        *others, daemon = daemons
        for each in others:
            each.child.terminate()
        show_fleet("1,000 nodes", large, daemon)
        with daemon.with_the_page_open():
            show_fleet("1,000 nodes, status page open", list(daemon.rounds(1)), daemon)
        assert daemon.alerts() == []
        _with_a_tenth_frozen(fleet, daemon)
        daemon.evaluate_every_round()
        show_fleet("1,000 nodes, every round evaluated", list(daemon.rounds(2)), daemon)
    show("100 nodes: CPU ms a poll", spread(column(small, "ms_a_poll")))
    show("1,000 nodes: CPU ms a poll", spread(column(large, "ms_a_poll")))
    growth = median(large, "ms_a_poll") / median(small, "ms_a_poll")
    show_growth("From 100 to 1,000 nodes: CPU a node", growth)
    sizes = [rounds[-1]["mb"] for rounds in (small, half, large)]
    is_linear = (sizes[2] - sizes[1]) / 500 < MOST_GROWTH * (sizes[1] - sizes[0]) / 400
    figure = " / ".join(f"{size:.0f}" for size in sizes)
    show("Memory at 100 / 500 / 1,000 nodes after 45 s, MB", figure, "linear", is_linear)


def _with_a_tenth_frozen(fleet, daemon):
    frozen = fleet.servers(FLEET)[::20] + fleet.servers(FLEET)[11::20]
    with ExitStack() as stack:
        for server in frozen:
            server.freeze()
            stack.callback(server.thaw)
        rounds = list(daemon.rounds(2, leave_out={server.address for server in frozen}))
    show_fleet("100 frozen, the other 900", rounds, daemon)


def five_hundred_deployments(lab, fleet):
    fleet.grow_to(FLEET)
    name, began = "500 deployments", time.monotonic()
    with Measured(lab, fleet.deployments(FLEET, each_pair_apart=True), FLEET) as daemon:
        figure = f"{time.monotonic() - began:.0f}, {cpu_seconds(daemon.pid):.1f}"
        show(f"{name}: until /metrics has every node, s and CPU s", figure)
        time.sleep(max(began + 25 - time.monotonic(), 0))
        show(f"{name}: the first 25 s, CPU s", f"{cpu_seconds(daemon.pid):.1f}")
        show_fleet(name, list(daemon.rounds(2)), daemon)
        for route, path in _routes(fleet.pairs[0][1].address).items():
            statuses, timings = (503,) if "host=" in path else (200,), []
            for _ in range(3 if "gate" in route else 5):
                timings.append(time_request(daemon.listen, daemon.pid, path, statuses))
                time.sleep(0.3)
            show_requests(f"{name}: {route}", timings)
        url = f"http://{daemon.listen}"
        show(f"{name}: check --url, CPU s", f"{run_command('check', '--url', url):.2f}")


def _routes(replica):
    plain = ["/", "/?q=pair-7", "/runbook", "/metrics", "/healthz", "/readyz"]
    api = ["report", "check", "targets", "maintenance", "openapi.json"]
    return {path: path for path in plain + [f"/api/v1/{name}" for name in api]} | {
        "the gate for a node": f"/api/v1/can-stop?node={replica}",
        "the gate for a host with every node": f"/api/v1/can-stop?host={LOOPBACK}",
    }


def incidents_in_the_fleet(lab, fleet):
    fleet.grow_to(FLEET)
    [deployment] = fleet.deployments(FLEET)
    with Lab() as own:  # or the faults would go on loading the machine in the later parts
        times = time_incidents(own, deployment["targets"], FLEET)
    for name, seconds, deadline in times:
        figure = "never" if seconds is None else f"{seconds:.1f}"
        met = seconds is not None and seconds <= deadline
        show(f"Among 1,000 nodes: {name} fires after, s", figure, f"<= {deadline}", met)


def a_long_history(lab, fleet):
    megabytes, timings, commands = time_history(lab)
    show("History of 10,000 incidents: the file, MB", f"{megabytes:.0f}")
    for name, times in timings.items():
        show_requests(f"History: {name}", times, most=200)
    for name, seconds in commands.items():
        show(f"{name}, CPU s", f"{seconds:.2f}")


def a_long_review(lab, fleet):
    megabytes, timings, quiet, asked = time_review(lab, fleet)
    show("Review of 500 deployments, 90 days: the file, MB", f"{megabytes:.0f}")
    for name, times in timings.items():
        show(f"Review of 500 deployments, 90 days: {name}, s", spread(times), "< 2", max(times) < 2)
    for name, rounds in (("without", quiet), ("with", asked)):
        made = sum(column(rounds, "made")) / sum(column(rounds, "due"))
        show(f"Polls {name} reviews: share made", f"{made:.3f}", "> 0.98", made > 0.98)
        show(f"Polls {name} reviews: 99% are less late than, s", spread(column(rounds, "p99")))


# Those that are measured beside the exporter come before a thousand servers share the machine.
PARTS = {
    "commands": start_of_each_command,
    "explain": explain_of_long_texts,
    "replay": replay_of_long_recordings,
    "cluster": a_large_cluster,
    "pair": check_of_a_pair,
    "server": time_taken_from_a_server,
    "profiles": time_taken_by_profiles,
    "history": a_long_history,
    "exporter": beside_the_exporter,
    "evaluated": an_evaluated_poll,
    "review": a_long_review,
    "check": check_of_the_fleet,
    "fleet": a_thousand_nodes,
    "deployments": five_hundred_deployments,
    "incidents": incidents_in_the_fleet,
    "storm": a_storm,
    "tls": a_thousand_tls_connections,
}


def main(names):
    """Fails only if a part could not run: whether a goal is met depends on the machine."""
    if unknown := [name for name in names if name not in PARTS]:
        return f"There is no part {unknown[0]}. The parts are: {' '.join(PARTS)}"
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # An installed package has its bytecode cached.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    subprocess.run([sys.executable, "-m", "compileall", "-q", "redismon"], check=True)
    print(f"Python {sys.version.split()[0]} from {sys.base_prefix}")
    show("Measure", "Median (least to most)", "Target")
    failed = []
    with Lab() as lab:
        fleet = Fleet(lab)
        for name in names:
            began = time.monotonic()
            try:
                PARTS[name](lab, fleet)
            except Exception:
                traceback.print_exc()
                failed.append(name)
            print(f"({name} took {time.monotonic() - began:.0f} s)\n", flush=True)
    print(f"Goals missed: {len(misses) or 'none'}", *misses, sep="\n")
    return f"Parts that did not run to their end: {' '.join(failed)}" if failed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(PARTS)))

"""Times each incident, alone or in a large fleet, from the log of a daemon with defaults."""

import time

from tests.bench.fleet import Measured
from tests.live.scenarios import SCENARIOS, full_syncs, stage

HEALTHY_SECONDS = 45  # long enough for quiet rounds to be skipped
GIVE_UP_AFTER = 120


def time_incidents(lab, targets, nodes, names=SCENARIOS):
    incidents = {name: stage(name, lab) for name in names}
    servers = [server.address for each in incidents.values() for server in each.servers]
    everything = [{"targets": targets + servers}]
    began, fired = {}, {}
    with Measured(lab, everything, nodes + len(servers)) as daemon:
        time.sleep(HEALTHY_SECONDS)
        assert daemon.alerts() == []
        loops = {n: each for n, each in incidents.items() if each.rule == "full_resync_loop"}
        third_sync = {name: full_syncs(each.master) + 3 for name, each in loops.items()}
        for name, incident in incidents.items():
            incident.start()
            if name not in loops:
                began[name] = time.monotonic()
        end = time.monotonic() + GIVE_UP_AFTER
        while len(fired) < len(incidents) and time.monotonic() < end:
            time.sleep(0.2)
            for name, each in loops.items():
                if name not in began and full_syncs(each.master) >= third_sync[name]:
                    began[name] = time.monotonic()
            alerts = daemon.alerts()
            for name, incident in incidents.items():
                if name in began and name not in fired and _has_fired(incident, alerts):
                    fired[name] = time.monotonic() - began[name]
    return [(name, fired.get(name), SCENARIOS[name][1]) for name in names]


def _has_fired(incident, alerts):
    own = [line for line in alerts if f"rule={incident.rule} " in line]
    return all(any(f"node={node}" in line for line in own) for node, _ in incident.culprits)

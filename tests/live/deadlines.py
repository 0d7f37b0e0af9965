"""`make deadlines`: how soon each incident fires with default settings. Takes scenario names."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

from redismon.demo.lab.lab import Lab
from tests.live.harness import Daemon, matching
from tests.live.scenarios import SCENARIOS, full_syncs, stage, wait_full_syncs

HEALTHY_SECONDS = 12


def measure(name):
    with Lab() as lab:
        incident = stage(name, lab)
        daemon = lab.enter_context(Daemon(lab, *incident.servers, defaults=True))
        daemon.wait_ready()
        # A window full of healthy samples is the slowest start that a rule can have.
        daemon.assert_silent(HEALTHY_SECONDS)
        syncs_before = full_syncs(incident.servers[0])
        incident.start()
        if incident.rule == "full_resync_loop":
            wait_full_syncs(incident.servers[0], syncs_before + 3)
        began = time.monotonic()
        for node, replica in incident.culprits:
            daemon.wait_firing(incident.rule, node=node, replica=replica)
        fired = max(
            matching(daemon.fired, incident.rule, node=node)[0]["seen_at"]
            for node, _ in incident.culprits
        )
        return incident.rule, fired - began


def main(names):
    print(f"{'Incident':<20}{'Rule':<24}{'Fired after':>12}{'Deadline':>10}", flush=True)
    missed = 0
    with ThreadPoolExecutor(len(names)) as pool:
        for name, future in [(name, pool.submit(measure, name)) for name in names]:
            deadline = SCENARIOS[name][1]
            try:
                rule, seconds = future.result()
            except (AssertionError, TimeoutError) as error:
                missed += 1
                print(f"{name:<20}FAILED: {error}", flush=True)
                continue
            missed += seconds > deadline
            verdict = "  MISSED" if seconds > deadline else ""
            print(f"{name:<20}{rule:<24}{seconds:>10.1f} s{deadline:>8} s{verdict}", flush=True)
    print("A loop's time counts from the start of its third full sync.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(SCENARIOS)))

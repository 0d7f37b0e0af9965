"""`make deadlines`: how soon each incident fires with default settings. Takes scenario names."""

import sys
from concurrent.futures import ThreadPoolExecutor

from redismon.demo.lab.lab import Lab
from tests.bench.incidents import time_incidents
from tests.live.scenarios import SCENARIOS


def measure(name):
    """From the log: a reader of the report would keep the daemon from skipping rounds."""
    with Lab() as lab:
        [(_, seconds, _)] = time_incidents(lab, [], 0, names=[name])
    if seconds is None:
        raise TimeoutError("it never fired")
    return seconds


def main(names):
    print(f"{'Incident':<20}{'Fired after':>12}{'Deadline':>10}", flush=True)
    missed = 0
    with ThreadPoolExecutor(len(names)) as pool:
        for name, future in [(name, pool.submit(measure, name)) for name in names]:
            deadline = SCENARIOS[name][1]
            try:
                seconds = future.result()
            except (AssertionError, TimeoutError) as error:
                missed += 1
                print(f"{name:<20}FAILED: {error}", flush=True)
                continue
            missed += seconds > deadline
            verdict = "  MISSED" if seconds > deadline else ""
            print(f"{name:<20}{seconds:>10.1f} s{deadline:>8} s{verdict}", flush=True)
    print("A loop's time counts from the start of its third full sync.")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or list(SCENARIOS)))

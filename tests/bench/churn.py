"""`make churn`: an inventory of 1,000 targets, a tenth of which change every 10 s."""

import json
import sys
import time

from redismon.demo.lab.lab import Lab
from tests.bench.fleet import Measured, cpu_seconds, memory_mb
from tests.live.pager import Pager

TARGETS, CHANGING, EVERY = 1000, 100, 10
SERVERS_A_BATCH = 2
WARMS_UP_IN = 0.55  # of the run: the first save of a full state, after 5 minutes, takes memory


def main(minutes):
    with Lab() as lab:
        path, pager = lab.directory() / "fleet.json", Pager(lab)
        batches = []

        def add_batch(number):
            """Each target is a deployment. Fifty of them share a server."""
            servers = [lab.server(hz=1) for _ in range(SERVERS_A_BATCH)]
            groups = [
                {
                    "targets": [servers[n % SERVERS_A_BATCH].address],
                    "labels": {"deployment": f"cache-{number}-{n}"},
                }
                for n in range(CHANGING)
            ]
            batches.append((servers, groups))

        def publish():
            draft = path.with_suffix(".new")
            draft.write_text(json.dumps([group for _, groups in batches for group in groups]))
            draft.replace(path)

        for number in range(TARGETS // CHANGING):
            add_batch(-number - 1)
        publish()
        settings = {"inventory": [{"files": [str(path)]}], "state_directory": "state"}
        with Measured(lab, [], TARGETS, **settings, **pager.settings) as daemon:
            sizes, began, cpu = [], time.monotonic(), cpu_seconds(daemon.pid)
            for number in range(int(minutes * 60 / EVERY)):
                leaving, _ = batches.pop(0)
                add_batch(number)
                publish()
                for server in leaving:
                    server.kill()
                time.sleep(max(began + (number + 1) * EVERY - time.monotonic(), 0))
                sizes.append(memory_mb(daemon.pid))
            core = (cpu_seconds(daemon.pid) - cpu) / (time.monotonic() - began)
            up, errors = (
                daemon.scrape()[0]["redismon_node_up"],
                daemon.log.read_text().count("ERROR"),
            )
        pages = len(pager.pages)
    warm = sizes[int(len(sizes) * WARMS_UP_IN)]
    print(f"{len(sizes)} changes: {pages} pages, {errors} errors, {up:.0f} nodes up at the end")
    print(f"Memory, MB: {sizes[0]:.1f} at first, {warm:.1f} once warm, {sizes[-1]:.1f} at the end")
    print("Each minute:", *(f"{size:.0f}" for size in sizes[:: 60 // EVERY]))
    print(f"CPU: {core:.0%} of a core")
    return 1 if pages or errors or up != TARGETS or sizes[-1] > 1.03 * warm else 0


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if len(sys.argv) > 1 else 11))

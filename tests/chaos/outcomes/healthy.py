"""`make healthy`: one daemon watches healthy workloads, and must not page. See docs/chaos.md."""

import argparse
import os
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from redismon.demo.lab.lab import Lab
from redismon.demo.lab.server import find_server
from tests.chaos.gate.episode import with_names
from tests.chaos.monitor import Monitor
from tests.chaos.network import Loop
from tests.chaos.outcomes import experience, routines, workloads
from tests.chaos.outcomes.plan import Service
from tests.chaos.outcomes.score import Page
from tests.chaos.outcomes.stage import OutcomeStage

ROOT = Path(__file__).parents[3]
FIRST_ROUTINE_AFTER = 20


@dataclass(frozen=True)
class Use:
    """What one deployment is for."""

    name: str
    steady: tuple = ()  # workloads that run all the time
    now_and_then: tuple = ()  # (routines that take turns, the pause between two)
    plan: dict = field(default_factory=dict)


USES = (
    Use(
        "expiring-cache",
        steady=(workloads.expiring_keys,),
        now_and_then=(([routines.mass_expiry], 45),),
    ),
    Use(
        "evicting-cache",
        steady=(workloads.full_cache,),
        plan={
            "maxmemory": "16mb",
            "policy": "allkeys-lru",
            "persistence": "none",
            "stored_keys": 1,
        },
    ),
    Use("queue", steady=(workloads.long_queue,), plan={"stored_keys": 1, "persistence": "none"}),
    Use(
        "store",
        steady=(workloads.idle_workers,),
        now_and_then=(
            ([routines.wrong_password], 10),
            ([routines.short_pause], 90),
            ([routines.small_flush], 60),
            ([routines.bulk_load], 100),
        ),
        plan={"stored_keys": 20_000},
    ),
    Use("rollback", now_and_then=(([routines.idle_standby], 120),), plan={"replicas": 2}),
    Use("pair", now_and_then=(([routines.planned_failover], 150),)),
    Use(
        "sentinel",
        now_and_then=(([routines.planned_failover], 150),),
        plan={"topology": "sentinel"},
    ),
    Use(
        "cluster",
        steady=(routines.fill_slot,),
        now_and_then=(([routines.planned_failover, routines.reshard], 20),),
        plan={"topology": "cluster", "stored_keys": 1000},
    ),
)


class Deployment:
    def __init__(self, lab, loop, use, program, checkout):
        usual = {"topology": "star", "persistence": "aof", "pause": 1, "clients_follow": False}
        plan = Service(0, program=program, **usual | use.plan).for_checkout(checkout)
        self._use, self._done = use, []
        self.stage = OutcomeStage(lab, loop, plan)
        self.watch, self.pages = None, []
        for start in use.steady:
            start(self.stage)

    def __str__(self):
        return f"{self._use.name} ({self.stage.plan.shape})"

    def put_under(self, monitor):
        self.watch = self.stage.watched_by(monitor, self._use.name)

    def begin(self):
        self._done = [
            routines.in_turn(self.stage, some, pause, FIRST_ROUTINE_AFTER)
            for some, pause in self._use.now_and_then
        ]

    def new_pages(self, monitor):
        new = [Page.of(*each) for each in monitor.new_alerts(self.watch)[len(self.pages) :]]
        self.pages += new
        return new

    def describe(self, page):
        at, what = max(entry for entry in self.stage.diary if entry[0] < page.at)
        text = with_names(str(page), self.stage)
        return f"PAGE from {self}, {page.at - at:.0f} s after '{what}': {text}"

    def flaws(self):
        """Why its workload was not the healthy one that was meant."""
        stage = self.stage
        harms = (experience.lasting_harm(each.name, each.troubles) for each in stage.clients)
        lost = max((gone for _, gone in stage.reader.gone), default=0)
        return [
            *stage.errors,
            *stage.failed_batches[:1],
            *(harm.text for harm in harms if harm),
            *[f"{lost} stored keys were gone"] * bool(lost and stage.plan.maxmemory == "0"),
            *["the daemon has lost sight of it"] * (self.watch.nodes_up < len(stage.named)),
        ]

    def row(self):
        counts = Counter(name for done in self._done for name in done)
        if self.stage.serving.server.running:
            stats = self.stage.serving.info("all")
            counts["keys expired"] = stats["expired_keys"]
            counts["keys evicted"] = stats["evicted_keys"]
            counts["keys deleted"] = stats.get("cmdstat_del", {}).get("calls", 0)
        done = ", ".join(f"{name} {count:,}" for name, count in counts.items() if count)
        return f"| {self} | {done} | {len(self.pages)} |"


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos.outcomes.healthy")
    add = parser.add_argument
    add("programs", nargs="*", type=os.path.abspath, help="servers to use, else the one on PATH")
    add("--minutes", type=float, default=30)
    add("--seed", type=int, default=1, help="decides which workload gets which server")
    add("--redismon", type=Path, default=ROOT, metavar="DIR", help="a checkout to take it from")
    return parser.parse_args()


def _watch(deployments, monitor, minutes):
    began = time.monotonic()
    while (passed := time.monotonic() - began) < minutes * 60:
        time.sleep(1)
        monitor.check_alive()
        for deployment in deployments:
            for page in deployment.new_pages(monitor):
                print(f"{passed / 60:4.1f} min  {deployment.describe(page)}", flush=True)


def main():
    arguments = parse_arguments()
    programs, checkout = arguments.programs or [find_server()], arguments.redismon.resolve()
    with Loop() as loop, Lab() as lab:
        labs = [lab.enter_context(Lab()) for _ in USES]

        def build(number):
            program = programs[(number + arguments.seed) % len(programs)]
            return Deployment(labs[number], loop, USES[number], program, checkout)

        with ThreadPoolExecutor(len(USES)) as builders:
            deployments = list(builders.map(build, range(len(USES))))
        monitor = Monitor(lab, checkout)
        for deployment in deployments:
            deployment.put_under(monitor)
        for deployment in deployments:
            deployment.stage.wait_until_found(monitor, deployment.watch)
            deployment.begin()
        print(f"Watching {len(deployments)} deployments for {arguments.minutes:g} min.", flush=True)
        _watch(deployments, monitor, arguments.minutes)

        rows = [deployment.row() for deployment in deployments]
        print("", "| Deployment | What happened | Pages |", "|---|---|---|", *rows, "", sep="\n")
        flaws = [f"{each} was not healthy: {flaw}" for each in deployments for flaw in each.flaws()]
        pages = sum(len(deployment.pages) for deployment in deployments)
        tracebacks = monitor.log.read_text().count("Traceback")
        print(
            *flaws,
            f"{pages} pages. redismon logged {tracebacks} tracebacks. "
            f"The machine stalled for at most {loop.longest_stall(0):.1f} s.",
            sep="\n",
        )
    return 1 if pages or tracebacks else 2 if flaws else 0


if __name__ == "__main__":
    sys.exit(main())

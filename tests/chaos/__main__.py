"""Scores redismon on random faults and changes of real servers. See docs/chaos.md."""

import argparse
import os
import resource
import sys
import time
from pathlib import Path

from redismon.demo.lab.server import find_server
from tests.chaos import plan as alerts_plan
from tests.chaos import run as alerts_run
from tests.chaos import score as alerts_score
from tests.chaos.advice import episode as advice_episode
from tests.chaos.advice import plan as advice_plan
from tests.chaos.advice import score as advice_score
from tests.chaos.gate import episode as gate_episode
from tests.chaos.gate import plan as gate_plan
from tests.chaos.gate import score as gate_score
from tests.chaos.mutate import episode as mutate_episode
from tests.chaos.mutate import plan as mutate_plan
from tests.chaos.mutate import score as mutate_score
from tests.chaos.outcomes import episode as outcomes_episode
from tests.chaos.outcomes import plan as outcomes_plan
from tests.chaos.outcomes import score as outcomes_score

ROOT = Path(__file__).parents[2]
MODES = {
    "alerts": (alerts_plan.draw, alerts_run.run, alerts_score, "episode"),
    "gate": (gate_plan.draw, gate_episode.run, gate_score, "stop"),
    "advice": (advice_plan.draw, advice_episode.run, advice_score, "repair"),
    "mutate": (mutate_plan.draw, mutate_episode.run, mutate_score, "mutation"),
    "outcomes": (outcomes_plan.draw, outcomes_episode.run, outcomes_score, "command"),
}


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    add = parser.add_argument
    add("programs", nargs="*", type=os.path.abspath, help="servers to use, else the one on PATH")
    add("--mode", choices=MODES, default="alerts", help="what to score")
    add("--seed", type=int, default=1)
    add("--episodes", type=int, default=50)
    add("--only", type=int, action="append", metavar="N", help="play just this one; may repeat")
    add("--at-once", type=int, metavar="N", help="episodes that run together")
    add("--redismon", type=Path, default=ROOT, metavar="DIR", help="a checkout to take it from")
    add("--keep", type=Path, default=ROOT / "build/chaos", metavar="DIR", help="for wrong episodes")
    arguments = parser.parse_args()
    # These take less CPU: their clients are slow, and they mostly wait.
    is_light = arguments.mode in ("mutate", "outcomes")
    arguments.at_once = arguments.at_once or (30 if is_light else 20)
    if not (arguments.redismon / "redismon/__main__.py").exists():
        parser.error(f"{arguments.redismon} is not a checkout of redismon")
    return arguments


def main():
    arguments = parse_arguments()
    os.environ["PATH"] += os.pathsep + str(Path(sys.executable).parent)
    # The relays hold two sockets for every connection between servers.
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    draw, run, score, noun = MODES[arguments.mode]
    programs = arguments.programs or [find_server()]
    numbers = arguments.only or range(1, arguments.episodes + 1)
    plans = [draw(arguments.seed, number, programs) for number in numbers]

    def directory_for(plan):
        return arguments.keep / f"seed-{arguments.seed}-{noun}-{plan.number}"

    def say(text):
        sys.stderr.write(f"{text}\n")

    began = time.monotonic()
    results = run(plans, arguments.redismon.resolve(), directory_for, arguments.at_once, say)
    outcomes = results.outcomes
    print(
        f"Seed {arguments.seed}: {len(outcomes)} of {len(plans)} {noun}s in "
        f"{(time.monotonic() - began) / 60:.1f} min. The machine stalled for at most "
        f"{results.longest_stall:.1f} s. redismon logged {results.tracebacks} tracebacks.\n"
    )
    print(score.table(outcomes), end="\n\n")
    for outcome in outcomes:
        if outcome.mistakes:
            plan, mistakes = outcome.plan, "; ".join(outcome.mistakes).upper()
            print(f"{plan.number}. {mistakes}. {plan}. {outcome}. See {directory_for(plan)}")
    for plan, reason in results.setbacks:
        print(f"{plan.number}. An attempt was void. {plan}. {reason}")
    return 1 if score.failed(outcomes) else 2 if len(outcomes) < len(plans) else 0


if __name__ == "__main__":
    sys.exit(main())

"""Plays many episodes at once."""

import queue
import threading
import time
import traceback
from dataclasses import dataclass, field

from redismon.demo.lab.lab import Lab
from tests.chaos.episode import play
from tests.chaos.monitor import Monitor
from tests.chaos.network import Loop

ATTEMPTS = 3
STAGGER = 1.0  # starting servers is what takes CPU, so episodes do not all begin together


@dataclass
class Results:
    outcomes: list = field(default_factory=list)
    setbacks: list = field(default_factory=list)  # (plan, text), for each attempt that was void
    longest_stall: float = 0
    tracebacks: int = 0  # that redismon printed


def run(plans, checkout, directory_for, at_once, say=print):
    """Episodes of faults, under one daemon."""
    with Loop() as loop, Lab() as lab:
        monitor = Monitor(lab, checkout)

        def play_one(plan, attempt):
            name = f"episode-{plan.number}-try-{attempt}"
            return play(plan, name, loop, monitor, checkout, directory_for(plan))

        results = play_all(plans, play_one, loop, at_once, say)
        if monitor.log.exists():
            results.tracebacks = monitor.log.read_text().count("Traceback")
    return results


def play_all(plans, play_one, loop, at_once, say):
    results, waiting = Results(), queue.SimpleQueue()
    for plan in plans:
        waiting.put(plan)

    def attempt(plan):
        for number in range(1, ATTEMPTS + 1):
            try:
                outcome = play_one(plan, number)
            except Exception as error:
                results.setbacks.append((plan, f"{type(error).__name__}: {error}"))
                say(f"{plan.number}. {plan}: void\n{traceback.format_exc()}")
            else:
                results.outcomes.append(outcome)
                verdict = "; ".join(outcome.mistakes) or "right"
                say(f"[{len(results.outcomes)}/{len(plans)}] {plan.number}. {plan}: {verdict}")
                return

    def work():
        while True:
            try:
                plan = waiting.get_nowait()
            except queue.Empty:
                return
            attempt(plan)

    # Daemon threads, so that Ctrl-C ends the run. The servers end with this process.
    workers = [threading.Thread(target=work, daemon=True) for _ in plans[:at_once]]
    for worker in workers:
        worker.start()
        time.sleep(STAGGER)
    for worker in workers:
        worker.join()
    results.longest_stall = loop.longest_stall(0)
    results.outcomes.sort(key=lambda outcome: outcome.plan.number)
    return results

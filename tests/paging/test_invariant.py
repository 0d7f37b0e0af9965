"""The paging invariant on random runs. `make paging RUNS=10000 SEED=2` tries many more."""

import os

import pytest
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis.stateful import run_state_machine_as_test

from tests.paging.machine import PagingMachine

RUNS = int(os.environ.get("PAGING_RUNS", "150"))
SEED = int(os.environ.get("PAGING_SEED", "1"))
SHRINKS = bool(os.environ.get("PAGING_SHRINK"))
RUNS_IN_A_SHARD = 50
STEPS = 6


@pytest.mark.parametrize("first", range(0, RUNS, RUNS_IN_A_SHARD))
def test_a_person_is_told_what_is_wrong(first):
    chosen = settings(
        max_examples=min(RUNS - first, RUNS_IN_A_SHARD),
        stateful_step_count=STEPS,
        phases=[Phase.generate, *[Phase.shrink] * SHRINKS],
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    machine = seed(f"{SEED} {first}")(lambda: PagingMachine())
    run_state_machine_as_test(machine, settings=chosen)

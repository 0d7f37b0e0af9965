"""How many histories are drawn, and which.

HISTORIES is the count, and HISTORIES_SEED the seed. A run is split into SHARDS tests with seeds of
their own, so that `pytest -n 2` shares it out. HISTORIES_SHRINK=0 reports a failure as it was
drawn, which is quicker.
"""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

COUNT = int(os.environ.get("HISTORIES", "200"))
SEED = int(os.environ.get("HISTORIES_SEED", "0"))
SHARDS = max(2, COUNT // 500)
SHRINKS = os.environ.get("HISTORIES_SHRINK") != "0"

in_shards = pytest.mark.parametrize("shard", range(SHARDS))


def for_each(strategy, check, shard, share=1.0):
    @seed(f"{SEED}/{shard}")
    @settings(
        max_examples=max(round(COUNT * share / SHARDS), 1),
        database=None,
        deadline=None,
        phases=[Phase.generate, *[Phase.shrink] * SHRINKS],
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    @given(strategy)
    def run(drawn):
        check(drawn)

    run()

import os
from random import Random

import pytest

from tests.differential import assert_same_verdicts, random_thresholds
from tests.retelling import every_summary_can_be_retold  # noqa: F401
from tests.synthetic import World


@pytest.fixture(autouse=True)
def same_verdicts_when_rounds_are_skipped(request, monkeypatch):
    """Whatever a test lets happen is also a case for the quiet filter."""
    monkeypatch.setattr(World, "tapes", tapes := [])
    yield
    seed = request.node.name + os.environ.get("QUIET_SEED", "")
    keeps_its_own = Random(seed).random() < 1 / 3
    for tape in tapes:
        assert_same_verdicts(tape, None if keeps_its_own else random_thresholds(seed))

import pytest

from tests.history.stage import Stage


@pytest.fixture
def stage():
    with Stage() as stage:
        yield stage


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shard-0.history"

import pytest

from tests.review.desk import Desk


@pytest.fixture
def desk():
    with Desk() as desk:
        yield desk


@pytest.fixture
def path(tmp_path):
    return tmp_path / "shard-0.history"

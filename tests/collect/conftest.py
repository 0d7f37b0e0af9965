import pytest

from tests.fakes import FakeNode, play


@pytest.fixture
def pair():
    with FakeNode() as master, FakeNode() as replica:
        play(master, replica, "healthy")
        yield master, replica

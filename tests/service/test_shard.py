import pytest

from redismon.errors import UserError
from redismon.service.shard import Shard

NAMES = [f"deployment-{number}" for number in range(600)]


def owner(name, total):
    (number,) = [number for number in range(total) if Shard(number, total).holds(name)]
    return number


@pytest.mark.parametrize("total", [1, 2, 5])
def test_each_deployment_has_one_shard_and_shares_are_even(total):
    owners = [owner(name, total) for name in NAMES]
    for number in range(total):
        assert owners.count(number) == pytest.approx(len(NAMES) / total, rel=0.25)


def test_deployments_move_only_to_a_new_shard():
    assert all(owner(name, 4) in (owner(name, 3), 3) for name in NAMES)


def test_the_hash_never_changes():
    assert [owner(name, 5) for name in ("default", "payments", "sessions", "café")] == [4, 0, 2, 2]


@pytest.mark.parametrize("text", ["", "1", "2/2", "0/0", "-1/2", "a/b", "0/2000", "0/2/3"])
def test_bad_shards_are_refused(text):
    with pytest.raises(UserError, match="--shard"):
        Shard.parse(text)

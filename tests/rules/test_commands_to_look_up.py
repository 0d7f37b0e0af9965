from msgspec.structs import replace

from redismon.rules.failover.workload import to_look_up
from tests.synthetic import pair


def test_servers_that_list_the_same_commands_in_another_order_share_one_answer():
    world, master, _ = pair()
    snapshot = world.core.snapshot
    node = snapshot.nodes[master.address]

    def names(*used):
        stats = replace(node.sample.stats, used=dict.fromkeys(used, 1))
        return to_look_up(replace(node, sample=replace(node.sample, stats=stats)), snapshot)

    assert {"geoadd", "xinfo"} <= names("geoadd", "xinfo|stream")
    assert names("geoadd", "xinfo|stream") is names("xinfo|stream", "geoadd")

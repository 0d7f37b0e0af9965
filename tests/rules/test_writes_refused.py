import pytest

from tests.synthetic import pair

RULE = "writes_refused"


def refusing(server, field, prefix="count="):
    return lambda second: server.info.update({field: f"{prefix}{int(second) * 10}"})


def test_clients_are_turned_away_while_our_connection_stays():
    world, master, _ = pair(info={"maxclients": 100, "rejected_connections": 0})
    finding = world.run(12, refusing(master, "rejected_connections", "")).finding(RULE)
    assert "maxclients of 100" in finding.summary
    assert not world.run(40).firing(RULE)


@pytest.mark.parametrize(("seconds", "pages"), [(10, []), (30, [RULE])])
def test_clients_get_time_to_find_the_new_master(seconds, pages):
    world, _, replica = pair()
    assert world.run(seconds, refusing(replica, "errorstat_READONLY")).run(60).paged == pages


def test_old_refusals_are_no_finding():
    world, _, _ = pair(info={"errorstat_OOM": "count=1608", "maxmemory": 10**9})
    assert world.run(30).noise == []

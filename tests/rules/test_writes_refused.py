import itertools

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


def paged_after_bursts(error, count, seconds, every):
    world, master, replica = pair()
    server, refused = replica if error == "READONLY" else master, itertools.count(1)
    for _ in range(count):
        world.run(
            seconds, lambda _: server.info.update({f"errorstat_{error}": f"count={next(refused)}"})
        )
        world.run(every - seconds)
    return world.run(60).paged


@pytest.mark.parametrize("error", ["READONLY", "NOREPLICAS"])
@pytest.mark.parametrize("every", [16, 24, 32, 34])
def test_two_short_bursts_are_no_lasting_fault(error, every):
    assert paged_after_bursts(error, 2, 4, every) == []


@pytest.mark.parametrize("error", ["READONLY", "NOREPLICAS"])
@pytest.mark.parametrize(("count", "seconds", "every"), [(4, 2, 6), (10, 2, 10), (3, 8, 24)])
def test_refusals_that_keep_coming_back_are_one_page(error, count, seconds, every):
    assert paged_after_bursts(error, count, seconds, every) == [RULE]


def test_old_refusals_are_no_finding():
    world, _, _ = pair(info={"errorstat_OOM": "count=1608", "maxmemory": 10**9})
    assert world.run(30).noise == []

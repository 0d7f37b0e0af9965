"""Pages that an open incident, a window or a short fault must not hide. Default settings."""

import pytest

from redismon.demo.lab.load import pack
from tests.live.groups import guard, wait_promoted
from tests.live.haproxy import HAProxy
from tests.live.pager import Pager
from tests.live.test_maintenance import tell


@pytest.fixture
def pager(lab):
    return Pager(lab)


def summaries(pages):
    return [page["annotations"]["summary"] for page in pages]


def assert_its_death_is_told(master, daemon, pager):
    before = [page["labels"] for page in pager.pages]
    master.kill()
    daemon.wait(lambda: len(pager.pages) > len(before), "a page with new labels")
    daemon.observe(6)
    [page] = pager.pages[len(before) :]
    assert (page["labels"] in before, page["labels"]["severity"]) == (False, "critical")
    assert summaries([page])[0].startswith(f"Master {master.address} has not answered")


@pytest.mark.seconds(40)
def test_a_master_dies_after_a_slow_command_has_paged(lab, watch, pager):
    is_locked = not lab.server().info()["redis_version"].startswith("6.")
    master = lab.server(**{"enable_debug_command": "yes"} if is_locked else {})
    daemon = watch(master, lab.replica(master), defaults=True, **pager.settings)
    daemon.wait_healthy()
    master.call("DEBUG", "SLEEP", 5)
    daemon.wait(lambda: pager.pages, "the first page")
    assert pager.pages[0]["labels"]["rule"] == "server_blocked"
    assert_its_death_is_told(master, daemon, pager)


@pytest.mark.seconds(40)
def test_a_master_dies_after_an_endless_script_has_paged(lab, watch, pager):
    master = lab.server(lua_time_limit=500)
    daemon = watch(master, lab.replica(master), defaults=True, **pager.settings)
    daemon.wait_healthy()
    lab.traffic(master, [pack("EVAL", "while true do end", "0")], rate=1)
    daemon.wait(lambda: "critical" in [p["labels"]["severity"] for p in pager.pages], "a page")
    assert_its_death_is_told(master, daemon, pager)


def freeze(server, daemon, seconds):
    server.freeze()
    try:
        daemon.observe(seconds)
    finally:
        server.thaw()


@pytest.mark.seconds(60)
def test_a_master_that_is_frozen_seven_seconds_in_eight_pages(lab, watch, pager):
    master = lab.server()
    daemon = watch(master, lab.replica(master), defaults=True, **pager.settings)
    lab.load(master, size=100)
    daemon.wait_healthy()
    freeze(master, daemon, 2)
    daemon.observe(12)
    assert pager.pages == []
    for _ in range(8):
        if pager.pages:
            break
        freeze(master, daemon, 7)
        daemon.observe(1)
    assert master.address in summaries(pager.pages)[0]


@pytest.mark.seconds(110)
def test_a_link_that_is_cut_again_and_again_pages_at_most_twice(lab, watch, pager):
    master = lab.server()
    relay = lab.relay(master)
    daemon = watch(master, lab.replica(relay), defaults=True, **pager.settings)
    lab.load(master, size=100)
    daemon.wait_healthy()
    for _ in range(4):
        relay.cut()
        daemon.observe(14)
        relay.restore()
        daemon.observe(10)
    assert 1 <= len(pager.pages) <= 2


@pytest.mark.seconds(25)
def test_a_window_for_the_master_does_not_cover_the_crash_of_a_replica(lab, watch, pager):
    master = lab.server()
    replicas = [lab.replica(master) for _ in range(2)]
    daemon = watch(master, *replicas, defaults=True, **pager.settings)
    daemon.wait_healthy()
    tell(daemon, "maintenance", "start", "--for", "1h", "--node", master)
    replicas[0].kill()
    daemon.wait(lambda: pager.pages, "the page")
    assert replicas[0].address in summaries(pager.pages)[0]


@pytest.mark.seconds(40)
@pytest.mark.parametrize("needed", [1, 2])
def test_a_window_does_not_cover_refused_writes(lab, watch, pager, needed):
    master = lab.server()
    replicas = [lab.replica(master) for _ in range(2)]
    master.configure(min_replicas_to_write=needed)
    lab.load(master, size=100)
    daemon = watch(master, *replicas, defaults=True, **pager.settings)
    daemon.wait_healthy()
    tell(daemon, "maintenance", "start", "--for", "1h", "--node", replicas[0])
    replicas[0].stop()
    if needed == 1:
        daemon.wait_firing("node_down")
        daemon.observe(20)
        assert pager.pages == []
    else:
        daemon.wait(lambda: pager.pages, "the page")
        assert pager.only_incident()["labels"]["rule"] == "writes_refused"


@pytest.mark.seconds(60)
def test_a_window_that_was_opened_through_a_proxy_stays_with_its_server(lab, watch, pager):
    master = lab.server(appendonly="yes")
    replicas = [lab.replica(master) for _ in range(2)]
    guard(lab, master, *replicas)
    proxy = HAProxy(lab, master, *replicas)
    daemon = watch(proxy.primary, defaults=True, **pager.settings)
    daemon.wait(lambda: len(daemon.report["links"]) == 2, "both links")
    daemon.wait_healthy()
    daemon.observe(3)
    tell(daemon, "maintenance", "start", "--for", "1h", "--node", proxy.primary)
    master.stop()
    wait_promoted(*replicas)
    daemon.wait(lambda: "endpoint_moved" in [e["kind"] for e in daemon.report["events"]], "a move")
    daemon.wait_firing("node_down", node=master)
    daemon.observe(6)
    assert pager.pages == []

    def windows():
        return tell(daemon, "maintenance", "list", "--format", "json").report["maintenance"]

    assert [window["node"] for window in windows()] == [master.address]
    tell(daemon, "maintenance", "end", "--node", proxy.primary)
    assert windows() == []
    daemon.wait(lambda: pager.pages, "what is still wrong to page")
    assert master.address in summaries(pager.pages)[0]

"""Changes and differences reach the page, also those of a setting that no table knows."""

from redismon.facts.commands import ACL_LIST
from tests.synthetic import pair
from tests.synthetic_groups import guarded


def set_on(world, server, name, value):
    server.config[name] = value
    server.calls["config|set"] = (0, 1)
    server.counters["calls", "config|set"] += 1
    return world.run(2)


def pair_with(name, value):
    world, master, replica = pair()
    for server in (master, replica):
        set_on(world, server, name, value)
    return world, master, replica


def test_the_likeliest_change_is_in_the_summary_and_the_others_in_the_advice():
    world, master, replica = pair_with("repl-new-knob", "1")
    set_on(world, replica, "repl-new-knob", "2").run(200)
    set_on(world, master, "appendfsync", "no")
    replica.cut = True
    finding = world.run(20).finding("link_down")
    assert f'repl-new-knob on {replica.address} changed from "1" to "2"' in finding.summary
    assert 'from "everysec" to "no"' in " ".join(finding.advice)


def test_an_old_change_and_an_attempt_to_mend_it_are_not_blamed():
    world, master, replica = pair()
    set_on(world, master, "repl-timeout", "70").run(700)
    replica.cut = True
    set_on(world.run(20), master, "repl-timeout", "80")
    finding = world.run(4).finding("link_down")
    assert "changed" not in " ".join((finding.summary, *finding.advice)).lower()
    assert f'repl-timeout is "80" on {master.address} and "60"' in " ".join(finding.advice)


def test_a_dead_master_says_why_no_failover_follows():
    world, master, (replica,), _ = guarded()
    replica.info["slave_priority"] = 0
    world.run(4)
    master.alive = False
    finding = world.run(20).finding("node_down")
    assert "replica-priority is 0" in " ".join((finding.summary, *finding.advice))


def test_drift_names_what_matters_and_pages_nobody():
    world, master, replica = pair_with("loglevel", "notice")
    set_on(world, replica, "loglevel", "debug")
    assert not world.run(40).firing("config_drift")
    set_on(world, replica, "save", "")
    assert f'save is "3600 1" on {master.address}' in world.run(40).finding("config_drift").summary
    assert not world.noise
    assert not set_on(world, replica, "save", "3600 1").run(20).firing("config_drift")


def test_a_server_that_keeps_changing_is_not_read_in_every_poll():
    world, master, _ = pair()
    master.calls["config|set"] = (1, 1)
    reads, scrape = [], world.scrape
    world.scrape = lambda poll: (reads.extend({ACL_LIST} & {*poll.commands}), scrape(poll))[1]
    world.run(400)
    assert 15 <= len(reads) <= 27


def test_the_first_page_about_a_restart_already_names_what_it_changed():
    world, master, _ = pair_with("dbfilename", "dump.rdb")
    master.config["dbfilename"] = "other.rdb"
    master.start_empty()
    [page] = [each for each in world.run(20).sent if each.finding.rule == "writes_lost"]
    assert 'from "dump.rdb" to "other.rdb" at a restart' in page.finding.summary
    assert "did not load dump.rdb" in " ".join(page.finding.advice)

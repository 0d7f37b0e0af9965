"""What redismon reads of a server, and the changes that its pages then name."""

import shutil

import pytest

from redismon.parse.setting_names import OLD_PATTERNS, PATTERNS, SECRETS, may_be_secret
from tests.live.groups import assert_names, error_of, guard, wait_copied
from tests.live.harness import check, matching

VERSIONS = ["redis-7.2", "redis-7.4", "redis-8.8", "valkey-9.1"]


def assert_reads_all_but_the_secrets(server):
    is_old = server.info("server")["redis_version"].startswith("6.")
    read = {
        n for each in (OLD_PATTERNS if is_old else PATTERNS) for n in server.client.config_get(each)
    }
    assert read.isdisjoint(SECRETS)
    assert not any(map(may_be_secret, read))
    assert server.client.config_get("*").keys() - read <= SECRETS


def test_each_setting_is_read_or_secret(lab):
    assert_reads_all_but_the_secrets(lab.server())


@pytest.mark.parametrize("version", VERSIONS)
def test_each_setting_of_each_version_is_read_or_secret(lab, use_version, version):
    use_version(version)
    assert_reads_all_but_the_secrets(lab.server())


def changes(daemon):
    events = (each for each in daemon.report["events"] if each["kind"] == "setting_changed")
    return {each["setting"]: (each["old"], each["new"]) for each in events}


def wait_profiled(daemon, server):
    daemon.wait_healthy()
    daemon.wait(lambda: "cmdstat_command" in str(server.info("commandstats")), "a profile")
    daemon.observe(0.5)


@pytest.mark.seconds(15)
def test_aof_is_turned_on_at_a_restart(lab, watch):
    master = lab.server(save="3600 1", repl_diskless_sync="yes")
    replica = lab.replica(master)
    master.fill(1000)
    wait_copied(master, replica)
    daemon = watch(master)
    wait_profiled(daemon, master)
    master.stop()
    master.config_file.write_text(master.config_file.read_text() + "appendonly yes\n")
    master.start()
    daemon.wait(lambda: master.call("DBSIZE") == replica.call("DBSIZE") == 0, "the loss")

    def says_what_to_do():
        finding = daemon.wait_firing("writes_lost")
        return finding if "dump.rdb" in finding["advice"][0] else None

    finding = daemon.wait(says_what_to_do, "the file to be named")
    assert_names(finding["summary"], 'appendonly .* from "no" to "yes" at a restart')
    assert_names(finding["advice"], "may still hold the data", "next save")
    assert "Turn on persistence" not in str(finding["advice"])
    copy = lab.directory()
    shutil.copy(master.directory / "dump.rdb", copy)
    assert lab.server(dir=copy).call("DBSIZE") == 1000


@pytest.mark.seconds(10)
def test_saves_fail_after_the_directory_was_changed(lab, watch):
    is_guarded = not lab.server().info("server")["redis_version"].startswith("6.")
    master = lab.server(save="1 1", **{"enable_protected_configs": "yes"} if is_guarded else {})
    daemon = watch(master)
    wait_profiled(daemon, master)
    (bad := lab.directory() / "dump.rdb").mkdir()
    master.configure(loglevel="verbose", dir=str(bad.parent))
    daemon.wait(lambda: "MISCONF" in error_of(master, "SET", "key", 1), "writes to be refused")
    finding = daemon.wait_firing("persistence_failed")
    assert_names(finding["summary"], f'dir on .* from "{master.directory}" to "{bad.parent}"')


@pytest.mark.seconds(15)
def test_every_part_of_a_profile_gives_events(lab, watch):
    master = lab.server(user="app on >first ~* +@all")
    sentinel, *_ = guard(lab, master, lab.replica(master))
    daemon = watch(sentinel)
    wait_profiled(daemon, master)
    master.configure(set_max_intset_entries=7)
    master.call("ACL", "SETUSER", "app", "resetpass", ">second")
    master.call("ACL", "SETUSER", "new")
    sentinel.call("SENTINEL", "SET", "main", "quorum", 3)
    daemon.wait(lambda: len(changes(daemon)) == 4, "four changes")
    assert changes(daemon) == {
        "set-max-intset-entries": ("512", "7"),
        "user app password": ("one password", "another"),
        "user new": ("absent", "present"),
        "sentinel main quorum": ("2", "3"),
    }
    drifts = [
        each["summary"] for each in check(sentinel).findings if each["rule"] == "config_drift"
    ]
    assert_names(drifts, "set-max-intset-entries", "user new", "sentinel main quorum")


def test_servers_that_are_alike_show_no_drift(lab):
    master = lab.server()
    lab.replica(master, loglevel="verbose", hz=20, replica_priority=0)
    assert "config_drift" not in [each["rule"] for each in check(master).findings]


@pytest.mark.seconds(25)
def test_a_command_that_clients_use_is_gone_after_a_restart(lab, watch):
    master = lab.server(appendonly="yes")
    master.call("TTL", "key")
    daemon = watch(master)
    wait_profiled(daemon, master)
    master.stop()
    master.config_file.write_text(master.config_file.read_text() + 'rename-command TTL ""\n')
    master.start()

    def is_paged():
        assert "unknown command" in error_of(master, "TTL", "key")
        return matching(daemon.firing, "writes_refused")

    [finding] = daemon.wait(is_paged, "a page")
    assert_names(finding["summary"], 'command ttl .* from "present" to "absent" at a restart')

"""Sentinels and cluster members that disagree with each other, or with the polls."""

from redismon.facts import commands
from redismon.facts.observations import Scrape
from redismon.parse.info import parse_info
from redismon.parse.sentinel import GROUP_SETTINGS, parse_groups

NOT_SETTINGS = {
    *("name", "ip", "port", "runid", "flags", "link-pending-commands", "link-refcount"),
    *("last-ping-sent", "last-ok-ping-reply", "last-ping-reply", "info-refresh", "role-reported"),
    *("role-reported-time", "config-epoch", "num-slaves", "num-other-sentinels"),
}


def test_every_setting_of_a_sentinel_group_is_read(lab):
    [sentinel] = lab.sentinels(lab.server(), 1)
    sentinel.stop()
    with sentinel.config_file.open("a") as file:
        for line in ("notification-script", "client-reconfig-script"):
            file.write(f"sentinel {line} main /bin/true\n")
    sentinel.start()
    sentinel.call("SENTINEL", "SET", "main", "parallel-syncs", 7, "auth-pass", "SECRET")
    [record] = masters = sentinel.call("SENTINEL", "MASTERS")
    assert set(record[::2]) - NOT_SETTINGS == set(GROUP_SETTINGS)

    sample = parse_info(
        "role:sentinel\r\nredis_mode:sentinel\r\nmaster0:name=main,status=ok,address=127.0.0.1:1\r\n",
        0,
    )
    scrape = Scrape(sentinel.address, 0, 0, {commands.SENTINEL_MASTERS: masters})
    settings = parse_groups(scrape, sample)["main"].settings
    assert (settings["parallel-syncs"], settings["notification-script"]) == ("7", "/bin/true")
    assert "SECRET" not in repr(settings)

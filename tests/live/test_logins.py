"""Clients that cannot connect or log in, and those that only look so. Default settings."""

import gzip
import json
from itertools import product

import pytest

from redismon.demo.lab.load import pack
from redismon.demo.lab.process import wait_until
from tests.live.groups import guard, role
from tests.live.harness import redismon
from tests.live.knocking import Knocker, connect
from tests.live.pager import Pager

RELEASED_USER = (
    "redismon on >watch -@all +info +client|list +client|setname +config|get +cluster|nodes "
    "+latency|latest"
)
APP = ("ACL", "SETUSER", "app", "on", ">pw", "~*", "&*", "+@all")
AS_REDISMON = {"REDISMON_USERNAME": "redismon", "REDISMON_PASSWORD": "watch"}
LOCKED = {"requirepass": "old", "masterauth": "old"}


@pytest.fixture
def pager(lab):
    return Pager(lab)


@pytest.fixture
def on_call(watch, pager):
    def start(*targets, **settings):
        daemon = watch(*targets, defaults=True, **pager.settings, **settings)
        daemon.wait_healthy()
        daemon.observe(3)
        return daemon

    return start


def the_page(daemon, pager, rule="logins_failing"):
    __tracebackhide__ = True
    daemon.wait(lambda: pager.pages, "a page")
    daemon.observe(4)
    [page] = pager.pages
    assert page["labels"]["rule"] == rule, page
    print(page["annotations"])
    return page["labels"]["severity"], page["annotations"]["summary"]


@pytest.mark.seconds(50)
def test_a_user_that_only_the_old_master_has(lab, on_call, pager):
    old = lab.server()
    new = lab.replica(old)
    old.call(*APP)
    daemon = on_call(old, new)
    old.call("FAILOVER")
    wait_until(lambda: (role(old), role(new)) == ("slave", "master"), "the failover")
    app = Knocker(lab, new, "AUTH app pw", "GET a", rate=20)
    severity, summary = the_page(daemon, pager)
    assert (severity, set(app.outcomes)) == ("critical", {"WRONGPASS"})
    assert "The user app cannot log in from 127.0.0.1." in summary
    assert f"the old and the new master: {old.address} has the user app, and" in summary
    new.call(*APP)
    daemon.wait(lambda: pager.resolutions, "the resolution")


@pytest.mark.seconds(30)
@pytest.mark.parametrize("version", ["redis-6.2", "redis-7.0"])
def test_a_user_that_may_not_run_exec(lab, use_version, on_call, pager, version):
    use_version(version)
    master, other = lab.server(), lab.server()
    master.call(*APP, "-exec")
    daemon = on_call(master, other)
    lab.traffic(master, [pack("AUTH", "app", "pw") + pack("MULTI") + pack("EXEC")], 2)
    lab.traffic(other, [pack("MULTI") + pack("NOSUCH") + pack("EXEC")], 2)
    severity, summary = the_page(daemon, pager)
    assert (severity, master.address in summary) == ("critical", True)
    assert "is denied EXEC" in summary


@pytest.mark.seconds(30)
@pytest.mark.parametrize(
    ("commands", "error", "told"),
    [
        (["HELLO 3 AUTH app typo"], "WRONGPASS", "The user app cannot log in"),
        (["GET a"], "NOAUTH", "did not log in"),
        (["AUTH app pw", "SET a b"], "NOPERM", "The user app from 127.0.0.1 is denied SET"),
    ],
)
def test_one_client_that_fails_once_a_second(lab, on_call, pager, commands, error, told):
    master = lab.server(**LOCKED)
    master.call(*APP, "-set")
    lab.load(master, size=10, password="old")
    daemon = on_call(master, env={"REDISMON_PASSWORD": "old"})
    client = Knocker(lab, master, *commands, rate=1)
    severity, summary = the_page(daemon, pager)
    assert (severity, set(client.outcomes)) == ("critical", {error})
    assert told in summary


@pytest.mark.seconds(30)
def test_nothing_keeps_a_key_a_channel_or_a_mistyped_password(lab, on_call, pager, state_home):
    master = lab.server()
    master.call("ACL", "SETUSER", "app", "on", ">pw", "~app:*", "resetchannels", "+@all")
    daemon = on_call(master)
    for commands in (
        ["AUTH SECRET-as-a-user SECRET"],
        ["AUTH app pw", "SET SECRET-key SECRET-value"],
        ["AUTH app pw", "PUBLISH SECRET-channel SECRET"],
    ):
        Knocker(lab, master, *commands, rate=5)
    recording = lab.directory() / "logins.rec"
    redismon("record", master, "--duration", "16s", "--output", recording)
    assert "gives a user name that no server is known to have" in the_page(daemon, pager)[1]
    replayed = redismon("replay", recording).stdout
    assert "logins_failing" in replayed
    texts = [replayed, json.dumps([pager.pages, daemon.report]), daemon.get("/")[1]]
    daemon.child.terminate()
    stored = [recording, *(f for f in daemon.config_file.parent.rglob("*") if f.is_file())]
    texts += map(unpacked, stored)
    assert sum("key  127.0.0.1 app" in text for text in texts) >= 2  # the recording and the state
    assert [text for text in texts if "SECRET" in text] == []


def unpacked(file):
    data = file.read_bytes()
    start = data.find(b"\x1f\x8b\x08")
    try:
        return (gzip.decompress(data[start:]) if 0 <= start < 40 else data).decode("latin-1")
    except EOFError:
        return data.decode("latin-1")


@pytest.mark.seconds(30)
@pytest.mark.parametrize("keeps_its_connection", [True, False])
def test_a_new_password_locks_out_redismon_too(lab, on_call, pager, keeps_its_connection):
    master = lab.server(**LOCKED)
    daemon = on_call(master, lab.replica(master, **LOCKED), env={"REDISMON_PASSWORD": "old"})
    Knocker(lab, master, "AUTH old", "GET a", rate=10)
    master.configure(requirepass="new")
    if not keeps_its_connection:
        master.call("CLIENT", "KILL", "TYPE", "normal")
    rule = "logins_failing" if keeps_its_connection else "monitor_blind"
    assert "locked out too" in the_page(daemon, pager, rule)[1]


@pytest.mark.seconds(25)
def test_a_password_that_is_removed(lab, on_call, pager):
    master = lab.server(**LOCKED)
    daemon = on_call(master, env={"REDISMON_PASSWORD": "old"})
    Knocker(lab, master, "AUTH old", "GET a", rate=10)
    master.configure(requirepass="")
    assert "has no password" in the_page(daemon, pager)[1]


@pytest.mark.seconds(45)
def test_monitors_probes_and_an_occasional_wrong_password_are_quiet(lab, watch, on_call, pager):
    master = lab.server(**LOCKED, user=RELEASED_USER)
    master.call(*APP, "-client")
    daemon = on_call(master, env=AS_REDISMON)
    Knocker(lab, master, "AUTH app pw", "GET a", "CLIENT SETNAME web", rate=10)
    typist = Knocker(lab, master, "AUTH app typo", rate=0.1)
    Knocker(lab, master, "PING", rate=0.2)
    for password in ("watch", "wrong", "wrong"):
        watch(master, defaults=True, env={**AS_REDISMON, "REDISMON_PASSWORD": password})
    daemon.wait(lambda: typist.outcomes["WRONGPASS"] >= 4, "the fourth wrong password")
    daemon.assert_silent(3)
    assert pager.pages == []


@pytest.mark.seconds(30)
def test_the_released_acl_user_still_gets_the_page(lab, on_call, pager):
    master = lab.server(**LOCKED, user=RELEASED_USER)
    daemon = on_call(master, env=AS_REDISMON)
    Knocker(lab, master, "AUTH app pw", rate=1)
    assert "WRONGPASS" in the_page(daemon, pager)[1]
    assert "ACL LOG is refused; grant +acl|log" in json.dumps(daemon.report)


@pytest.mark.seconds(40)
@pytest.mark.parametrize("password", ["wrong", ""])
def test_a_replica_that_cannot_log_in_is_only_a_broken_link(lab, on_call, pager, password):
    master = lab.server(**LOCKED)
    replica = lab.replica(master, **LOCKED)
    daemon = on_call(master, replica, env={"REDISMON_PASSWORD": "old"})
    replica.configure(masterauth=password)
    replica.call("CLIENT", "KILL", "TYPE", "master")
    daemon.observe(24)
    the_page(daemon, pager, "link_down")
    daemon.assert_silent(but=("link_down", "replica_missing", "failover_blocked"))


@pytest.mark.seconds(45)
def test_sentinels_that_cannot_log_in_have_their_own_finding(lab, on_call, pager):
    master = lab.server(user=RELEASED_USER)
    replica = lab.replica(master, user=RELEASED_USER)
    sentinels = guard(lab, master, replica)
    daemon = on_call(*sentinels, master, replica, env=AS_REDISMON)
    for server in (master, replica):
        server.configure(requirepass="new", masterauth="new")
    for sentinel in sentinels:
        sentinel.call("SENTINEL", "SET", "main", "auth-pass", "wrong")
    for server, kind in product((master, replica), ("normal", "pubsub")):
        server.call("CLIENT", "KILL", "TYPE", kind)
    daemon.wait(lambda: pager.pages, "a page")
    daemon.observe(15)
    assert master.info("errorstats")["errorstat_WRONGPASS"]["count"] > 15
    assert "logins_failing" not in {finding["rule"] for finding in daemon.fired}


@pytest.mark.seconds(25)
@pytest.mark.parametrize("setting", ["port", "bind"])
def test_a_server_that_stops_listening(lab, on_call, pager, setting):
    master = lab.server()
    daemon = on_call(master, lab.replica(master))
    old, new = {"port": (master.port, lab.port()), "bind": ("127.0.0.1", "127.0.0.2")}[setting]
    master.configure(**{setting: new})
    severity, summary = the_page(daemon, pager)
    assert severity == "critical"
    assert "does not accept new clients" in summary
    assert f"{setting} on {master.address} changed" in summary
    master.configure(**{setting: old})
    pager.assert_resolves_once(daemon)


@pytest.mark.seconds(45)
def test_the_port_of_the_clients_closes_and_that_of_redismon_does_not(lab, on_call, pager):
    master = lab.server()
    daemon = on_call(f"unix://{master.socket_path}")
    Knocker(lab, master, "GET a", rate=10)
    daemon.observe(22)
    master.configure(port=0)
    assert "since port was changed" in the_page(daemon, pager)[1]


@pytest.mark.seconds(25)
def test_protected_mode(lab, use_version, on_call, pager):
    use_version("redis-7.0")  # later versions take all of 127.0.0.0/8 to be their own host
    master = lab.server(protected_mode="no")
    daemon = on_call(master)
    app = Knocker(lab, master, "GET a", rate=5, source="127.0.0.2")
    master.configure(protected_mode="yes")
    assert "protected-mode is on" in the_page(daemon, pager, "writes_refused")[1]
    assert app.outcomes["DENIED"]


@pytest.mark.seconds(30)
@pytest.mark.parametrize(
    ("settings", "commands", "told"),
    [
        ({}, ["CLIENT KILL TYPE normal"], "CLIENT KILL"),
        ({"maxmemory_clients": "1mb"}, ["LRANGE big 0 -1"], "maxmemory-clients"),
        ({"client_query_buffer_limit": "1mb"}, ["SET a " + "x" * 2**21], "client-query-buffer"),
        ({"client_output_buffer_limit": "normal 1mb 0 0"}, ["LRANGE big 0 -1"], "client-output"),
    ],
    ids=["killed", "evicted", "query", "output"],
)
def test_clients_that_keep_being_disconnected(
    lab, use_version, on_call, pager, settings, commands, told
):
    use_version("redis-7.4")
    master = lab.server()
    master.call("RPUSH", "big", *["x" * 100_000] * 30)
    daemon = on_call(master)
    master.configure(**settings)
    Knocker(lab, master, *commands, rate=2 if settings else 10)
    daemon.wait_firing("logins_failing")
    daemon.wait(lambda: pager.pages, "a page")
    assert told in json.dumps(pager.only_incident())


def fill(lab, server, daemon, count, seconds):
    for _ in range(seconds):
        connect(lab, server, count // seconds)
        daemon.observe(0.7)


@pytest.mark.seconds(50)
def test_connections_that_grow_toward_maxclients(lab, on_call, pager):
    master = lab.server(maxclients=600)
    connect(lab, master, 300)
    daemon = on_call(master, lab.replica(master))
    fill(lab, master, daemon, 280, 10)
    while not pager.pages and master.info()["connected_clients"] < 595:
        connect(lab, master, 1)
        daemon.observe(2.2)
    assert master.info()["rejected_connections"] == 0
    assert "its maxclients is 600" in pager.only_incident()["annotations"]["summary"]
    connect(lab, master, 20)
    Knocker(lab, master, "GET a", rate=5)
    daemon.wait(lambda: len(pager.pages) == 2, "the refusals to page")
    assert pager.only_incident()["labels"]["severity"] == "critical"


@pytest.mark.seconds(45)
def test_a_steady_level_and_a_pool_that_fills_are_quiet(lab, on_call):
    master = lab.server(maxclients=600)
    connect(lab, master, 300)
    daemon = on_call(master, lab.replica(master))
    daemon.assert_silent(8)
    fill(lab, master, daemon, 270, 10)
    daemon.assert_silent(20)

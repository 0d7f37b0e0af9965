"""Which discovered addresses may get the password, on simulated servers."""

import pytest
import yaml
from msgspec import convert, msgpack
from msgspec.structs import replace

from redismon.collect.access import Access
from redismon.config.schema import Credentials, Deployment, Discovery, Target, Tls
from redismon.engine.core import Core
from redismon.facts.address import split_address
from redismon.facts.observations import FailureKind, Poll, Scrape
from redismon.storage.state import freeze, thaw
from tests.synthetic import INTERVAL, KB, World
from tests.synthetic_groups import verdict

LOGIN = Credentials(None, "secret")


class GuardedWorld(World):
    """Its polls obey the same decision as real ones."""

    def __init__(self):
        super().__init__()
        self.logins = set()
        self.real_hosts = {}  # from an announced host to the one that its replica connects from
        self.names = {}

    def may_log_in(self, address):
        host = split_address(address)[0]
        return Access(self.core.deployment).trusts(self.plan[address], self.names.get(host, host))

    def scrape(self, poll):
        access, (host, port) = Access(self.core.deployment), split_address(poll.address)
        ip = self.names.get(host, host)
        scrape = super().scrape(replace(poll, address=f"{ip}:{port}"))
        resolved = (scrape.address,) if ip != host else ()
        if scrape.failure is None and any(access.credentials(poll)):
            if not access.trusts(poll, ip):
                failure = access.unconfirmed(poll, ip)
                return Scrape(poll.address, self.now, self.now, failure=failure, resolved=resolved)
            self.logins.add(scrape.address)
        replies = dict(scrape.replies)
        for command in (each for each in replies if each.startswith("CLIENT LIST")):
            for announced, real in self.real_hosts.items():
                replies[command] = replies[command].replace(
                    f" addr={announced}:", f" addr={real}:", 1
                )
        return replace(scrape, address=poll.address, replies=replies, resolved=resolved)

    def restart(self, *, as_last_release=False, **changes):
        stored = msgpack.decode(freeze(self.core.memory))
        memory = thaw(msgpack.encode(without_trust(stored) if as_last_release else stored))
        memory.forget_the_present()
        self.core = Core(replace(self.core.deployment, **changes), INTERVAL, memory=memory)
        self._connections.clear()
        self.logins.clear()
        self.step([])
        return self


def without_trust(stored):
    if isinstance(stored, dict):
        newer = ("confirmed", "real_hosts") if "origin" in stored else ("was_reached",)
        return {key: without_trust(value) for key, value in stored.items() if key not in newer}
    return [without_trust(each) for each in stored] if isinstance(stored, list) else stored


def addresses(*servers):
    return {server.address for server in servers}


def with_unconfirmed_replica(**settings):
    world = GuardedWorld()
    unconfirmed = world.add(master := world.add(writes=10 * KB))
    world.real_hosts[split_address(unconfirmed.address)[0]] = "10.9.0.1"
    return world.watch(master, **settings).run(20), master, unconfirmed


def test_trust_does_not_pass_through_a_node_that_has_none():
    world, master, unconfirmed = with_unconfirmed_replica()  # read, since there is no password
    below = world.add(unconfirmed)
    assert below.address in world.run(20).nodes
    assert not world.may_log_in(below.address)
    world.restart(credentials=LOGIN).run(120)
    assert world.logins == {master.address}
    assert world.noise == []


@pytest.mark.parametrize("as_last_release", [False, True])
def test_a_node_that_was_read_before_pages_nobody_and_makes_no_stop_safe(as_last_release):
    world, master, unconfirmed = with_unconfirmed_replica()
    world.restart(credentials=LOGIN, as_last_release=as_last_release).run(60)
    assert (world.noise, list(world.links.values())) == ([], ["online"])
    assert world.finding("monitor_blind").node == unconfirmed.address
    assert not verdict(world, master).safe


def test_its_open_alert_ends_when_its_master_has_it_back():
    world, _, unconfirmed = with_unconfirmed_replica()
    unconfirmed.kill()
    assert world.run(30).firing("node_down")
    unconfirmed.restart()
    world.restart(credentials=LOGIN).run(90)
    assert [finding.rule for finding in world.firing()] == ["monitor_blind"]


def test_the_last_releases_page_about_its_login_ends():
    world, _, unconfirmed = with_unconfirmed_replica()
    unconfirmed.fails = FailureKind.AUTH
    assert world.run(30).report.pages
    unconfirmed.fails = None
    assert not world.restart(credentials=LOGIN, as_last_release=True).run(90).report.pages


@pytest.mark.parametrize("written", [None, ("10.0.0.1",)])
def test_the_line_in_the_finding_allows_it(written):
    world, _, unconfirmed = with_unconfirmed_replica(credentials=LOGIN)
    poll, ip = world.plan[unconfirmed.address], split_address(unconfirmed.address)[0]
    before = Discovery(allow=written, address_map={"a.test": "b.test"})
    deployment = replace(world.core.deployment, discovery=before)
    line = Access(deployment).unconfirmed(poll, ip).detail.partition("this line: ")[2]
    after = convert(yaml.safe_load(line)["discovery"], Discovery)
    assert unconfirmed.address in world.restart(discovery=after).run(4).logins
    assert after.address_map["a.test"] == "b.test"
    assert not Access(world.core.deployment).trusts(Poll("10.0.0.9:6379", ()), "10.0.0.9")


def test_one_connection_does_not_confirm_two_replicas():
    world = GuardedWorld()
    ordinary = world.add(master := world.add())
    world.watch(master, credentials=LOGIN).run(10)
    host = split_address(ordinary.address)[0]
    world.add(master, f"{host}:7000")
    world.real_hosts[host] = "10.9.0.1"
    assert world.run(20).logins == addresses(master, ordinary)


def test_a_name_is_checked_again_at_each_connection():
    world = GuardedWorld()
    replica = world.add(master := world.add(), listed_as="pod.test:6379")
    other = world.add()
    world.names["pod.test"] = world.real_hosts["pod.test"] = split_address(replica.address)[0]
    assert world.watch(master, credentials=LOGIN).run(10).logins == addresses(master, replica)
    world.names["pod.test"] = split_address(other.address)[0]
    assert other.address not in world.run(30).logins
    assert world.noise == []


def test_a_replica_that_returns_under_its_name_at_a_new_address_is_read():
    world = GuardedWorld()
    replica = world.add(master := world.add(), listed_as="pod.test:6379")
    world.names["pod.test"] = world.real_hosts["pod.test"] = split_address(replica.address)[0]
    world.watch(master, credentials=LOGIN).run(10)
    replica.address = "10.0.7.7:6379"
    world.names["pod.test"] = world.real_hosts["pod.test"] = "10.0.7.7"
    replica.restart()
    assert replica.address in world.run(20).logins


def test_a_master_that_a_proxy_has_left_is_still_read_at_its_own_address():
    world = GuardedWorld()
    replica = world.add(master := world.add())
    world.routes["10.0.5.5:6379"] = master
    world.watch("10.0.5.5:6379", credentials=LOGIN).run(20)
    replica.promote()
    master.follow(replica)
    world.routes["10.0.5.5:6379"] = replica
    assert world.run(30).links == {("10.0.5.5:6379", master.address): "online"}
    assert world.core.snapshot.nodes[master.address].current


def test_a_server_before_redis_5_is_asked_for_its_whole_client_list():
    world = GuardedWorld()
    replica = world.add(master := world.add(info={"redis_version": "4.0.14"}))
    assert world.watch(master, credentials=LOGIN).run(10).logins == addresses(master, replica)
    assert "CLIENT LIST" not in world.run(120).plan[master.address].commands


@pytest.mark.parametrize("kind", ["chain", "sentinel", "cluster"])
def test_the_last_releases_state_is_enough_while_the_only_target_is_down(kind):
    world = GuardedWorld()
    if kind == "cluster":
        target = world.cluster()[1][0]
    else:
        world.add(world.add(target := world.add()))
        target = world.sentinels(target)[0] if kind == "sentinel" else target
    world.watch(target).run(20)
    target.kill()
    world.restart(credentials=LOGIN, as_last_release=True).run(2)
    assert world.logins == addresses(*world.servers) - {target.address}


@pytest.mark.parametrize(
    ("tls", "host", "is_trusted"),
    [
        (None, "10.0.0.9", False),
        (Tls(), "10.0.0.9", True),
        (Tls(verify=False), "10.0.0.9", False),
        (Tls(), "seed.test", True),
        (Tls(), "anyones.test", False),
        (Tls(server_name="redis.test"), "anyones.test", True),
    ],
)
def test_a_public_certificate_for_an_announced_name_confirms_nothing(tls, host, is_trusted):
    access = Access(Deployment(name="test", targets=(Target("seed.test:6379"),), tls=tls))
    assert access.trusts(Poll(f"{host}:6380", ()), "10.0.0.9") is is_trusted

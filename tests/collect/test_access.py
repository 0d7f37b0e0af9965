"""The decision alone: nothing here is dialled."""

import pytest

from redismon.collect.access import Access
from redismon.config.loading import load_config
from redismon.config.schema import Credentials, Deployment, Discovery, Target
from redismon.facts.observations import Poll

DATA, SENTINEL, URL = (Credentials(None, word) for word in ("data", "sentinel", "url"))


def access(target=None, **fields):
    return Access(Deployment(name="test", targets=(target or Target("seed.test:6379"),), **fields))


@pytest.mark.parametrize(
    ("ip", "poll", "words"),
    [
        ("10.1.2.3", {}, None),
        ("fd12::1", {}, None),
        ("127.0.0.1", {"loopback_ok": True}, None),
        ("127.0.0.1", {}, "loopback"),
        ("::ffff:127.0.0.1", {}, "loopback"),
        ("203.0.113.9", {}, "discovery.allow"),
        ("203.0.113.9", {"mapped": True}, None),
        ("203.0.113.9", {"target": "seed.test:6379"}, None),
        ("169.254.7.7", {"target": "seed.test:6379"}, "link-local"),
        ("169.254.7.7", {"mapped": True}, "link-local"),
        ("fe80::1", {}, "link-local"),
        ("0.0.0.0", {"loopback_ok": True}, "not the address of one host"),
    ],
)
def test_default_allow_list(ip, poll, words):
    objection = access().objection(Poll("peer.test:6379", (), **poll), "peer.test", ip)
    assert objection is None if words is None else words in objection


def test_own_allow_list_replaces_the_default_and_never_permits_link_local():
    own = access(discovery=Discovery(allow=("203.0.113.0/24", "*.cache.test", "169.254.0.0/16")))

    def permits(host, ip):
        return own.objection(Poll(f"{host}:6379", ()), host, ip) is None

    assert permits("203.0.113.9", "203.0.113.9")
    assert permits("A.Cache.test", "198.51.100.1")
    assert not permits("10.1.2.3", "10.1.2.3")
    assert not permits("a.cache.test", "169.254.7.7")


def test_credentials_suit_the_kind_of_node():
    both = access(credentials=DATA, sentinel_credentials=SENTINEL)
    assert both.credentials(Poll("a:6379", ())) == [DATA]
    assert both.credentials(Poll("a:26379", (), sentinel=True)) == [SENTINEL]
    assert both.credentials(Poll("seed.test:6379", (), "seed.test:6379")) == [DATA, SENTINEL]


def test_peers_inherit_the_credentials_of_a_url():
    from_url = access(Target("seed.test:6379", credentials=URL))
    assert from_url.credentials(Poll("a:6379", ())) == [URL]


@pytest.mark.parametrize("ip", ["100.64.0.1", "100.127.255.254", "198.18.0.1", "198.19.7.7"])
def test_pod_networks_are_allowed_by_default(ip):
    assert access().objection(Poll(f"{ip}:6379", ()), ip, ip) is None


@pytest.mark.parametrize(
    "ip", ["100.100.100.200", "fd00:ec2::254", "169.254.169.254", "fd20:ce::254"]
)
def test_metadata_addresses_are_never_allowed(ip):
    assert "metadata" in access().objection(Poll("peer.test:6379", ()), "peer.test", ip)


@pytest.mark.parametrize("ip", ["34.118.224.7", "2001:db8:5:6::9"])
def test_the_line_that_an_objection_gives_allows_the_address(ip, tmp_path):
    poll = Poll("peer.test:6379", ())
    line = access().objection(poll, "peer.test", ip).partition("this line: ")[2]
    (path := tmp_path / "redismon.yml").write_text(f"deployments:\n  - targets: a\n    {line}\n")
    fixed = Access(load_config(path).deployments[0])
    assert [fixed.objection(poll, "peer.test", each) for each in (ip, "10.1.2.3")] == [None, None]

"""Certificates that end, and that are replaced while redismon's connection stays open."""

from datetime import UTC, datetime, timedelta

import pytest

from redismon.facts.clients import DAY
from tests.live.harness import matching, redismon
from tests.live.pager import Pager
from tests.live.pki import Pki


def in_days(days):
    return datetime.now(UTC) + timedelta(days=days)


def tls_server(lab, pki, ends):
    port = lab.port()
    server = lab.server(tls_port=port, tls_auth_clients="no", **pki.server)
    load(server, pki, ends)
    return server, f"127.0.0.1:{port}"


def load(server, pki, ends):
    """At the same path, so that no setting changes."""
    certificate, _ = pki.issue("redis.test", not_before=in_days(-30), not_after=ends)
    server.configure(tls_cert_file=certificate)


@pytest.mark.seconds(25)
@pytest.mark.parametrize("verify", [True, False])
def test_a_certificate_is_followed_through_its_replacements(lab, watch, verify):
    pki, pager = Pki(lab), Pager(lab)
    server, address = tls_server(lab, pki, in_days(90))
    tls = pki.client if verify else {"verify": False}
    daemon = watch(address, defaults=True, deployment={"tls": tls}, **pager.settings)
    daemon.wait_healthy()
    daemon.assert_silent(3)
    for days, severity in ((10, "warning"), (1, "critical")):
        load(server, pki, in_days(days))
        daemon.wait_firing("certificate_expiring", severity=severity)
        [left] = daemon.metric("redismon_certificate_remaining_seconds")
        assert left == pytest.approx(days * DAY, abs=120)
    load(server, pki, in_days(365 * 40))  # from 2050, a date has another form
    pager.assert_resolves_once(daemon)
    assert pager.only_incident()["labels"]["severity"] == "critical"


@pytest.mark.seconds(25)
@pytest.mark.parametrize("fault", ["expired", "foreign"])
def test_a_certificate_that_new_clients_refuse_is_one_page(lab, watch, fault):
    pki, pager = Pki(lab), Pager(lab)
    server, address = tls_server(lab, pki, in_days(90))
    daemon = watch(address, defaults=True, deployment={"tls": pki.client}, **pager.settings)
    daemon.wait_healthy()
    daemon.observe(3)
    if fault == "expired":
        load(server, pki, in_days(-1))
    else:
        Pki(lab).issue("redis.test", directory=pki.directory)
        server.configure(tls_cert_file=pki.server["tls_cert_file"])
    daemon.wait_firing("logins_failing")
    daemon.observe(4)
    [page] = pager.pages
    told = {"expired": "has expired", "foreign": "not from a trusted CA"}[fault]
    assert told in page["annotations"]["summary"]
    load(server, pki, in_days(90))
    pager.assert_resolves_once(daemon)


def test_a_check_and_a_replay_tell_of_it(lab):
    pki = Pki(lab)
    _, address = tls_server(lab, pki, in_days(5))
    config, recording = lab.directory() / "redismon.yml", lab.directory() / "tls.rec"
    config.write_text(str({"deployments": [{"targets": [address], "tls": pki.client}]}))
    redismon("record", "--config", config, "--duration", "3s", "--output", recording)
    for command in (("check", "--config", config), ("replay", recording)):
        [finding] = matching(
            redismon(*command, "--format", "json").findings, "certificate_expiring"
        )
        assert (finding["severity"], "ends in 5 days" in finding["summary"]) == ("warning", True)

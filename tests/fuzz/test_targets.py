"""The targets of `make fuzz` still run. Each raises on a finding."""

import pytest

from redismon.config.loading import load_config
from tests.fuzz import config, pastes, recordings, replies


@pytest.mark.parametrize("target", [replies, config, recordings, pastes], ids=lambda t: t.__name__)
def test_seeds_pass(target, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    seeds = list(target.seeds())
    assert len(seeds) > 10
    for seed in (b"", *seeds):
        target.run(seed)


def test_config_seeds_load_whole(monkeypatch):
    """Or the fuzzer would never get past the first refusal."""
    loaded = []
    monkeypatch.setattr(config, "load_config", lambda path: loaded.append(load_config(path)))
    monkeypatch.setattr(config, "UserError", ())
    for seed in config.seeds():
        config.run(seed)
    assert any(each.receivers and each.web.tls for each in loaded)

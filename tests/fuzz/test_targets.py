"""The targets of `make fuzz` still run. Each raises on a finding."""

import re
from pathlib import Path
from random import Random

import pytest

from redismon.config.loading import load_config
from tests.fuzz import admin, config, inventory, logs, pastes, recordings, replies

TARGETS = [replies, config, recordings, pastes, inventory, logs, admin]


@pytest.mark.parametrize("target", TARGETS, ids=lambda t: t.__name__)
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


@pytest.mark.parametrize("target", [inventory, logs, admin], ids=lambda t: t.__name__)
def test_damaged_seeds_pass(target, monkeypatch):
    monkeypatch.setenv("NO_COLOR", "1")
    random, seeds = Random(1), list(target.seeds())
    damaged = {target.mutate(random.choice(seeds), random) for _ in range(30)} - set(seeds)
    assert len(damaged) > 10
    for data in sorted(damaged):
        target.run(data)


def test_inventory_and_admin_seeds_get_past_the_parser():
    assert {each.name for seed in inventory.seeds() for each in inventory.run(seed)} == {
        "default",
        "café",
        "x",
    }
    assert {status for seed in admin.seeds() for status in admin.run(seed)} == {200, 400, 409}


def test_make_fuzz_runs_every_target():
    makefile = (Path(__file__).parents[2] / "Makefile").read_text()
    listed = re.search(r"FUZZ_TARGETS \?= (.*)", makefile)[1].split()
    assert listed == [target.__name__.rpartition(".")[2] for target in TARGETS]

from pathlib import Path

import click
import pytest

from redismon.cli.options import DURATION, target_options


@click.command()
@target_options
@click.option("--window", type=DURATION, default="5s")
def command(**values):
    return values


def test_values():
    values = command.main(["a", "b", "-c", "x.yml", "--no-discover"], standalone_mode=False)
    assert values == {
        "targets": ("a", "b"),
        "config_path": Path("x.yml"),
        "no_discover": True,
        "purpose": None,
        "window": 5.0,
    }


def test_bad_duration():
    with pytest.raises(click.BadParameter, match="expected a duration"):
        command.main(["--window", "soon"], standalone_mode=False)

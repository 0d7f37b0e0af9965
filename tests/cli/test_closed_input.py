import pytest

from redismon.cli.main import run


@pytest.mark.parametrize("command", ["explain", "replay"])
def test_closed_standard_input_is_named(command, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", None)
    assert run([command, "-"]) == 3
    assert "standard input: it is closed" in capsys.readouterr().err

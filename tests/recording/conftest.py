import json
from types import SimpleNamespace

import pytest

from redismon.cli.main import run
from tests.retelling import every_summary_can_be_retold  # noqa: F401


@pytest.fixture
def cli(capsys):
    def invoke(*arguments):
        code = run([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        assert "internal error" not in err
        report = json.loads(out) if out.startswith("{") else None
        return SimpleNamespace(code=code, out=out, err=err, report=report)

    return invoke


@pytest.fixture
def replayed(cli, tmp_path):
    """Replays these bytes as JSON."""

    def invoke(data, *arguments):
        (tmp_path / "input").write_bytes(data)
        return cli("replay", tmp_path / "input", "--format", "json", *arguments)

    return invoke

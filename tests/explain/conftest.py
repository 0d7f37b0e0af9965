import json
import socket

import pytest

from redismon.cli.main import run


class Verdict:
    def __init__(self, code, out, err):
        self.code, self.out, self.err = code, out, err

    @property
    def report(self):
        return json.loads(self.out)

    @property
    def rules(self):
        return {finding["rule"] for finding in self.report["findings"]}

    @property
    def faults(self):
        """The findings at the top level."""
        return [each for each in self.report["findings"] if each["caused_by"] is None]

    def only(self, rule):
        [finding] = [each for each in self.report["findings"] if each["rule"] == rule]
        return finding


@pytest.fixture
def explain(tmp_path, capsys, monkeypatch):
    """Runs the command on these texts, each in a file. Any socket is an error."""

    def refuse(*arguments):
        pytest.fail("explain opened a socket")

    def call(*texts, output="json"):
        paths = [tmp_path / f"paste{number}.txt" for number in range(len(texts))]
        for path, text in zip(paths, texts, strict=True):
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
        with monkeypatch.context() as patch:
            patch.setattr(socket.socket, "__init__", refuse)
            code = run(["explain", "--format", output, *map(str, paths)])
        verdict = Verdict(code, *capsys.readouterr())
        assert "internal error" not in verdict.err
        return verdict

    return call

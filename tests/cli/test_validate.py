import subprocess
import sys
from pathlib import Path

from redismon.cli.main import run

EXAMPLE = Path(__file__).parents[2] / "config/redismon.example.yml"


def test_example_is_valid(capsys):
    assert run(["validate", "--config", str(EXAMPLE)]) == 0
    assert capsys.readouterr().out == f"{EXAMPLE} is valid: 1 deployment, 1 target\n"


def test_error_goes_to_stderr(tmp_path, capsys):
    path = tmp_path / "c.yml"
    path.write_text("\nintervall: 2s\n")
    assert run(["validate", "-c", str(path)]) == 3
    message = f"redismon: {path}:2: intervall: unknown key; did you mean `interval`?\n"
    assert capsys.readouterr() == ("", message)


def test_certificates_are_loaded(tmp_path, capsys):
    path = tmp_path / "c.yml"
    path.write_text("deployments: [{name: pay, targets: a, tls: {ca_file: c.yml}}]")
    assert run(["validate", "-c", str(path)]) == 3
    assert f"deployment pay: tls.ca_file: {path} contains no certificate" in capsys.readouterr().err


def test_yaml_is_not_imported_without_a_file():
    code = (
        "import sys; from redismon.config.loading import load_config;"
        "load_config(None); print('yaml' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\n"

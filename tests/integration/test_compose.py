"""The Compose example, as far as it can be judged without a container engine."""

import shutil
import subprocess
from pathlib import Path

import yaml

from tests.live.harness import redismon

HOME = Path(__file__).parents[2] / "config" / "compose"
SERVICES = yaml.safe_load((HOME / "compose.yml").read_text())["services"]


def mounted(service):
    sources = (volume.split(":")[0] for volume in SERVICES[service].get("volumes", []))
    return [HOME / source for source in sources if source.startswith(".")]


def test_its_files_exist_and_its_ports_stay_on_loopback():
    assert (HOME / SERVICES["redismon"]["build"] / "Dockerfile").is_file()
    for name, service in SERVICES.items():
        assert all(file.is_file() for file in mounted(name))
        assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))


def test_its_programs_accept_their_files(tmp_path):
    assert redismon("validate", "--config", *mounted("redismon")).code == 0
    for file in mounted("prometheus"):
        shutil.copy(file, tmp_path)
    assert subprocess.call(["promtool", "check", "config", tmp_path / "prometheus.yml"]) == 0

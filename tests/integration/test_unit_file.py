"""The shipped unit, as systemd's own tools judge it."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

UNIT = Path(__file__).parents[2] / "config" / "redismon.service"

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="systemd is Linux's")


def analyze(*words):
    return subprocess.run(["systemd-analyze", *words], capture_output=True, text=True)


def test_it_verifies(tmp_path):
    unit = tmp_path / UNIT.name
    # The program must exist, and this is where it is installed for the tests.
    unit.write_text(UNIT.read_text().replace("/opt/redismon/bin", str(Path(sys.executable).parent)))
    done = analyze("verify", unit)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


def test_its_exposure_is_low():
    done = analyze("security", "--offline=true", UNIT)
    assert float(re.search(r"exposure level for \S+ ([\d.]+)", done.stdout)[1]) <= 2.0

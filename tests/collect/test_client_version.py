import subprocess
import sys

import pytest


@pytest.mark.parametrize("command", ["check", "run"])
def test_another_major_version_of_redis_py_is_named_at_the_start(tmp_path, command):
    (tmp_path / "redis.py").write_text('__version__ = "4.3.4"')
    script = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import redismon.__main__"
    arguments = [sys.executable, "-c", script, command, f"unix://{tmp_path}/none.sock"]
    done = subprocess.run(arguments, capture_output=True, text=True, timeout=60)
    assert done.returncode == 3
    assert done.stderr.startswith("redismon: redis-py 4.3.4 is installed, but")

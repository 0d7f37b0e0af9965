"""A slow disk for one server: a preloaded library that delays fsync on request."""

import shutil
import subprocess
import sys
from pathlib import Path

from redismon.errors import UserError

SOURCE = Path(__file__).with_name("slow_fsync.c")


class SlowDisk:
    def __init__(self, directory: Path) -> None:
        compiler = shutil.which("cc") or shutil.which("gcc")
        if sys.platform != "linux" or compiler is None:
            raise UserError("imitating a slow disk needs Linux and a C compiler (cc)")
        library = directory / "slow_fsync.so"
        built = subprocess.run(
            [compiler, "-shared", "-fPIC", "-o", library, SOURCE], capture_output=True, text=True
        )
        if built.returncode:
            raise UserError(f"could not compile {SOURCE.name}:\n{built.stderr}")
        self._order = directory / "delay"
        self.env = {"LD_PRELOAD": str(library), "SLOW_FSYNC_ORDER": str(self._order)}

    def slow(self, seconds: float, *, once: bool = False) -> None:
        """Delay every fsync; with `once`, only the server's next one, and none of its forks'."""
        draft = self._order.with_suffix(".new")
        draft.write_text(f"{round(seconds * 1000)} {int(once)}")
        draft.replace(self._order)

    def restore(self) -> None:
        self._order.unlink(missing_ok=True)

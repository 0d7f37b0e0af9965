"""Opening a stored file, replacing it, and moving it out of the way. Every call blocks."""

import os
import stat
from itertools import count
from pathlib import Path
from typing import BinaryIO


def open_regular(path: Path) -> BinaryIO:
    """A directory, a pipe or a device is never ours to read or move, so it counts as absent."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise FileNotFoundError
    return path.open("rb")


def replace_file(path: Path, data: bytes, draft: Path) -> None:
    """A crash at any moment leaves the old file or the new one. Only the owner can read it."""
    draft.unlink(missing_ok=True)
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def set_aside(path: Path, companions: tuple[str, ...] = ()) -> Path:
    """Renames a file that cannot be used, and those whose names add these suffixes to its name."""
    names = (path.with_name(f"{path.name}.unreadable-{number}") for number in count(1))
    aside = next(name for name in names if not os.path.lexists(name))
    for suffix in (*companions, ""):
        if os.path.lexists(f"{path}{suffix}"):
            Path(f"{path}{suffix}").rename(f"{aside}{suffix}")
    return aside

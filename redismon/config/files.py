"""Reading the files that a configuration consists of. Faults raise ValueError."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path

from redismon.config.encoding import encoding_of
from redismon.config.last_good import has_last_good, is_reload, or_last_good
from redismon.facts.quantities import KIB

MAX_SECRET_BYTES = 64 * KIB
_secret_files: ContextVar[dict[Path, object]] = ContextVar("secret_files")


def read_text(path: Path, limit: int) -> str:
    """The text, with Unix line ends and no byte order mark. Messages do not name the file."""
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise ValueError(f"cannot be read: {error.strerror}") from None
    if len(data) > limit:
        raise ValueError(f"is larger than the limit of {limit // KIB:,} KiB")
    return decode_text(data)


def decode_text(data: bytes) -> str:
    encoding = encoding_of(data)
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(encoding, "replace").count("\n") + 1
        raise ValueError(
            f"is not valid {error.encoding.upper()} at line {line}; save it as UTF-8"
        ) from None
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")


def version_of(path: Path) -> tuple[int, ...] | None:
    """It changes with the file, also where a symbolic link is pointed at another."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_ctime_ns


@contextmanager
def noting_secret_files() -> Iterator[dict[Path, object]]:
    """Gives the versions of the passwords and certificates that are read inside the block."""
    token = _secret_files.set({})
    try:
        yield _secret_files.get()
    finally:
        _secret_files.reset(token)


def _note(path: Path) -> None:
    _secret_files.get({}).setdefault(path, version_of(path))


def readable_file(path: Path) -> Path:
    """A certificate or key. After the first time, loading it reports what is wrong."""
    _note(path)
    return or_last_good(("file", path), partial(_readable_file, path), is_reported=False)


def _readable_file(path: Path) -> Path:
    try:
        # Without O_NONBLOCK, a named pipe would wait here for a writer.
        os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
    except OSError as error:
        raise ValueError(f"{path} cannot be read: {error.strerror}") from None
    if not os.path.isfile(path):
        raise ValueError(f"{path} is not a file")
    return path


def directory(path: Path) -> Path:
    """It need not exist yet. After the first time, writing to it reports what is wrong."""
    return or_last_good(("directory", path), partial(_directory, path), is_reported=False)


def _directory(path: Path) -> Path:
    if os.path.exists(path) and not os.path.isdir(path):
        raise ValueError(f"{path} is not a directory")
    return path


def read_password(path: Path, key: str = "password", parse: Callable[[str], str] = str) -> str:
    _note(path)
    return or_last_good((key, path), lambda: parse(_only_line(path, key)))


def _only_line(path: Path, key: str) -> str:
    # A pipe, as a shell makes for <(command), can be read once. Again, it could wait for ever.
    if is_reload() and os.path.exists(path) and not os.path.isfile(path):
        raise ValueError(f"{path} is not a file")
    # A name that leads nowhere may be the password itself, put under the wrong key.
    where = f" (in {path.parent})" if os.path.isdir(path.parent) else ""
    is_a_path = os.path.lexists(path) or has_last_good((key, path))
    name = str(path) if is_a_path else f"the file named here{where}"
    try:
        text = read_text(path, MAX_SECRET_BYTES)
    except ValueError as error:
        raise ValueError(f"{name} {error}") from None
    lines = [line for line in text.split("\n") if line.strip()]
    if not lines:
        raise ValueError(f"{path} is empty")
    if "\0" in text:
        raise ValueError(f"{path} contains a NUL character; save it as UTF-8")
    if len(lines) > 1:
        raise ValueError(f"{path} has {len(lines)} lines; it must contain only the {key}")
    # Spaces can be part of a password, and never of a URL.
    if key == "password" and lines[0] != lines[0].strip():
        raise ValueError(
            f"the {key} in {path} begins or ends with white space; remove that, "
            f"or give the {key} in quotes under `{key}`"
        )
    return lines[0].strip()


def read_credential(name: str, key: str = "password", parse: Callable[[str], str] = str) -> str:
    """A password that systemd passes with LoadCredential=."""
    directory = os.environ.get("CREDENTIALS_DIRECTORY")
    if "/" in name:
        raise ValueError(f"expected the name of a systemd credential; for a path use {key}_file")
    if not directory:
        raise ValueError(
            "CREDENTIALS_DIRECTORY is not set; systemd sets it for a unit with LoadCredential="
        )
    return read_password(Path(directory, name), key, parse)

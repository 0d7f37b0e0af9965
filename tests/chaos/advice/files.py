"""A server's files: its configuration, and the data that it has on disk."""

import re
import shlex
import shutil
import tempfile
from pathlib import Path

from tests.chaos.ledger import KEY_PREFIX

DATA = ("dump.rdb", "appendonly.aof", "appendonlydir")
# One line for each class of client, of which the last counts.
REPEATED = "client-output-buffer-limit"
# The keys are too short to be compressed, so an RDB file spells them out as an AOF does.
_KEY = re.compile(rb"((?:DEL|UNLINK)\r\n\$\d+\r\n)?(%s\d{6})" % re.escape(KEY_PREFIX).encode())


def set_directive(node, name, value):
    """`value` is as advice spells it. None removes the directive."""
    path = node.server.config_file
    lines = path.read_text().splitlines()
    if name != REPEATED:
        lines = [line for line in lines if line.split()[:1] != [name]]
    if value is not None and (name, words(value).lower()) != ("replicaof", "no one"):
        lines.append(f"{name} " + (words(value) or '""'))
    path.write_text("".join(f"{line}\n" for line in lines))


def words(value):
    """Without the quotes, which would make one argument of several."""
    return " ".join(shlex.split(str(value)))


def set_upstream(node, upstream):
    set_directive(node, "replicaof", upstream and f"{upstream.host} {upstream.port}")


def _data(directory):
    return [directory / name for name in DATA if (directory / name).exists()]


def move_data_away(node):
    aside = tempfile.mkdtemp(dir=node.server.directory)
    for path in _data(node.server.directory):
        shutil.move(path, aside)


def back_up(node):
    backup = Path(tempfile.mkdtemp(dir=node.server.directory))
    for path in _data(node.server.directory):
        (shutil.copytree if path.is_dir() else shutil.copy)(path, backup / path.name)
    return backup


def restore(node, backup):
    move_data_away(node)
    for path in _data(backup):
        shutil.move(path, node.server.directory)


def keys_on_disk(directory):
    """The writer's keys that either the RDB file or the AOF could give back."""
    rdb, single, parts = (directory / name for name in DATA)
    # The base file of an AOF sorts before the increments of its generation.
    return keys_in([rdb]) | keys_in([single, *sorted(parts.glob("*"))])


def keys_in(paths):
    keys = set()
    for path in filter(Path.is_file, paths):
        for deleted, key in _KEY.findall(path.read_bytes()):
            (keys.discard if deleted else keys.add)(key.decode())
    return keys


def break_saves(node):
    """A save ends by renaming its file, which fails if a directory has that name."""
    path = node.server.directory / DATA[0]
    while not path.is_dir():  # a save may put the file back in between
        path.unlink(missing_ok=True)
        try:
            path.mkdir()
        except FileExistsError:
            continue


def saves_are_broken(node):
    return (node.server.directory / DATA[0]).is_dir()


def mend_saves(node):
    if saves_are_broken(node):
        (node.server.directory / DATA[0]).rmdir()

"""The nodes of each incident, so that a search need not unpack its record. Every call blocks."""

import sqlite3
from collections.abc import Sequence
from contextlib import suppress

import msgspec

from redismon.storage.history_file import has_table

# Releases without this table ignore it, so it is no new format. The triggers are part of the
# file, and so no row outlives its record, whichever release replaces or deletes that.
_SCHEMA = (
    "CREATE TABLE incident_nodes (id TEXT PRIMARY KEY, nodes BLOB NOT NULL) WITHOUT ROWID",
    *(
        f"CREATE TRIGGER forget_nodes_on_{change} AFTER {change} ON incidents "
        f"BEGIN DELETE FROM incident_nodes WHERE id = {row}.id; END"
        for change, row in (("insert", "NEW"), ("update", "OLD"), ("delete", "OLD"))
    ),
)
_NODES = msgspec.json.Decoder(tuple[str, ...])


class NodeTable:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database, self._run = database, database.execute

    def put(self, incident_id: str, nodes: Sequence[str]) -> None:
        """After its record, in the same transaction."""
        if not has_table(self._database, "incident_nodes"):
            for statement in _SCHEMA:
                self._run(statement)
        row = incident_id, msgspec.json.encode(nodes)
        self._run("REPLACE INTO incident_nodes VALUES (?, ?)", row)

    def of(self, ids: Sequence[str]) -> dict[str, tuple[str, ...]]:
        """Without those that are missing or damaged. Their records have the same."""
        if not has_table(self._database, "incident_nodes"):
            return {}
        found, marks = {}, ", ".join("?" * len(ids))
        for name, data in self._run(f"SELECT * FROM incident_nodes WHERE id IN ({marks})", ids):
            with suppress(msgspec.MsgspecError, TypeError, UnicodeError):
                found[name] = _NODES.decode(data)
        return found

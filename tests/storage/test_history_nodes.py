"""The table that lets a search by node skip the records."""

import pytest
from msgspec.structs import replace

from redismon.report.history import Query
from redismon.storage.history_file import connect
from redismon.storage.history_tables import HistoryTables
from tests.history.stage import slow_link_record


@pytest.fixture(scope="module")
def record():
    return slow_link_record()


@pytest.fixture
def tables(record):
    tables = HistoryTables(connect(None))
    tables.put(record)
    yield tables
    tables.database.close()


def nodes(tables):
    [incident] = tables.incidents(Query(10, with_nodes=True))
    return incident.nodes


def test_a_search_unpacks_no_record(tables, record, monkeypatch):
    tables.put(replace(record, node="10.9.9.9:1"))
    monkeypatch.delattr(HistoryTables, "get")
    assert nodes(tables)[0] == "10.9.9.9:1"
    assert record.replica in nodes(tables)


@pytest.mark.parametrize(
    "change", ["DROP TABLE incident_nodes", "UPDATE incident_nodes SET nodes = 'damaged'"]
)
def test_without_a_good_row_the_record_names_the_nodes(tables, record, change):
    tables.database.execute(change)
    assert nodes(tables) == record.summary().nodes != ()


@pytest.mark.parametrize(
    "change", ["REPLACE INTO incidents SELECT * FROM incidents", "DELETE FROM incidents"]
)
def test_no_row_outlives_its_record_under_a_release_without_the_table(tables, change):
    tables.database.execute(change)
    assert tables.database.execute("SELECT * FROM incident_nodes").fetchall() == []

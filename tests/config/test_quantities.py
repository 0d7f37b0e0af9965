import pytest

from redismon.config import quantities as q


@pytest.mark.parametrize(
    ("parse", "text", "value"),
    [
        (q.parse_duration, "500ms", 0.5),
        (q.parse_duration, "2 s", 2),
        (q.parse_duration, "2", 2),
        (q.parse_duration, "1h 30M", 5400),
        (q.parse_duration, "1.5 minutes", 90),
        (q.parse_size, "64MB", 64 * 2**20),
        (q.parse_size, "64m", 64_000_000),
        (q.parse_size, "1.5 KiB", 1536),
        (q.parse_size, "010", 10),
        (q.parse_ratio, "30 %", 0.3),
        (q.parse_ratio, ".3", 0.3),
        (q.parse_integer, "1_000", 1000),
        (q.parse_number, "1e3", 1000),
        (q.parse_boolean, "Yes", True),
        (q.parse_boolean, "OFF", False),
    ],
)
def test_reads(parse, text, value):
    assert parse(text) == value


@pytest.mark.parametrize(
    ("parse", "text"),
    [(q.parse_duration, text) for text in ("", "-1s", "1,5s", "nan", "1e99", "1:30", "1m30", "2mb")]
    + [(q.parse_size, "1 000"), (q.parse_size, "9" * 5000), (q.parse_ratio, "30")]
    + [(q.parse_integer, "1.5"), (q.parse_number, "inf"), (q.parse_boolean, "maybe")],
    ids=lambda value: value[:10] if isinstance(value, str) else None,
)
def test_refuses(parse, text):
    with pytest.raises(ValueError, match=r"expected|must be"):
        parse(text)


@pytest.mark.parametrize(
    ("parse", "write", "texts"),
    [
        (q.parse_duration, q.write_duration, ["0s", "250ms", "1.5s", "90s", "2m", "1h", "7d"]),
        (q.parse_size, q.write_size, ["0", "17", "1k", "1kb", "64mb", "5m", "2gb"]),
        (q.parse_ratio, q.write_ratio, ["0%", "7%", "12.5%", "100%"]),
    ],
)
def test_writes_what_it_reads(parse, write, texts):
    assert [write(parse(text)) for text in texts] == texts

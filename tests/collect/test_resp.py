import asyncio

import pytest

from redismon.collect.resp import BadReply, ErrorReply, read_replies


class Dripping:
    """A stream that hands over at most `step` bytes a read."""

    def __init__(self, data, step):
        self.data, self.step = data, step

    async def read(self, size):
        return await self.readexactly(min(size, self.step, len(self.data)))

    async def readexactly(self, size):
        if size > len(self.data):
            raise asyncio.IncompleteReadError(self.data, size)
        taken, self.data = self.data[:size], self.data[size:]
        return taken


def read(data, count=1, step=1 << 20):
    replies = []
    asyncio.run(read_replies(Dripping(data, step), count, replies))
    return replies


@pytest.mark.parametrize("step", [1, 2, 7, 1000])
def test_every_type_in_pieces_of_any_size(step):
    data = b"+OK\r\n-ERR no\r\n:-5\r\n$-1\r\n$4\r\na\r\n\xff\r\n*0\r\n*2\r\n*1\r\n:1\r\n$0\r\n\r\n"
    replies = read(data, 7, step)
    assert replies == ["OK", "ERR no", -5, None, "a\r\n\ufffd", [], [[1], ""]]
    assert [isinstance(reply, ErrorReply) for reply in replies[:2]] == [False, True]


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"$2147483648\r\n", "2,147,483,648 bytes"),
        (b"*2147483648\r\n", "2,147,483,648 items"),
        (b"*1\r\n" * 50, "nests arrays"),
        (b"+" + b"x" * 100_000, "a line of over"),
        (b"$1e9\r\n", "malformed number"),
        (b":" + b"9" * 5000 + b"\r\n", "malformed number"),
        (b"HTTP/1.1 400 Bad Request\r\n", "HTTP"),
        (b"\x15\x03\x03\x00\x02\x02\x46", "TLS"),
        (b"SSH-2.0-OpenSSH\r\n", "does not use the Redis protocol"),
        (b"+OK\r\n+OK\r\n", "more than it was asked"),
        (b"*9\r\n" + (b"$1000000\r\n" + b"x" * 1_000_000 + b"\r\n") * 9, "limit of 8 MB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_replies_are_named(data, words):
    with pytest.raises(BadReply, match=words):
        read(data, step=8192)


@pytest.mark.parametrize("data", [b"", b"$10\r\nabc", b"*2\r\n:1\r\n"])
def test_reply_that_is_cut_short(data):
    with pytest.raises(EOFError):
        read(data)

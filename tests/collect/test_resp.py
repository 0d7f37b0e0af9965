import pytest

from redismon.collect.resp import BadReply, ErrorReply, read_replies


def read(data, count=1, step=1 << 20):
    """Hands over at most `step` bytes at a time."""
    reader = read_replies(count, replies := [])
    next(reader)
    with pytest.raises(StopIteration):
        for at in range(0, len(data) + step, step):
            reader.send(data[at : at + step])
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


@pytest.mark.parametrize("words", [["a", "", "é"], ["a\r\nb", "$1"], ["x" * 300, "y"], ["a", None]])
@pytest.mark.parametrize("step", [3, 1000])
def test_an_array_of_strings_reads_the_same_whatever_they_hold(words, step):
    packed = (b"$-1" if w is None else b"$%d\r\n%s" % (len(w.encode()), w.encode()) for w in words)
    data = b"\r\n".join([b"*%d" % len(words), *packed, b"+OK", b""])
    assert read(data, 2, step) == [words, "OK"]


def test_entries_of_command_info_are_read_once_and_right():
    def entry(name, category=b"@read"):
        head = b"*10\r\n$3\r\n%s\r\n:-2\r\n*1\r\n+fast\r\n" % name
        return head + b":1\r\n" * 3 + b"*1\r\n+%s\r\n" % category + b"*0\r\n" * 3

    data = b"*5\r\n" + entry(b"get") + entry(b"set") + b"$-1\r\n" + entry(b"del") + entry(b"ttl")
    [whole], [again] = read(data), read(data)
    assert [whole] == read(data, step=1) == read(data, step=100)
    assert [each and each[0] for each in whole] == ["get", "set", None, "del", "ttl"]
    assert whole[0] is again[0]
    assert read(data.replace(b"@read", b"@slow"))[0][0][6] == ["@slow"]


def test_subcommands_are_read_once_in_whatever_order_a_server_lists_them():
    def entry(name, *below):
        head = b"*10\r\n$%d\r\n%s\r\n:-2\r\n*0\r\n" % (len(name), name)
        return head + b":0\r\n" * 3 + b"*0\r\n" * 3 + b"*%d\r\n" % len(below) + b"".join(below)

    def reply(*order):
        return b"*2\r\n" + entry(b"acl", *[entry(b"acl|" + each) for each in order]) + entry(b"get")

    one, other = reply(b"log", b"list", b"cat"), reply(b"cat", b"log", b"list")
    assert read(one) == read(one, step=1) and read(other) == read(other, step=1)
    [[[*_, first], _]], [[[*_, second], _]] = read(one), read(other)
    assert [each[0] for each in second] == ["acl|cat", "acl|log", "acl|list"]
    assert first[0] is second[1]


@pytest.mark.parametrize("step", range(1, 32))
def test_strings_read_the_same_wherever_the_pieces_end(step):
    data = b"$4\r\na\r\n\xff\r\n$0\r\n\r\n-NO\r\n$2\r\nok\r\n"
    assert read(data, 4, step) == ["a\r\n\ufffd", "", "NO", "ok"]

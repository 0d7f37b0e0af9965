import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from redismon.facts.info import Info
from redismon.facts.sample import CommandStats, ReplicaLine
from redismon.parse.info import TooManyReplicas, parse_commandstats, parse_info

seeded = settings(derandomize=True, database=None, deadline=None, max_examples=60)
ODD = ["", "-1", "-2", "nan", "inf", "1e999", "1.5", "²", "null", "9" * 5000, str(2**64 - 1)]


def parsed(*lines):
    return parse_info("".join(f"{line}\r\n" for line in lines), 0)


# Another engine's version does change what the other fields mean.
FIELDS = sorted(set(Info.__struct_fields__) - {"dragonfly_version", "kvrocks_version"})


@seeded
@given(st.integers(0, 2**62), st.sampled_from(FIELDS), st.sampled_from(ODD))
def test_one_odd_field_spoils_no_other(offset, name, value):
    state = parsed(f"master_repl_offset:{offset}", "role:master", f"{name}:{value}")
    assert (state.offset, state.role) == (offset, "master")
    known = {field for field, read in structs.asdict(state.info).items() if read is not None}
    assert known <= {"master_repl_offset", "role", name}


@pytest.mark.parametrize("value", ODD)
def test_an_impossible_number_is_unknown(value):
    state = parsed(f"sync_full:{value}", f"slave0:ip=h,port=1,state=online,offset={value}")
    assert (state.info.sync_full, state.replicas[0].offset) == (None, None)


@pytest.mark.parametrize(("version", "major"), [("2.8.24", 2), ("10.0", 10), ("²", 0), ("", 0)])
def test_the_major_version(version, major):
    assert parsed(f"redis_version:{version}").major == major


@seeded
@given(
    st.lists(
        st.builds(
            ReplicaLine,
            host=st.ip_addresses().map(str) | st.just("redis-0.example.com"),
            port=st.integers(1, 65535),
            state=st.sampled_from(["online", "wait_bgsave", "send_bulk_and_stream"]),
            offset=st.integers(0, 2**62),
            lag=st.integers(0, 10**9),
        ),
        max_size=4,
    ),
    st.sampled_from(["", ",io-thread=0", ",type=replica"]),
)
def test_replica_lines_read_back(lines, tail):
    texts = [
        f"slave{n}:ip={r.host},port={r.port},state={r.state},offset={r.offset},lag={r.lag}{tail}"
        for n, r in enumerate(lines)
    ]
    assert parsed(*texts).replicas == tuple(lines)


@pytest.mark.parametrize(
    ("lines", "found"),
    [
        (["10.0.0.2,6379,online"], ["10.0.0.2:6379"]),
        (["ip=10.0.0.9,port=0,state=wait_bgsave", "ip=::1,port=1,state=online"], ["[::1]:1"]),
        (
            ["ip=h,port=1,state=x,type=rdb-channel", "ip=h,port=1,state=y,type=main-channel"],
            ["h:1"],
        ),
        (["ip=<b>,port=1,state=online"], ['"<b>":1']),
    ],
    ids=["positional", "backup tool", "two channels", "no host"],
)
def test_which_lines_are_replicas(lines, found):
    state = parsed(*(f"slave{n}:{line}" for n, line in enumerate(lines)))
    assert [line.address for line in state.replicas] == found


def test_too_many_replicas():
    with pytest.raises(TooManyReplicas):
        parsed(*(f"slave{n}:ip=h,port=1,state=online" for n in range(1025)))


def test_an_error_name_cannot_forge_a_field():
    state = parsed("role:master", "errorstat_x\nrole:slave", "errorstat_y\nsync_full:9")
    assert (state.role, state.info.sync_full) == ("master", None)


@pytest.mark.parametrize(("seconds", "read"), [(5, 5), (-1, None), (1_700_000_000, None)])
def test_a_link_that_was_never_up(seconds, read):
    state = parsed("uptime_in_seconds:100", f"master_link_down_since_seconds:{seconds}")
    assert state.link_down_seconds == read


@pytest.mark.parametrize("name", ["cluster", "cluster|slots"])
def test_commandstats_leave_out_monitors_and_wrappers(name):
    rows = {name: 80, "get": 20, "info": 900, "exec": 20, "client|list": 7}
    text = "".join(f"cmdstat_{n}:calls=2,usec={u},usec_per_call=1\r\n" for n, u in rows.items())
    assert parse_commandstats(text) == CommandStats(
        100, 80, 2, used=dict.fromkeys(rows, 2), costly={}, removals={}
    )
    assert parse_commandstats("") is None


def test_an_impossible_sum_is_unknown():
    huge = "9" * 18
    assert parsed("# Keyspace", *(f"db{n}:keys={huge}" for n in range(20))).keys is None
    for row in (f"calls=1,usec={huge}", f"calls={huge},usec=1"):
        assert parse_commandstats("".join(f"cmdstat_c{n}:{row}\r\n" for n in range(20))) is None


@pytest.mark.parametrize("name", ["fcall", "fcall_ro"])
def test_failed_function_calls(name):
    row = f"cmdstat_{name}:calls=9,usec=9,usec_per_call=1.00,rejected_calls=0,failed_calls=7\r\n"
    assert parse_commandstats(row).failed_function_calls == 7

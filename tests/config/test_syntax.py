import pytest
import yaml
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from redismon.config import syntax
from redismon.config.loading import MAX_TARGETS, load_config
from redismon.errors import UserError

CLEAN = "interval: 3s\ndeployments:\n  - name: caf\u00e9\n    targets: [a:1]\n    password: pw\n"


@pytest.mark.parametrize("loader", [yaml.SafeLoader, syntax._Loader])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r", "  \n\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_files_as_people_save_them(write, monkeypatch, encoding, newline, loader):
    expected = load_config(write(CLEAN))
    monkeypatch.setattr(syntax, "_Loader", loader)
    assert load_config(write(CLEAN.replace("\n", newline).encode(encoding))) == expected


def test_anchors_and_merges(write):
    text = """---
x-first: &first {password: one, discover: no}
x-second: &second {password: two, username: u}
deployments:
  - {name: a, targets: a, <<: [*first, *second]}
  - {password: own, <<: *first, name: b, targets: b}
---
"""
    a, b = load_config(write(text)).deployments
    assert (a.credentials.username, a.credentials.password, a.discover) == ("u", "one", False)
    assert (b.credentials.password, b.discover) == ("own", False)


def doubling(item):
    levels = (f"x-{n}: &a{n} {item.replace('N', str(n - 1))}\n" for n in range(1, 60))
    return "x-0: &a0 {k: v}\n" + "".join(levels)


REFUSED = {
    "indented with a tab": "deployments:\n\t- targets: a",
    "non-breaking": "deployments:\n\u00a0\u00a0targets: a",
    ":1: interval: not valid YAML: a non-breaking space": "interval:\u00a02s\nlisten: 1",
    "Markdown fence": "```yaml\ninterval: 2s\n```",
    "nested deeper": "x-a: " + "[" * 40 + "]" * 40,
    "IPv6": "deployments:\n  - targets: [::1]:6379",
    "second YAML document": "interval: 1s\n---\ninterval: 2s",
    "UTF-8 at line 2": b"interval: 1s\n# caf\xe9\n",
    ":2: the line contains a control": "interval: 1s\n\x1b",
    "no such anchor": "x-a: &a [*a]",
    "<< takes a mapping": "<<: 1",
    "deeper than 32": "x-a: " + "[" * 100_000,
    "aliases expanded": doubling("[*aN, *aN]"),
    "1,000,000 keys": doubling("{<<: [*aN, *aN]}"),
    "limit of 16,384 KiB": "#" * (syntax.MAX_FILE_BYTES + 1),
    "100,000 targets": "deployments: {targets: [" + "a," * (MAX_TARGETS + 1) + "]}",
}


@pytest.mark.parametrize("cause", REFUSED)
def test_refusals(write, refusal, cause):
    assert cause in refusal(load_config, write(REFUSED[cause]))


def test_unreadable_file(tmp_path, refusal):
    assert "No such file" in refusal(load_config, tmp_path / "absent")
    assert "Is a directory" in refusal(load_config, tmp_path)


def test_thousands_of_deployments(write):
    entries = (f"  - {{<<: *all, name: d{n}, targets: [a{n}, b{n}]}}\n" for n in range(5000))
    path = write("x-all: &all {password: p, labels: {team: t}}\ndeployments:\n" + "".join(entries))
    deployments = load_config(path).deployments
    assert (len(deployments), deployments[-1].targets[1].address) == (5000, "b4999:6379")


@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.integers(0, len(CLEAN)), st.text(" \n\t:-[]{},&*!#|>'\"%@\\?<$a0~", max_size=6))
def test_a_damaged_file_loads_or_is_refused_by_name(write, position, damage):
    path = write(CLEAN[:position] + damage + CLEAN[position:])
    try:
        assert load_config(path).deployments
    except UserError as error:
        assert str(error).startswith(f"{path}:")

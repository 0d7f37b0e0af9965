"""The manual names what the code has, and its links lead somewhere."""

import json
import re
import shlex
import textwrap
import tomllib
from itertools import pairwise
from pathlib import Path

import click
import pytest

from redismon.cli.main import COMMANDS, cli, run
from redismon.config.loading import load_config
from redismon.config.schema import Web
from redismon.facts.events import Event, EventKind
from redismon.facts.observations import FailureKind
from redismon.output.json_report import report_document
from redismon.output.trends import Trends
from redismon.rules.base import RuleSettings
from redismon.rules.registry import RULES
from redismon.web.admin import add_admin_routes
from redismon.web.http import make_app
from redismon.web.openapi.document import openapi_json
from redismon.web.post_mortem.routes import add_history_routes
from redismon.web.review.routes import add_review_routes
from tests import reports

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
INDEX, *_ENTRIES = re.split(r"^## ", (ROOT / "docs/runbook.md").read_text(), flags=re.M)
RUNBOOK = dict(entry.split("\n", 1) for entry in _ENTRIES)
COMMAND = re.compile(r"(?:^|[$|] )redismon ([^#&|\n]+)", flags=re.M)


def test_runbook_has_an_entry_for_each_rule():
    assert list(RUNBOOK) == list(RULES)
    for entry in RUNBOOK.values():
        lead_ins = re.findall(r"^\*\*(.*?):\*\*", entry, flags=re.M)
        assert lead_ins == ["What it means", "How to confirm it", "What to do"]


def test_runbook_begins_with_an_index_of_the_rules():
    assert sorted(re.findall(r"\[(\w+)\]\(#\1\)", INDEX)) == sorted(RULES)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), flags=re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("rule", RULES.values(), ids=RULES)
def test_runbook_explains_each_threshold(rule):
    own = set(rule.settings.__struct_fields__) - set(RuleSettings.__struct_fields__)
    assert [name for name in sorted(own) if f"`{name}`" not in RUNBOOK[rule.id]] == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), anchor


def manual(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def section(name, heading):
    return manual(name).split(f"## {heading}\n")[1].split("\n## ")[0]


def spans(text):
    return re.findall(r"`([^`\n]+)`", re.sub(r"```.*?```", "", text, flags=re.S))


def rows(text):
    """The cells of each table row that starts with a name in code."""
    return [line[2:-1].split("| ") for line in text.splitlines() if line.startswith("| `")]


def first_column(text):
    return [name for cells in rows(text) for name in spans(cells[0])]


def examples(languages, holding=""):
    fence = rf"```(?:{languages})\n(.*?)```"
    return [
        pytest.param(block, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, block in enumerate(
            map(textwrap.dedent, re.findall(fence, page.read_text(), flags=re.S))
        )
        if re.search(holding, block)
    ]


def command_named(name):
    return cli.get_command(click.Context(cli), name)


def test_readme_lists_every_page_and_command():
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []
    assert set(COMMANDS) <= set(spans(readme.split("## Manual")[1]))


def test_each_task_leads_to_the_next():
    table = PAGES[0].read_text().split("| Task |")[1].split("\n\n")[0]
    tasks = re.findall(r"\(docs/([\w-]+)\.md\)", table)
    assert len(tasks) >= 6
    for task, following in pairwise(tasks):
        assert f"({following}.md)" in manual(task).rpartition("\nNext: ")[2]


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_is_on_the_page_of_its_command(name):
    text = {
        "check": section("checking", "check"),
        "failover-check": section("checking", "failover-check"),
        "maintenance": manual("maintenance"),
        "forget": manual("maintenance"),
        "history": manual("after-an-incident"),
        "review": manual("review"),
        "run": manual("operating"),
        "record": section("recordings", "Record"),
        "replay": section("recordings", "Replay"),
        "explain": manual("explain"),
        "validate": manual("configuration"),
        "rules": manual("configuration"),
        "test-alert": manual("first-page"),
        "demo": manual("install"),
    }[name]
    command = command_named(name)
    options = [
        p for each in (command, *getattr(command, "commands", {}).values()) for p in each.params
    ]
    flags = {flag for each in options for flag in each.opts if flag[:2] == "--"}
    assert flags <= set(re.findall(r"--[a-z-]+", text))


@pytest.mark.parametrize("block", examples("sh|console", holding=COMMAND))
def test_example_commands_parse(block):
    for line in COMMAND.findall(block):
        name, *arguments = shlex.split(line)
        command = command_named(name)
        if isinstance(command, click.Group):
            command = command.commands[arguments.pop(0)]
        _, left_over, _ = command.make_parser(click.Context(command)).parse_args(arguments)
        assert left_over == [], line


@pytest.mark.parametrize("text", examples("yaml"))
def test_example_configurations_are_valid(text, tmp_path, monkeypatch, capsys):
    (tmp_path / "redis.password").write_text("secret")
    (tmp_path / "admin.token").write_text("secret")
    (tmp_path / "web.password").write_text("secret")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path))
    (tmp_path / "redis-a.json").write_text('[{"targets": ["redis-a"]}]')
    text = text.replace("/etc/prometheus/targets", str(tmp_path))
    (path := tmp_path / "redismon.yml").write_text(text)
    assert run(["validate", "--config", str(path)]) == 0, capsys.readouterr().err


@pytest.mark.parametrize(
    ("heading", "holder"),
    [
        ("Top level", lambda keys: keys),
        ("A deployment", lambda keys: keys["deployments"][0]),
        ("The recorder", lambda keys: keys),
    ],
    ids=["top", "deployment", "recorder"],
)
def test_writing_out_a_stated_default_changes_nothing(heading, holder, tmp_path):
    def load(key=None, value=None):
        deployment = {"targets": "a", "tls": {"server_name": "a"}}
        keys = {"deployments": [deployment], "recorder": {"directory": "."}}
        if key:
            *parents, last = key.split(".")
            place = holder(keys)
            for parent in parents:
                place = place.setdefault(parent, {})
            place[last] = value
        (path := tmp_path / "redismon.yml").write_text(json.dumps(keys))
        return load_config(path)

    defaults = {
        spans(key)[0]: literal[1]
        for key, default, _ in rows(section("configuration", heading))
        if (literal := re.fullmatch("`([^`]+)` ", default))
    }
    defaults.pop("tls", None)  # on here, so that the keys under it can be tried
    assert len(defaults) >= 4
    assert [key for key, value in defaults.items() if load(key, value) != load()] == []


def test_routes():
    app = make_app(reports.FixedMonitor(), Trends(), Web)
    add_admin_routes(app, None, reports.FixedMonitor(), Web)
    add_history_routes(app, None)
    add_review_routes(app, None)
    routes = {resource.canonical for resource in app.router.resources()}
    assert {name for name in first_column(manual("metrics")) if name[0] == "/"} == routes
    served = {(each.resource.canonical, each.method.lower()) for each in app.router.routes()}
    paths = json.loads(openapi_json())["paths"]
    described = {(path, method) for path in paths for method in paths[path]}
    assert described == {(path, method) for path, method in served if method != "head"}


def test_json_fields():
    parts = [reports.node()], [reports.link()], [reports.finding()]
    events = (Event(EventKind.RESTARTED, reports.NOW, reports.MASTER),)
    document = report_document(
        reports.report(*parts, unchecked=(reports.unchecked(),), events=events)
    )
    text = section("checking", "The JSON report")
    assert set(document) <= set(first_column(text))
    described = {key.strip("` "): re.sub(r"\(.*?\)", "", holds) for key, holds in rows(text)}
    for key in ("nodes", "links", "findings", "unchecked", "events"):
        assert spans(described[key]) == list(document[key][0])


def test_failure_kinds_of_a_recording():
    sentence = manual("recordings").split("A failure's `kind` is")[1].split(".")[0]
    assert spans(sentence) == list(FailureKind)


def test_kinds_of_event():
    routine = {EventKind.FORKED, EventKind.SAVE_FINISHED}
    assert set(first_column(section("history", "Events"))) == set(EventKind) - routine


def test_layers():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]
    table = rows(section("development", "The path of the data"))
    assert [" | ".join(spans(cells[0])) for cells in table] == contracts["contracts"][0]["layers"]


def test_make_targets_exist():
    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), flags=re.M)
    text = "\n".join(page.read_text() for page in PAGES)
    assert set(re.findall(r"(?:^|`)make ([a-z-]+)", text, flags=re.M)) <= set(targets)

import yaml

from redismon.cli.main import run
from redismon.config.loading import load_thresholds
from redismon.rules.registry import RULES


def test_output_reads_back_as_the_defaults(tmp_path, capsys):
    assert run(["rules"]) == 0
    path = tmp_path / "c.yml"
    path.write_text(capsys.readouterr().out)
    rules = load_thresholds(path).rules
    assert "link_down" in rules
    assert rules == {
        rule_id: rule.settings(has_chosen_hold=True) for rule_id, rule in RULES.items()
    }


def test_config_shows_what_is_in_effect(tmp_path, capsys):
    path = tmp_path / "c.yml"
    path.write_text("""
rules: {link_down: {for: 120}}
deployments:
  - {name: a, targets: a, password_file: absent, rules: {link_down: {enabled: no}}}
  - {name: b, targets: b}
""")
    assert run(["rules", "--config", str(path)]) == 0
    shown = yaml.safe_load(capsys.readouterr().out)
    assert shown["rules"]["link_down"]["for"] == "2m"
    assert shown["deployments"] == [{"name": "a", "rules": {"link_down": {"enabled": False}}}]

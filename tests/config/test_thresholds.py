import pytest

from redismon.config.loading import load_config, load_thresholds
from redismon.facts.quantities import Duration, Ratio, Size
from redismon.rules.base import Rule, RuleSettings
from redismon.rules.registry import RULES


class Settings(RuleSettings, frozen=True, kw_only=True):
    for_: Duration = 7.0
    floor: Size = 1
    share: Ratio = 0.5


@pytest.fixture(autouse=True)
def sample_rule(monkeypatch):
    monkeypatch.setitem(RULES, "sample", Rule("sample", "", Settings, list, print))


def test_deployment_overrides_key_by_key(write):
    path = write("""
rules: {sample: {for: 1m, floor: 2kb}}
deployments:
  - {name: a, targets: a, rules: {sample: {for: 0s, share: 30%}}}
  - {name: b, targets: b, rules: {sample: off}}
  - {name: c, targets: c}
""")
    assert [each.rules["sample"] for each in load_config(path).deployments] == [
        Settings(for_=0, floor=2048, share=0.3),
        Settings(for_=60, floor=2048, enabled=False),
        Settings(for_=60, floor=2048),
    ]
    assert load_config(path, ["x"]).deployments[0].rules["sample"].for_ == 60


def test_thresholds_need_no_secrets(write):
    path = write("""
rules: {sample: {floor: 5}}
deployments:
  - name: a
    targets: ${NOT_SET}
    password_file: absent
    tls: {ca_file: absent}
    rules: {sample: {share: 1}}
""")
    thresholds = load_thresholds(path)
    assert thresholds.of("a") == {"sample": Settings(floor=5, share=1)}
    assert thresholds.of("other") == {"sample": Settings(floor=5)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("rule: {}", "rule: unknown key; did you mean `rules`?"),
        ("rules: {sampel: {}}", "rules.sampel: unknown rule; did you mean `sample`?"),
        ("rules: {sample: {flor: 1}}", "rules.sample.flor: unknown key; did you mean `floor`?"),
        ("rules: {sample: {share: 30}}", "rules.sample.share: expected a share"),
        ("rules: {sample: 5s}", "rules.sample: expected settings"),
    ],
)
def test_errors(write, refusal, text, message):
    assert refusal(load_thresholds, write(text)).startswith(f"redismon.yml:1: {message}")


@pytest.mark.parametrize(("keys", "is_chosen"), [("for: 1s", False), ("keep_firing_for: 0s", True)])
def test_a_hold_is_chosen_even_if_it_equals_the_default(write, keys, is_chosen):
    path = write(f"rules: {{sample: {{{keys}}}}}\ndeployments: [{{targets: a}}]")
    assert load_config(path).deployments[0].rules["sample"].has_chosen_hold == is_chosen

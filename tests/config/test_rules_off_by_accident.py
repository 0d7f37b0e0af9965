"""A value with which a rule or the recorder would do nothing is an error."""

import pytest
from msgspec import inspect
from msgspec.structs import replace

from redismon.config.decoding import fields_of, unwrap
from redismon.config.loading import load_config, load_thresholds
from redismon.config.schema import Deployment
from redismon.errors import UserError
from redismon.recording.translate import deployment_of, start_record
from redismon.rules.registry import RULES
from redismon.tracking.history import EVENTS_OF_A_KIND
from tests.synthetic import pair

NUMBERS = [
    (rule_id, key)
    for rule_id, rule in RULES.items()
    for key, field in fields_of(rule.settings).items()
    if isinstance(unwrap(field.type)[0], inspect.IntType | inspect.FloatType)
]
# With 0 for one of these the rule still fires. A new threshold goes here, or gets a limit.
ZERO_WORKS = {
    *("for", "keep_firing_for", "quiet", "min_duration", "resync_wait", "sync_stalled_after"),
    *("stuck_after", "max_duration", "max_busy_ratio", "fork_pause", "slow_poll", "max_block"),
    *("min_bytes", "min_lag", "max_lag", "critical_lag", "silence", "min_replicas", "min_backlog"),
    *("min_share", "min_calls_per_second", "busy_cores", "max_blocked_ratio", "max_pause"),
    *("share", "min_keys"),
    *("max_used", "warn_within", "critical_within"),
}


@pytest.fixture
def load(write):
    return lambda rule, keys: load_thresholds(write(f"rules:\n  {rule}: {{{keys}}}")).rules[rule]


def test_zero_is_refused_wherever_it_would_turn_a_rule_off(load, refusal):
    for rule, key in NUMBERS:
        if key in ZERO_WORKS:
            assert load(rule, f"{key}: 0").enabled
            continue
        message = refusal(load, rule, f"{key}: 0")
        assert message.startswith(f"redismon.yml:2: rules.{rule}.{key}: ")
        assert f"To turn the rule off, write `{rule}: false`" in message


@pytest.mark.parametrize("value", ["-1", ".nan", "nan", ".inf", "inf", "1e999", "never", "off"])
def test_what_is_no_amount_is_refused_everywhere(load, refusal, value):
    for rule, key in NUMBERS:
        assert f"rules.{rule}.{key}: " in refusal(load, rule, f"{key}: {value}")


@pytest.mark.parametrize(
    ("rule", "key", "refused", "accepted"),
    [
        ("link_flapping", "count", 65, 64),
        ("restart_loop", "count", 65, 64),
        ("full_resync_loop", "count", 65, 64),
        ("link_flapping", "window", "5ms", "1s"),
        ("full_resync_loop", "max_gap", "120ms", "120m"),
        ("cluster_slots_cpu", "min_share", 1, "99%"),
        ("server_blocked", "max_busy_ratio", "100%", "99%"),
        ("writes_lost", "for", "10m", "9m"),
        ("server_blocked", "for", "2m", "1m"),
    ],
)
def test_what_can_never_be_reached(load, refusal, rule, key, refused, accepted):
    message = refusal(load, rule, f"{key}: {refused}")
    assert f"rules.{rule}.{key}: " in message
    assert f"`{rule}: false`" in message
    assert load(rule, f"{key}: {accepted}").enabled


def test_the_largest_count_can_be_reached():
    settings = RULES["link_flapping"].settings(count=EVENTS_OF_A_KIND)
    world, _, replica = pair(settings={"rules": {"link_flapping": settings}})
    for _ in range(EVENTS_OF_A_KIND):
        replica.disconnect()
        world.run(4)
    assert world.finding("link_flapping").replica == replica.address


def test_a_rule_that_is_off_may_have_any_value_until_a_deployment_turns_it_on(write):
    text = "rules: {link_flapping: {enabled: false, window: 0}}\ndeployments:\n  - targets: a\n"
    assert not load_config(write(text)).deployments[0].rules["link_flapping"].enabled
    with pytest.raises(UserError, match=r":4: .*rules.link_flapping: `window` must be longer"):
        load_config(write(text + "    rules: {link_flapping: true}"))


def test_a_recording_keeps_the_settings_that_it_was_made_with():
    start = start_record(Deployment(name="a", targets=()), 2.0)
    start = replace(start, rules={"link_flapping": {"window": 0, "count": 100}})
    assert deployment_of(start).rules["link_flapping"].window == 0


@pytest.mark.parametrize("key", ["max_disk", "max_memory"])
@pytest.mark.parametrize("value", [0, 500])
def test_a_recorder_with_no_room(write, refusal, key, value):
    path = write(f"deployments: [{{targets: a}}]\nrecorder: {{directory: r, {key}: {value}}}")
    message = refusal(load_config, path)
    assert message.startswith(f"redismon.yml:2: recorder.{key}: ")
    assert "To turn the recorder off" in message

from types import SimpleNamespace

from redismon.collect import load
from redismon.collect.work_scheduler import WorkScheduler


def fake_clocks(monkeypatch):
    clocks = SimpleNamespace(now=100.0, cpu=0.0)
    fake = SimpleNamespace(monotonic=lambda: clocks.now, process_time=lambda: clocks.cpu)
    monkeypatch.setattr(load, "time", fake)
    return clocks


def test_load_is_high_under_a_cpu_limit_when_evaluation_waits(monkeypatch):
    clocks = fake_clocks(monkeypatch)
    gauge = load.CpuLoad(SimpleNamespace(longest_wait=lambda: 1.0))
    clocks.now, clocks.cpu = clocks.now + 1, 0.25
    assert gauge.is_high()


def test_load_is_high_from_a_busy_second_until_ten_calm_ones_have_passed(monkeypatch):
    clocks = fake_clocks(monkeypatch)
    gauge = load.CpuLoad(WorkScheduler())

    def after_a_second(share):
        clocks.now, clocks.cpu = clocks.now + 1, clocks.cpu + share
        return gauge.is_high()

    assert [after_a_second(0.5), after_a_second(0.9)] == [False, True]
    assert [after_a_second(0.1) for _ in range(10)] == [True] * 9 + [False]

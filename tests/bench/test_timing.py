import copy
import random
import types

import numpy as np
import pytest

from tilewright.bench import timing
from tilewright.bench.restoring_timer import Arguments, SteadyTimer
from tilewright.bench.timing import in_turns, median_interval
from tilewright.frontends.text import read
from tilewright.ir.entry import find_entry


class Machine:
    """A clock that only timers advance, on a machine whose speed wanders."""

    def __init__(self, seed=0):
        self.now, self.calls, self._pace, self._random = 0.0, [], 1.0, random.Random(seed)
        self.stolen_s, self.usage = 0.0, types.SimpleNamespace(ru_nivcsw=0, ru_nvcsw=0)

    def timer(self, name, seconds):
        def run(calls):
            if self._random.random() < 0.05:
                self._pace = self._random.uniform(1, 2.4)
            took = calls * seconds * self._pace * self._random.uniform(1, 1.05)
            self.now += took
            self.calls.append(name)
            return took

        return run


@pytest.fixture
def machine(monkeypatch):
    machine = Machine()
    clocks = types.SimpleNamespace(
        perf_counter=lambda: machine.now, thread_time=lambda: machine.now - machine.stolen_s
    )
    monkeypatch.setattr(timing, "time", clocks)
    monkeypatch.setattr(timing.resource, "getrusage", lambda _: copy.copy(machine.usage))
    return machine


def test_a_ratio_survives_a_machine_that_swings(machine):
    samples = in_turns({"a": machine.timer("a", 1e-5), "b": machine.timer("b", 1.3e-5)}, 0.5)
    ratio = samples["b"].over(samples["a"])
    assert 1.27 < ratio.ci95[0] < ratio.value < ratio.ci95[1] < 1.33
    assert 0.5 <= machine.now < 0.55


@pytest.mark.parametrize(("waits", "seconds"), [(0, 0.01), (1, 0.03)])
def test_time_lost_to_another_process_is_left_out_unless_the_thread_waited(machine, waits, seconds):
    def preempted(calls):
        machine.now += 0.03 * calls
        machine.stolen_s += 0.02 * calls
        machine.usage.ru_nivcsw += 1
        machine.usage.ru_nvcsw += waits
        return 0.03 * calls

    assert in_turns({"only": preempted}, 0.5)["only"].median_s == pytest.approx(seconds)


def test_a_slow_baseline_does_not_take_the_kernels_time(machine):
    samples = in_turns({"fast": machine.timer("a", 1e-6), "slow": machine.timer("b", 0.1)}, 1.5)
    assert len(samples["fast"].by_turn) > 2 * len(samples["slow"].by_turn) >= 12


def test_a_call_longer_than_the_run_is_warmed_up_and_timed_once(machine):
    in_turns({"only": machine.timer("only", 10)}, 0.5)
    assert machine.calls == ["only", "only"]


@pytest.mark.parametrize("count", [6, 10, 25, 60])
def test_the_interval_holds_the_true_median_95_times_in_100(count):
    draws = np.random.default_rng(count).lognormal(0, 1, (1000, count))
    assert 945 <= sum(low <= 1 <= high for low, high in map(median_interval, draws)) < 1000


@pytest.mark.parametrize("factor", [0.5, 2.0])
def test_repeated_updates_never_reach_infinity_or_the_subnormals(factor):
    module = read("func.func @f(%x: memref<4xf32>) { return }", {}).module
    arguments = Arguments(find_entry(module, None), [np.ones(4, "f4")])
    (x,), seen = arguments.for_call, []

    def scale(calls):
        for _ in range(calls):
            np.multiply(x, factor, out=x)
            seen.append(x[0])
        return float(calls)

    timer = SteadyTimer(scale, arguments)
    with np.errstate(all="ignore"):
        timer(1000)
    seen.clear()
    assert timer(1000) == len(seen) == 1000
    assert np.finfo("f4").smallest_normal <= min(seen) <= max(seen) < np.inf


def test_a_pool_that_still_spins_does_not_slow_the_next_ones_samples(machine):
    idle_since = {}

    def timer(name, other):
        def run(calls):
            is_crowded = machine.now < idle_since.get(other, -1) + 0.1
            took = calls * (3e-3 if is_crowded else 1e-3)
            idle_since[name] = machine.now = machine.now + took
            return took

        return run

    samples = in_turns({"a": timer("a", "b"), "b": timer("b", "a")}, 0.5, threads=2)
    assert [*samples["a"].by_turn.values(), *samples["b"].by_turn.values()] == [1e-3] * 12

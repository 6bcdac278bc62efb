"""Proposes the next candidate, with Optuna's tree-structured Parzen estimator."""

import math
import random

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, IntDistribution
from optuna.trial import TrialState, create_trial

from tilewright.strategy.values import Parameters
from tilewright.tuning.spaces import Space, are_numbers, size_of

SEED = 2021
RANDOM_TRIALS = 10

# For each parameter, a position among its choices.
Point = tuple[int, ...]


class Sampler:
    """Proposes no candidate twice. Optuna and the best candidate's neighbours take turns."""

    def __init__(self, space: Space) -> None:
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self._space = space
        self._distributions: dict[str, BaseDistribution] = {
            name: IntDistribution(0, len(values) - 1)
            if are_numbers(values)
            else CategoricalDistribution(range(len(values)))
            for name, values in space.choices.items()
        }
        estimator = optuna.samplers.TPESampler(seed=SEED, n_startup_trials=RANDOM_TRIALS)
        self._study = optuna.create_study(sampler=estimator)
        self._random = random.Random(SEED)
        self._costs: dict[Point, float] = {}

    def propose(self) -> Parameters | None:
        """None once the whole space has been tried."""
        if not self._costs:
            return self._space.centre
        if len(self._costs) == size_of(self._space):
            return None
        point = self._ask() if len(self._costs) % 2 else None
        if point is None or point in self._costs:
            point = self._nearest_untried()
        choices = self._space.choices.items()
        return {name: values[index] for (name, values), index in zip(choices, point, strict=True)}

    def record(self, params: Parameters, cost: float) -> None:
        """An infinite cost is that of a candidate that could not run."""
        positions = {
            name: list(map(repr, values)).index(repr(params[name]))
            for name, values in self._space.choices.items()
        }
        self._costs[tuple(positions.values())] = cost
        trial = create_trial(
            params=positions,
            distributions=self._distributions,
            state=TrialState.COMPLETE if math.isfinite(cost) else TrialState.PRUNED,
            value=cost if math.isfinite(cost) else None,
        )
        self._study.add_trial(trial)

    def _ask(self) -> Point:
        trial = self._study.ask(self._distributions)
        self._study.tell(trial, state=TrialState.FAIL)  # `record` adds what was really tried.
        return tuple(trial.params[name] for name in self._distributions)

    def _nearest_untried(self) -> Point:
        """One step from the best point that still has such a neighbour."""
        sizes = [len(values) for values in self._space.choices.values()]
        for point in sorted(self._costs, key=self._costs.__getitem__):
            neighbours = [
                (*point[:axis], index, *point[axis + 1 :])
                for axis, size in enumerate(sizes)
                for index in (point[axis] - 1, point[axis] + 1)
                if 0 <= index < size
            ]
            if untried := [found for found in neighbours if found not in self._costs]:
                return self._random.choice(untried)
        raise AssertionError("an untried point always borders on a tried one")

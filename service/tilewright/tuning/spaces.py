"""The candidates of a search."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from tilewright import strategy, targets
from tilewright.pipeline.transformation import Transformation
from tilewright.protocol import CompileRequest, TuneRequest
from tilewright.protocol.requests import strategy_of
from tilewright.strategy import Step, Strategy
from tilewright.strategy.steps import Auto, Promote
from tilewright.strategy.values import Parameters, ParameterValue
from tilewright.tuning.common import compile_request

# The keys of a step that hold sizes, and those of them that only repeat a later step's tile.
SIZE_KEYS = ("inner_tiles", "sizes", "tiles", "factor")
PANELS = "inner_tiles"
TUNED = "Tuned from the steps that auto picks"
# For a loop that a cache tile leaves whole.
BLOCKS: list[ParameterValue] = [128, 256, 512, 0]


class Space(Protocol):
    # By parameter. Numbers are in order of their effect.
    choices: dict[str, list[ParameterValue]]
    # Where the search begins.
    centre: Parameters

    def request(self, point: Parameters) -> CompileRequest: ...


class SearchBlock:
    """The values that the strategy lists. A parameter that the request gives stays as given."""

    def __init__(self, request: TuneRequest, loaded: Strategy) -> None:
        self._request = request
        names = [name for name in loaded.search if name not in request.params]
        self.centre = {name: loaded.params[name] for name in names}
        self.choices = {
            name: _in_order([self.centre[name], *loaded.search[name]]) for name in names
        }

    def request(self, point: Parameters) -> CompileRequest:
        return compile_request(self._request, params=self._request.params | point)


@dataclass(frozen=True)
class Place:
    """Where a number stands among a strategy's steps."""

    # Empty for a program that is one kernel.
    kernel: str
    step: int
    key: str
    path: tuple[int, ...]
    value: int

    @property
    def name(self) -> str:
        words = [self.kernel, f"step{self.step + 1}", self.key, *map(str, self.path)]
        return "_".join(filter(None, words))


class AroundAuto:
    """The steps that `auto` picks, with their sizes varied.

    Equal sizes of the same loop are one parameter, and a panel's size follows the tile's.
    """

    def __init__(self, request: TuneRequest, loaded: Strategy) -> None:
        self._request = request
        is_picked = loaded.kernels and request.kernel is None
        auto = loaded if is_picked else strategy.with_steps(loaded, Strategy(steps=[Auto()]))
        picking = self._with(auto.model_copy(update={"description": TUNED}))
        transformation = Transformation(picking).apply()
        self._picked = strategy.load(transformation.strategy_text, target=transformation.target)
        self._steps = {name: it.steps for name, it in self._picked.kernels.items()}
        self._steps = self._steps or {"": self._picked.steps}
        # What runs only once, on the weights, is not timed.
        timed = {"", *(report.name for report in transformation.kernels() if report.calls)}
        places = [
            it for name in self._steps if name in timed for it in _places(name, self._steps[name])
        ]
        leaders: dict[tuple[object, ...], Place] = {}
        for place in (place for place in places if place.key != PANELS):
            leaders.setdefault((place.kernel, place.key, place.path, place.value), place)
        self._names: dict[Place, str] = {}
        for place in places:
            if followed := _tile_of(place, places) if place.key == PANELS else place:
                same = followed.kernel, followed.key, followed.path, followed.value
                self._names[place] = leaders[same].name
        self.centre: Parameters = {name: place.value for place, name in self._names.items()}
        lanes = targets.named(request.target).lanes
        self.choices = {name: _around(place.value, lanes) for place, name in self._names.items()}

    @property
    def is_by_kernel(self) -> bool:
        return bool(self._picked.kernels)

    def request(self, point: Parameters) -> CompileRequest:
        by_kernel = {kernel: list(steps) for kernel, steps in self._steps.items()}
        for place, name in self._names.items():
            steps = by_kernel[place.kernel]
            value = _replaced(getattr(steps[place.step], place.key), place.path, point[name])
            steps[place.step] = steps[place.step].model_copy(update={place.key: value})
        kernels = {
            name: entry.model_copy(update={"steps": by_kernel[name]})
            for name, entry in self._picked.kernels.items()
        }
        changes = {"steps": by_kernel.get("", []), "kernels": kernels}
        return self._with(self._picked.model_copy(update=changes))

    def _with(self, made: Strategy) -> CompileRequest:
        # The request's parameters stay out of it, so that the answer is not tied to them.
        own = {name: made.params[name] for name in made.used_params}
        unbound = made.with_params(own, made.used_params)
        return compile_request(self._request, strategy=unbound, flags=None)


def space_of(request: TuneRequest) -> Space:
    loaded = strategy_of(request)
    return SearchBlock(request, loaded) if loaded.search else AroundAuto(request, loaded)


def size_of(space: Space) -> int:
    return math.prod(map(len, space.choices.values()))


def are_numbers(values: Sequence[ParameterValue]) -> bool:
    return not any(isinstance(value, bool | str) for value in values)


def _in_order(values: list[ParameterValue]) -> list[ParameterValue]:
    distinct = list({repr(value): value for value in values}.values())  # `true` is not 1.
    return sorted(distinct, key=float) if are_numbers(distinct) else distinct


def _places(kernel: str, steps: Sequence[Step]) -> Iterator[Place]:
    for number, step in enumerate(steps):
        is_cache_tile = any(isinstance(after, Promote) for after in steps[number + 1 : number + 2])
        for key in SIZE_KEYS:
            for path, value in _numbers(getattr(step, key, None), ()):
                # Elsewhere 0 and 1 are no choice: the loop is left whole, or stepped through.
                if value > 1 or (value == 0 and key == "sizes" and is_cache_tile):
                    yield Place(kernel, number, key, path, value)


def _numbers(value: object, path: tuple[int, ...]) -> Iterator[tuple[tuple[int, ...], int]]:
    if isinstance(value, int):
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _numbers(item, (*path, key))


def _tile_of(panel: Place, places: Sequence[Place]) -> Place | None:
    own = (place for place in places if place.kernel == panel.kernel)
    later = (place for place in own if place.step > panel.step and place.key == "sizes")
    return next((place for place in later if place.value == panel.value), None)


def _replaced(value: Any, path: tuple[int, ...], number: ParameterValue) -> Any:
    if not path:
        return number
    changed = value.copy()
    changed[path[0]] = _replaced(value[path[0]], path[1:], number)
    return changed


def _around(size: int, lanes: int) -> list[ParameterValue]:
    """Whole vectors stay whole vectors; a few rows of a register tile change one by one."""
    if size == 0:
        return BLOCKS
    if size <= lanes:
        near = {size // 2, size - 2, size - 1, size + 1, size + 2, 2 * size}
        return _in_order([size, *(n for n in near if n > 0)])
    unit = lanes if size % lanes == 0 else 1
    scaled = (round(size * factor / unit) * unit for factor in (0.25, 0.5, 0.75, 1.5, 2, 4))
    return _in_order([size, *(n for n in (*scaled, size - unit, size + unit) if n > 0)])

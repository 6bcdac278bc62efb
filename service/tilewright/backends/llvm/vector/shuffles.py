"""Builds registers from lanes of other registers, with few shuffles."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import TypeAlias

from tilewright.backends.llvm import registers
from tilewright.backends.llvm.instructions import Builder, LLValue, lane_type


class Register:
    """An LLVM value that is emitted where it is first needed, if ever."""

    __slots__ = ("_emit", "_value")

    def __init__(self, emit: Callable[[], LLValue]) -> None:
        self._emit = emit
        self._value: LLValue = None

    @staticmethod
    def holding(value: LLValue) -> "Register":
        return Register(lambda: value)

    def get(self) -> LLValue:
        if self._value is None:
            self._value = self._emit()
        return self._value


Place: TypeAlias = tuple[Register, int]
# Where each lane of a register comes from. Nobody reads a lane that is None.
Recipe: TypeAlias = tuple[Place | None, ...]


def assemble(builder: Builder, recipes: Sequence[Recipe]) -> list[Register]:
    """Registers that draw on the same sources share their shuffles."""
    made: dict[Recipe, Register] = {}
    families: dict[tuple[int, frozenset[Register]], list[Recipe]] = defaultdict(list)
    for recipe in dict.fromkeys(recipes):
        sources = _sources(recipe)
        if len(sources) <= 2:
            made[recipe] = Register(partial(_pick, builder, recipe))
        else:
            families[len(recipe), frozenset(sources)].append(recipe)
    for family in families.values():
        made.update(_butterfly(builder, family))
    return [made[recipe] for recipe in recipes]


def _sources(recipe: Recipe) -> list[Register]:
    return list(dict.fromkeys(place[0] for place in recipe if place))


def _butterfly(builder: Builder, family: list[Recipe]) -> dict[Recipe, Register]:
    """Two results are made from two registers, each of which draws on half of the sources.

    For a square transpose this is the usual swap of ever smaller blocks: n log2(n) shuffles.
    """
    sources = _sources(family[0])
    if len(family) == 1 and all(not place or place[1] == 0 for place in family[0]):
        return {family[0]: Register(partial(_insert_first_lanes, builder, family[0]))}
    low = set(sources[: registers.power_of_two_above(len(sources)) // 2])
    half = registers.power_of_two_above(len(family)) // 2 or 1
    lows: list[Recipe] = []
    highs: list[Recipe] = []
    halves_of: dict[Recipe, tuple[Recipe, Recipe]] = {}
    for pair in (family[first::half] for first in range(half)):
        low_parts = _merged([_part(recipe, low, inside=True) for recipe in pair])
        high_parts = _merged([_part(recipe, low, inside=False) for recipe in pair[::-1]])[::-1]
        lows += low_parts
        highs += high_parts
        halves_of.update(zip(pair, zip(low_parts, high_parts, strict=True), strict=True))
    stage = dict(zip(lows + highs, assemble(builder, lows + highs), strict=True))

    def emit(recipe: Recipe) -> LLValue:
        # A stage at a time, so that its inputs are dead before the next one starts.
        for register in stage.values():
            register.get()
        moved = {
            place: (stage[part], lane)
            for part in halves_of[recipe]
            for lane, place in enumerate(part)
            if place
        }
        return _pick(builder, tuple(place and moved[place] for place in recipe))

    return {recipe: Register(partial(emit, recipe)) for recipe in family}


def _part(recipe: Recipe, sources: set[Register], *, inside: bool) -> Recipe:
    part = tuple(place if place and (place[0] in sources) == inside else None for place in recipe)
    return part + (None,) * (registers.power_of_two_above(len(part)) - len(part))


def _merged(parts: list[Recipe]) -> list[Recipe]:
    """If there is room, both parts become the first one, with the second's lanes in its gaps."""
    guests = [place for part in parts[1:] for place in part if place]
    if len(guests) > parts[0].count(None):
        return parts
    remaining = iter(guests)
    return [tuple(place or next(remaining, None) for place in parts[0])] * len(parts)


def _insert_first_lanes(builder: Builder, recipe: Recipe) -> LLValue:
    """The usual case is that the sources are scalars."""
    scalars = {source: registers.lane(builder, source.get(), 0) for source in _sources(recipe)}
    filler = next(iter(scalars.values())).type(None)
    lanes = [scalars[place[0]] if place else filler for place in recipe]
    return registers.from_scalars(builder, lanes)


def _pick(builder: Builder, recipe: Recipe) -> LLValue:
    """A register from one or two sources."""
    sources = _sources(recipe)
    values = [source.get() for source in sources]
    if all(isinstance(value, registers.Unspecified) for value in values):
        return registers.Unspecified(registers.type_of(lane_type(values[0].type), len(recipe)))
    common = max(2, *map(registers.width, values))
    order = [place and place[1] + common * (place[0] is not sources[0]) for place in recipe]
    if len(values) == 1:
        return _permute(builder, values[0], order)
    left, right = (registers.widen(builder, value, common) for value in values)
    return registers.shuffle(builder, left, right, order)


def _permute(builder: Builder, value: LLValue, order: list[int | None]) -> LLValue:
    if registers.width(value) == 1:
        return registers.splat(builder, value, len(order))
    if len(order) == 1:
        return registers.lane(builder, value, order[0] or 0)
    if order == list(range(registers.width(value))):
        return value
    if known := registers.constants(value):
        return registers.constant(value.type.element, [known[lane or 0] for lane in order])
    return registers.shuffle(builder, value, None, order)

"""Proves inequalities between index values from the ops that define them.

Variables are eliminated one by one, the last defined first, each replaced by one of its bounds.
"""

import itertools
import math
from dataclasses import dataclass, field

from iree.compiler import ir

from tilewright.ir.affine import (
    Affine,
    Atom,
    Extent,
    Inequality,
    NotAffineError,
    Quotient,
    Remainder,
)
from tilewright.ir.edit import body, defining_op, operand_groups, owner_op
from tilewright.ir.maps import product, read_as_written
from tilewright.ir.traits import AFFINE_EXTREMES, ALLOCATIONS, SAME_INDICES, SLICES
from tilewright.ir.types import shape_of
from tilewright.ir.views import Mixed, ranges_of, slice_of

# No buffer has more elements along a dimension: that is the size of the address space.
MAX_EXTENT = 1 << 47
# Index arithmetic wraps. We reason only about expressions that stay below this.
MAX_MAGNITUDE = 1 << 62
MAX_ELIMINATIONS = 500
MAX_DEFINITION_DEPTH = 40
MAX_VALUES = 16


@dataclass
class Facts:
    """What is known of one atom."""

    lower: list[Affine] = field(default_factory=list)
    upper: list[Affine] = field(default_factory=list)
    # It equals one of these.
    cases: list[Affine] = field(default_factory=list)
    multiple_of: int = 1
    # Greater than the rank of every atom that the other facts mention.
    rank: int = 0


@dataclass(frozen=True)
class Progression:
    """A loop's index runs from `start` by `step` while it is below each of `stops`."""

    start: Affine
    stops: list[Affine]
    step: int | None


class Bounds:
    """Caches what it finds: make a new one after ops have been erased or changed."""

    def __init__(self) -> None:
        self._expressions: dict[ir.Value, Affine] = {}
        self._facts: dict[Atom, Facts] = {}
        self._least: dict[Affine, int | None] = {}
        self._depth = 0
        self._eliminations = 0

    def of(self, value: Mixed) -> Affine:
        """An index value in terms of loop indices, minima, sizes and values that are opaque."""
        if isinstance(value, int):
            return Affine.of(value)
        if value not in self._expressions:
            self._expressions[value] = self._look_through(value)
        return self._expressions[value]

    def size(self, shaped: ir.Value, dimension: int) -> Affine:
        shape = shape_of(shaped.type)
        if (size := shape[dimension]) is not None:
            return Affine.of(size)
        op = defining_op(shaped)
        # Dropped unit dimensions are static, so dynamic sizes line up with their operands.
        nth_dynamic = shape[:dimension].count(None)
        if op and op.name in (*SLICES, "memref.reinterpret_cast"):
            sizes = [size for size in slice_of(op).sizes if not isinstance(size, int)]
            if len(sizes) == shape.count(None):
                return self.of(sizes[nth_dynamic])
        if op and op.name in (*ALLOCATIONS, "tensor.empty"):
            return self.of(op.operands[nth_dynamic])
        keeps_shape = op and op.name in (*SAME_INDICES, "tensor.cast")
        if op and keeps_shape and ir.ShapedType(op.operands[0].type).has_rank:
            return self.size(op.operands[0], dimension)
        return Affine.of(Extent(shaped, dimension))

    def sizes(self, shaped: ir.Value) -> list[Affine]:
        return [self.size(shaped, d) for d in range(len(shape_of(shaped.type)))]

    def proves(self, claim: Inequality) -> bool:
        least = self.least(claim.expression)
        return least is not None and least >= 0

    def equal(self, left: Affine, right: Affine) -> bool:
        return left == right or (self.proves(left >= right) and self.proves(right >= left))

    def least(self, expression: Affine) -> int | None:
        """A constant lower bound."""
        self._eliminations = 0
        return self._lower_bound(expression)

    def most(self, expression: Affine) -> int | None:
        """A constant upper bound. Sizes that only memory limits have none."""
        least = self.least(-expression)
        return None if least is None or -least >= MAX_EXTENT >> 12 else -least

    def range(self, expression: Affine) -> tuple[int | None, int | None]:
        return self.least(expression), self.most(expression)

    def multiple_of(self, expression: Affine) -> int:
        """A number that always divides the expression; 0 if that is 0."""
        terms = expression.terms.items()
        factors = (factor * self._facts_of(atom).multiple_of for atom, factor in terms)
        return math.gcd(expression.offset, *factors)

    def values(self, expression: Affine) -> frozenset[int] | None:
        """A few numbers of which the expression is always one, such as a tile and its remainder."""
        variables = list(dict.fromkeys(expression.variables()))
        choices = [self._tile_sizes(variable) for variable in variables]
        if not all(choices) or math.prod(map(len, choices)) > MAX_VALUES:
            return None
        return frozenset(
            expression.substitute(dict(zip(variables, chosen, strict=True)).__getitem__).offset
            for chosen in itertools.product(*choices)
        )

    def progression(self, atom: Atom) -> Progression | None:
        """The range of a loop's index."""
        if not isinstance(atom, ir.Value) or defining_op(atom) is not None:
            return None
        loop = owner_op(atom)
        if not isinstance(atom.type, ir.IndexType) or "unsignedCmp" in loop.attributes:
            return None
        if loop.name == "affine.for" and atom == body(loop).arguments[0]:
            return self._affine_progression(loop)
        if loop.name in ("scf.for", "scf.parallel", "scf.forall"):
            for span in ranges_of(loop):
                if span.index == atom:
                    step = self.of(span.step).constant
                    step = step if step and step > 0 else None
                    return Progression(self.of(span.start), [self.of(span.stop)], step)
        return None

    def _affine_progression(self, loop: ir.Operation) -> Progression | None:
        lower, upper, _ = operand_groups(loop)
        starts = self._results(loop.attributes["lowerBoundMap"], lower)
        stops = self._results(loop.attributes["upperBoundMap"], upper)
        if len(starts) != 1 or not starts[0] or not all(stops):
            return None
        step = ir.IntegerAttr(loop.attributes["step"]).value
        return Progression(starts[0], list(filter(None, stops)), step)

    def _results(self, affine_map: ir.Attribute, operands: list[ir.Value]) -> list[Affine | None]:
        """None for a result that may wrap, or that is not affine."""
        try:
            results, dividends = read_as_written(affine_map, list(map(self.of, operands)))
        except NotAffineError:
            return [None]
        if not self.never_wraps(*dividends):
            return [None]
        return [result if self._never_wraps(result) else None for result in results]

    def _look_through(self, value: ir.Value) -> Affine:
        op = defining_op(value)
        opaque = Affine.of(value)
        if not op or not isinstance(value.type, ir.IndexType) or self._depth > MAX_DEFINITION_DEPTH:
            return opaque
        self._depth += 1
        try:
            expression = self._definition(op)
        except NotAffineError:
            return opaque
        finally:
            self._depth -= 1
        return expression if expression and self._never_wraps(expression) else opaque

    def _definition(self, op: ir.Operation) -> Affine | None:
        match op.name:
            case "arith.constant":
                return Affine.of(ir.IntegerAttr(op.attributes["value"]).value)
            case "affine.apply":
                return self._results(op.attributes["map"], list(op.operands))[0]
            case "arith.addi":
                return self.of(op.operands[0]) + self.of(op.operands[1])
            case "arith.subi":
                return self.of(op.operands[0]) - self.of(op.operands[1])
            case "arith.muli":
                return product(self.of(op.operands[0]), self.of(op.operands[1]))
            case "memref.dim" | "tensor.dim":
                shaped, dimension = op.operands[0], self.of(op.operands[1]).constant
                if dimension is not None and 0 <= dimension < _rank(shaped):
                    return self.size(shaped, dimension)
        return None

    def never_wraps(self, *expressions: Affine) -> bool:
        return all(map(self._never_wraps, expressions))

    def _never_wraps(self, expression: Affine) -> bool:
        if expression.constant is not None:
            return abs(expression.offset) < MAX_MAGNITUDE
        if expression.atom is not None and expression.is_linear:
            return True
        divisions = [atom for atom in expression.terms if isinstance(atom, Quotient | Remainder)]
        ends = self.least(expression), self.least(-expression)
        is_bounded = all(end is not None and end > -MAX_MAGNITUDE for end in ends)
        return is_bounded and self.never_wraps(*(atom.dividend for atom in divisions))

    def _facts_of(self, atom: Atom) -> Facts:
        if (facts := self._facts.get(atom)) is None:
            self._depth += 1
            facts = self._find_facts(atom) if self._depth < 2 * MAX_DEFINITION_DEPTH else Facts()
            mentioned = [*facts.lower, *facts.upper, *facts.cases]
            if isinstance(atom, Quotient | Remainder):
                mentioned.append(atom.dividend)
            ranks = [self._facts_of(other).rank for known in mentioned for other in known.terms]
            facts.rank = 1 + max(ranks, default=0)
            self._depth -= 1
            self._facts[atom] = facts
        return facts

    def _find_facts(self, atom: Atom) -> Facts:
        if isinstance(atom, Extent):
            return Facts([Affine.of(0)], [Affine.of(MAX_EXTENT)])
        if isinstance(atom, Remainder):
            grain = math.gcd(self.multiple_of(atom.dividend), atom.divisor)
            exact = atom.dividend - atom.dividend // atom.divisor * atom.divisor
            largest = Affine.of(atom.divisor - grain)
            return Facts([Affine.of(0), exact], [largest, exact], multiple_of=grain)
        if isinstance(atom, Quotient):
            grain = self.multiple_of(atom.dividend)
            return Facts(multiple_of=grain // atom.divisor if grain % atom.divisor == 0 else 1)
        if progression := self.progression(atom):
            return self._index_facts(progression)
        op = defining_op(atom) if isinstance(atom, ir.Value) else None
        return self._extremum_facts(op) if op else Facts()

    def _index_facts(self, progression: Progression) -> Facts:
        start, step = progression.start, progression.step or 1
        last = []
        for stop in progression.stops:
            if (length := (stop - start).constant) is not None:
                last.append(start + (length - 1) // step * step)
            else:
                last.append(stop - math.gcd(step, self.multiple_of(stop - start)))
        return Facts([start], last, multiple_of=math.gcd(step, self.multiple_of(start)))

    def _extremum_facts(self, op: ir.Operation) -> Facts:
        if op.name in AFFINE_EXTREMES:
            results = self._results(op.attributes["map"], list(op.operands))
        elif op.name in ("arith.minsi", "arith.maxsi") and isinstance(op.result.type, ir.IndexType):
            results = [self.of(operand) for operand in op.operands]
        else:
            return Facts()
        known = list(filter(None, results))
        facts = Facts(upper=known) if "min" in op.name else Facts(lower=known)
        if len(known) == len(results):
            facts.cases = known
            facts.multiple_of = math.gcd(*map(self.multiple_of, known)) or 1
        return facts

    def _lower_bound(self, expression: Affine) -> int | None:
        if expression.constant is not None:
            return expression.constant
        if expression not in self._least:
            self._eliminations += 1
            if self._eliminations > MAX_ELIMINATIONS:
                return None
            self._least[expression] = self._eliminate(expression)
        return self._least[expression]

    def _eliminate(self, expression: Affine) -> int | None:
        atom = max(expression.terms, key=lambda atom: self._facts_of(atom).rank)
        factor = expression.factor(atom)
        rest = Affine({**expression.terms, atom: 0}, expression.offset)
        if isinstance(atom, Quotient):
            dropped = atom.divisor - math.gcd(self.multiple_of(atom.dividend), atom.divisor)
            scaled = atom.dividend - (dropped if factor > 0 else 0)
            least = self._lower_bound(rest * atom.divisor + scaled * factor)
            return None if least is None else -(-least // atom.divisor)
        facts = self._facts_of(atom)
        if bounds := facts.lower if factor > 0 else facts.upper:
            found = [self._lower_bound(rest.plus(bound, factor)) for bound in bounds]
            return max((least for least in found if least is not None), default=None)
        found = [self._lower_bound(rest.plus(case, factor)) for case in facts.cases]
        known = [least for least in found if least is not None]
        return min(known) if known and len(known) == len(found) else None

    def _tile_sizes(self, atom: Atom) -> list[int]:
        """The values of `min(tile, stop - index)`; empty for anything else."""
        facts = self._facts_of(atom)
        if len(facts.cases) != 2 or not facts.upper:
            return []
        tile, left = sorted(facts.cases, key=lambda case: case.constant is None)
        for index in left.terms:
            loop = self.progression(index)
            if loop and loop.step and tile == loop.step and loop.stops == [left + Affine.of(index)]:
                lengths = self.values(loop.stops[0] - loop.start) or ()
                sizes = {size for n in lengths for size in (min(n, loop.step), n % loop.step)}
                return sorted(size for size in sizes if size > 0)
        return []


def _rank(shaped: ir.Value) -> int:
    type_ = ir.ShapedType(shaped.type)
    return type_.rank if type_.has_rank else 0

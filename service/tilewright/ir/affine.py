"""Affine expressions as values that Python can compute with."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from iree.compiler import ir


@dataclass(frozen=True)
class Loop:
    """The index of one of a structured op's loops."""

    number: int


@dataclass(frozen=True)
class Extent:
    """A dynamic size of a memref or tensor."""

    shaped: ir.Value
    dimension: int


@dataclass(frozen=True)
class Quotient:
    dividend: Affine
    divisor: int


@dataclass(frozen=True)
class Remainder:
    dividend: Affine
    divisor: int


Variable = Loop | Extent | ir.Value
Atom = Variable | Quotient | Remainder


class NotAffineError(ValueError):
    """A product of two variables, or a division by anything but a positive constant."""


@dataclass(frozen=True)
class Inequality:
    """The claim `expression >= 0`, for `Bounds.proves`."""

    expression: Affine

    def __bool__(self) -> bool:
        raise TypeError("an inequality has no truth value until Bounds.proves it")


class Affine:
    """`offset + sum(factor * atom)`. Immutable; `//` and `%` round down, as in MLIR."""

    __slots__ = ("_hash", "offset", "terms")

    def __init__(self, terms: Mapping[Atom, int] | None = None, offset: int = 0) -> None:
        self.terms = {atom: factor for atom, factor in terms.items() if factor} if terms else {}
        self.offset = offset
        self._hash: int | None = None

    @staticmethod
    def of(item: Affine | Atom | int) -> Affine:
        if isinstance(item, Affine):
            return item
        return Affine(offset=item) if isinstance(item, int) else Affine({item: 1})

    @property
    def constant(self) -> int | None:
        return None if self.terms else self.offset

    @property
    def atom(self) -> Atom | None:
        """The atom, if the expression is nothing more."""
        if self.offset == 0 and list(self.terms.values()) == [1]:
            return next(iter(self.terms))
        return None

    @property
    def loop(self) -> int | None:
        """The loop's number, if the expression is just that loop's index."""
        atom = self.atom
        return atom.number if isinstance(atom, Loop) else None

    @property
    def loops(self) -> set[int]:
        return {variable.number for variable in self.variables() if isinstance(variable, Loop)}

    @property
    def panel_width(self) -> int | None:
        """The divisor, if the expression is just one loop's quotient or remainder."""
        atom = self.atom
        if isinstance(atom, Quotient | Remainder) and atom.dividend.loop is not None:
            return atom.divisor
        return None

    @property
    def is_linear(self) -> bool:
        return not any(isinstance(atom, Quotient | Remainder) for atom in self.terms)

    def factor(self, atom: Atom) -> int:
        return self.terms.get(atom, 0)

    def variables(self) -> Iterator[Variable]:
        for atom in self.terms:
            if isinstance(atom, Quotient | Remainder):
                yield from atom.dividend.variables()
            else:
                yield atom

    def substitute(self, replacement: Callable[[Variable], Affine | int]) -> Affine:
        total = Affine(offset=self.offset)
        for atom, factor in self.terms.items():
            if isinstance(atom, Quotient):
                total += atom.dividend.substitute(replacement) // atom.divisor * factor
            elif isinstance(atom, Remainder):
                total += atom.dividend.substitute(replacement) % atom.divisor * factor
            else:
                total += replacement(atom) * factor
        return total

    def at(self, indices: Sequence[Affine | int]) -> Affine:
        """The expression with each loop's index replaced."""
        return self.substitute(
            lambda found: indices[found.number] if isinstance(found, Loop) else Affine.of(found)
        )

    def ceildiv(self, divisor: int) -> Affine:
        return (self + (divisor - 1)) // divisor

    def plus(self, other: Affine | int, scale: int = 1) -> Affine:
        """`self + other * scale`, in one step."""
        if isinstance(other, int):
            return Affine(self.terms, self.offset + other * scale) if other else self
        terms = dict(self.terms)
        for atom, factor in other.terms.items():
            terms[atom] = terms.get(atom, 0) + factor * scale
        return Affine(terms, self.offset + other.offset * scale)

    __add__ = __radd__ = plus

    def __mul__(self, scale: int) -> Affine:
        if scale == 1:
            return self
        terms = {atom: factor * scale for atom, factor in self.terms.items()}
        return Affine(terms, self.offset * scale)

    __rmul__ = __mul__

    def __neg__(self) -> Affine:
        return self * -1

    def __sub__(self, other: Affine | int) -> Affine:
        return self.plus(other, -1)

    def __rsub__(self, other: int) -> Affine:
        return -self + other

    def __floordiv__(self, divisor: int) -> Affine:
        whole, rest = self._split(divisor)
        return whole + Affine.of(Quotient(rest, divisor)) if rest.terms else whole

    def __mod__(self, divisor: int) -> Affine:
        _, rest = self._split(divisor)
        return Affine.of(Remainder(rest, divisor)) if rest.terms else rest

    def __divmod__(self, divisor: int) -> tuple[Affine, Affine]:
        return self // divisor, self % divisor

    def _split(self, divisor: int) -> tuple[Affine, Affine]:
        """`whole` and `rest` such that self = whole * divisor + rest."""
        terms = {atom: n // divisor for atom, n in self.terms.items() if n % divisor == 0}
        whole = Affine(terms, self.offset // divisor)
        return whole, self.plus(whole, -divisor)

    def __ge__(self, other: Affine | int) -> Inequality:
        return Inequality(self - other)

    def __le__(self, other: Affine | int) -> Inequality:
        return Inequality(-self + other)

    def __gt__(self, other: Affine | int) -> Inequality:
        return Inequality(self - other - 1)

    def __lt__(self, other: Affine | int) -> Inequality:
        return Inequality(-self + other - 1)

    def __eq__(self, other: object) -> bool:
        if isinstance(other, int):
            return self.constant == other
        return isinstance(other, Affine) and (self.offset, self.terms) == (
            other.offset,
            other.terms,
        )

    def __hash__(self) -> int:
        if self._hash is None:
            terms = frozenset(self.terms.items())
            self._hash = hash((terms, self.offset) if terms else self.offset)
        return self._hash

    def __repr__(self) -> str:
        return f"Affine({self.terms}, {self.offset})"


Map = tuple[Affine, ...]


def loop_index(number: int) -> Affine:
    return Affine.of(Loop(number))


def projection(loops: Iterable[int]) -> Map:
    """The map that indexes each dimension with one loop."""
    return tuple(loop_index(number) for number in loops)


def renumbered(results: Map, loops: Sequence[int]) -> Map:
    """The map for an op that has only these loops, in this order. The others stand at 0."""
    count = 1 + max((loop for result in results for loop in result.loops), default=-1)
    indices = [loop_index(loops.index(n)) if n in loops else 0 for n in range(count)]
    return tuple(result.at(indices) for result in results)


def has_own_loops(results: Iterable[Affine]) -> bool:
    """Whether each dimension has a loop to itself."""
    loops = [result.loop for result in results]
    return None not in loops and len(set(loops)) == len(loops)

"""Draws operands: variables that earlier statements used, slices of them, or new ones."""

from tests.fuzz.program import Operand, Statement, Variable
from tests.support import constants

SIZES = [1, 2, 3, 4, 4, 5, 6, 7, 8, 8, 9, 12, 16, 17]
ELEMENTS = (
    ["f32"] * 6 + ["i32"] * 4 + ["i1"] * 2 + ["f64", "i8", "i64", "i16", "index", "f16", "bf16"]
)


def is_float(element):
    return "f" in element


def constant(number, element):
    if element == "i1":
        return f"arith.constant {str(number >= 0).lower()}"
    return f"arith.constant {float(number) if is_float(element) else number} : {element}"


class Pool:
    def __init__(self, random, on_tensors):
        self.random = random
        self.on_tensors = on_tensors
        self.statements = []
        self.variables = []
        self.element = random.choice(ELEMENTS)
        # Few sizes, so that shapes meet again.
        self.sizes = random.sample(SIZES, 3) + [0] * self.chance(0.04)

    def chance(self, probability):
        return self.random.random() < probability

    def size(self):
        return self.random.choice(self.sizes)

    def shape(self, rank):
        return tuple(self.size() for _ in range(rank))

    def lead(self, ranks, element=None):
        """The operand that gives a statement its shape: mostly what was written just before."""
        written = [
            operand
            for statement in self.statements
            for operand in statement.outputs
            if len(operand.shape) in ranks and element in (None, operand.element)
        ]
        if written and self.chance(0.9):
            return written[-1] if self.chance(0.7) else self.random.choice(written)
        return self.input(self.shape(self.random.choice(ranks)), element or self.element)

    def input(self, shape, element):
        if self.chance(0.15):
            return self._constant(shape, element)
        return self._reused(shape, element, 0.6) or self._argument(shape, element)

    def output(self, shape, element, inputs, *, is_read, in_place=None):
        """`in_place` is an input that the op may overwrite as it goes."""
        if in_place and in_place.unit is None and not in_place.variable.form and self.chance(0.3):
            return in_place
        found = self._reused(shape, element, 0.3)
        found = None if found and found.variable.form else found
        overlaps = found and any(found.variable == other.variable for other in inputs)
        if found and (not overlaps or self.on_tensors or self.chance(0.1)):
            return found
        if self.chance(0.25):
            return self._argument(shape, element)
        temporary = Operand(self._new(shape, element, is_argument=False))
        if is_read:
            self._initialise(temporary)
        return temporary

    def fill(self, output):
        prelude = f"$_c = {constant(self.random.randint(-2, 2), output.element)}"
        scalars = (("$_c", output.element),)
        self.add("linalg.fill INS OUTS RESULTS", [], [output], prelude=prelude, scalars=scalars)

    def add(self, text, inputs, outputs, **more):
        self.statements.append(Statement(text, tuple(inputs), tuple(outputs), **more))

    def _initialise(self, output):
        if not output.shape or self.chance(0.7):
            self.fill(output)
            return
        added = list(range(len(output.shape) - 1))
        bias = self.input(output.shape[-1:], output.element)
        self.add(f"linalg.broadcast INS OUTS dimensions = {added}", [bias], [output])

    def _reused(self, shape, element, probability):
        used = {o.variable for each in self.statements for o in (*each.inputs, *each.outputs)}
        fitting = [
            variable
            for variable in self.variables
            if variable in used
            and (variable.element, len(variable.shape)) == (element, len(shape))
            and all(whole >= part for whole, part in zip(variable.shape, shape, strict=True))
        ]
        exact = [variable for variable in fitting if variable.shape == shape]
        if exact and self.chance(probability):
            return Operand(self.random.choice(exact))
        if fitting and self.chance(probability / 3):
            return self._part(self.random.choice(fitting), shape)
        return None

    def _constant(self, shape, element):
        form, seed = self.random.choice(constants.FORMS), self.random.randrange(1000)
        self.variables.append(
            Variable(f"k{len(self.variables)}", shape, element, False, form=form, seed=seed)
        )
        return Operand(self.variables[-1])

    def _argument(self, shape, element):
        if self.chance(0.8):
            return Operand(self._new(shape, element, is_argument=True))
        larger = tuple(
            size * self.random.choice([1, 1, 2]) + self.random.randint(0, 2) for size in shape
        )
        return self._part(self._new(larger, element, is_argument=True), shape)

    def _part(self, variable, shape):
        if variable.shape == shape:
            return Operand(variable)
        cuts = []
        for whole, size in zip(variable.shape, shape, strict=True):
            stride = 2 if 0 < 2 * size <= whole and self.chance(0.5) else 1
            offset = self.random.randint(0, whole - (size - 1) * stride - 1) if size else 0
            cuts.append((offset, size, stride))
        # MLIR rejects any slice of an empty dimension.
        return (
            Operand(variable, tuple(cuts))
            if all(variable.shape)
            else self._argument(shape, variable.element)
        )

    def _new(self, shape, element, *, is_argument):
        is_strided = is_argument and bool(shape) and not self.on_tensors and self.chance(0.08)
        name = f"{'a' if is_argument else 't'}{len(self.variables)}"
        self.variables.append(Variable(name, shape, element, is_argument, is_strided))
        return self.variables[-1]

"""A program as statements on variables. Any statement can be left out, and it stays valid.

The same statements are written on memrefs or on tensors, where each write makes a new value.
"""

from dataclasses import dataclass

import numpy as np

from tests.support import constants
from tests.support.oracle_main import DTYPES


@dataclass(frozen=True)
class Variable:
    name: str
    shape: tuple
    element: str
    is_argument: bool
    # A memref argument whose strides are known only at run time.
    is_strided: bool = False
    # For a constant: the form in which it is written, and the seed of its values.
    form: str | None = None
    seed: int = 0

    @property
    def values(self):
        numbers = np.random.default_rng(self.seed).integers(-3, 4, self.shape)
        numbers = numbers >= 0 if self.element == "i1" else numbers
        return constants.fit_to(self.form, np.asarray(numbers).astype(DTYPES[self.element]))


@dataclass(frozen=True)
class Operand:
    variable: Variable
    # For a slice: the offset, size and stride along each dimension.
    cuts: tuple = ()
    # A dimension of size 1 is added at this position.
    unit: int | None = None

    @property
    def shape(self):
        shape = [size for _, size, _ in self.cuts] if self.cuts else list(self.variable.shape)
        if self.unit is not None:
            shape.insert(self.unit, 1)
        return tuple(shape)

    @property
    def element(self):
        return self.variable.element


@dataclass(frozen=True)
class Statement:
    # An op's text, with INS, OUTS and RESULTS where its operands and result types go.
    text: str
    inputs: tuple
    outputs: tuple
    # Text that comes before the op. `$` in both stands for a name of the statement's own,
    # and FIRST here for its first input with that one's type.
    prelude: str = ""
    # Scalar inputs, as (value, type), after the others.
    scalars: tuple = ()


@dataclass(frozen=True)
class Program:
    statements: tuple
    on_tensors: bool
    # Dimensions of these sizes are dynamic.
    dynamic: frozenset
    # On tensors, these are returned besides what the last statement writes.
    returned: frozenset
    # On memrefs, the statements run twice, in an `scf.for`.
    repeats: bool

    @property
    def operands(self):
        return [operand for each in self.statements for operand in (*each.inputs, *each.outputs)]

    @property
    def variables(self):
        return list(dict.fromkeys(operand.variable for operand in self.operands))

    def write(self, *, with_resources=True):
        """The MLIR text, and the request's `inputs` for it."""
        return _Writer(self, with_resources).function()


class _Writer:
    def __init__(self, program, with_resources):
        self.with_resources = with_resources
        self.globals, self.blobs = [], {}
        self.program = program
        self.kind = "tensor" if program.on_tensors else "memref"
        self.lines = []
        self.values = {variable: f"%{variable.name}" for variable in program.variables}

    def function(self):
        program = self.program
        arguments = [variable for variable in program.variables if variable.is_argument]
        temporaries = [variable for variable in program.variables if not variable.is_argument]
        for variable in [each for each in temporaries if each.form]:
            temporaries.remove(variable)
            self._constant(variable)
        parameters = [f"%{each.name}: {self.type_of(each)}" for each in arguments]
        inputs = {n: {"shape": list(each.shape)} for n, each in enumerate(arguments)}
        sizes = {size for each in (*program.variables, *program.operands) for size in each.shape}
        for size in sorted(sizes & program.dynamic):
            if not self._measure(size, arguments):
                inputs[len(parameters)] = {"value": size}
                parameters.append(f"%n{size}: index")
        for variable in temporaries:
            maker = "tensor.empty" if program.on_tensors else "memref.alloc"
            dynamic = ", ".join(f"%n{size}" for size in variable.shape if size in program.dynamic)
            self.lines.append(f"%{variable.name} = {maker}({dynamic}) : {self.type_of(variable)}")
        self._statements()
        results = self._finish(temporaries)
        lines = "\n".join(self.lines).replace("\n", "\n  ")
        function = f"func.func @f({', '.join(parameters)}){results} {{\n  {lines}\n}}\n"
        return "".join([*self.globals, function, constants.resources(self.blobs)]), inputs

    def _constant(self, variable):
        name, form = variable.name, variable.form
        form = "list" if form == "resource" and not self.with_resources else form
        if form == "resource" and variable.values.size:
            self.blobs[name] = variable.values
        value = constants.attribute(form, variable.values, name)
        type_ = self._shaped(variable.shape, variable.element)
        if self.program.on_tensors:
            whole = self.emit(f"arith.constant {value} : {type_}")
        else:
            self.globals.append(f"memref.global constant @{name} : {type_} = {value}\n")
            whole = self.emit(f"memref.get_global @{name} : {type_}")
        self.lines.append(
            f"%{name} = {self.kind}.cast {whole} : {type_} to {self.type_of(variable)}"
        )

    def _measure(self, size, arguments):
        for variable in arguments:
            if size in variable.shape:
                position = self.emit(f"arith.constant {variable.shape.index(size)} : index")
                source = f"%{variable.name}, {position} : {self.type_of(variable)}"
                self.lines.append(f"%n{size} = {self.kind}.dim {source}")
                return True
        return False

    def _statements(self):
        repeats = self.program.repeats and not self.program.on_tensors
        if repeats:
            start, stop, step = (self.emit(f"arith.constant {n} : index") for n in (0, 2, 1))
            self.lines.append(f"scf.for %trip = {start} to {stop} step {step} {{")
        for number, statement in enumerate(self.program.statements):
            self._statement(statement, f"%s{number}")
        self.lines += ["}"] * repeats

    def _finish(self, temporaries):
        program = self.program
        last = [operand.variable for operand in program.statements[-1].outputs]
        kept = [each for each in program.variables if each in last or each in program.returned]
        if not program.on_tensors:
            freed = [each for each in temporaries if each not in last]
            self.lines += [f"memref.dealloc %{each.name} : {self.type_of(each)}" for each in freed]
            kept = [each for each in temporaries if each in last]
        types = ", ".join(map(self.type_of, kept))
        values = ", ".join(self.values[each] for each in kept)
        self.lines.append(f"return {values} : {types}" if kept else "return")
        return f" -> ({types})" if kept else ""

    def _statement(self, statement, name):
        inputs = [*map(self._view, statement.inputs), *statement.scalars]
        first = " : ".join(inputs[0]) if inputs else ""
        self.lines += statement.prelude.replace("$", name).replace("FIRST", first).splitlines()
        outputs = list(map(self._view, statement.outputs))
        types = ", ".join(type_ for _, type_ in outputs)
        text = statement.text.replace("INS", _listed("ins", inputs))
        text = text.replace("OUTS", _listed("outs", outputs)).replace("$", name)
        if not self.program.on_tensors:
            self.lines.append(text.replace(" RESULTS", ""))
            return
        results = [f"{name}_{n}" for n in range(len(outputs))]
        arrow = f"-> ({types})" if len(outputs) > 1 else f"-> {types}"
        self.lines.append(f"{', '.join(results)} = {text.replace('RESULTS', arrow)}")
        for operand, result, (_, type_) in zip(statement.outputs, results, outputs, strict=True):
            variable = operand.variable
            if operand.cuts:
                place = f"{self.values[variable]}{self._brackets(operand.cuts)}"
                types = f"{type_} into {self.type_of(variable)}"
                result = self.emit(f"tensor.insert_slice {result} into {place} : {types}")
            self.values[variable] = result

    def _view(self, operand):
        variable = operand.variable
        value, type_ = self.values[variable], self.type_of(variable)
        if operand.cuts:
            name = "tensor.extract_slice" if self.program.on_tensors else "memref.subview"
            sliced = self._shaped(
                self._static(operand.shape), variable.element, self._layout(operand)
            )
            place = f"{value}{self._brackets(operand.cuts)}"
            return self.emit(f"{name} {place} : {type_} to {sliced}"), sliced
        if operand.unit is not None:
            groups = [[d + (d >= operand.unit)] for d in range(len(variable.shape))]
            groups[max(operand.unit - 1, 0)].append(operand.unit)
            wider = self._shaped(self._static(operand.shape), variable.element)
            shape = f"{list(map(sorted, groups))} output_shape {self._sizes(operand.shape)}"
            return self.emit(
                f"{self.kind}.expand_shape {value} {shape} : {type_} into {wider}"
            ), wider
        return value, type_

    def _brackets(self, cuts):
        offsets, sizes, strides = map(list, zip(*cuts, strict=True))
        return f"{offsets} {self._sizes(sizes)} {strides}"

    def _sizes(self, shape):
        return f"[{', '.join(f'%n{n}' if n in self.program.dynamic else str(n) for n in shape)}]"

    def _layout(self, operand):
        variable = operand.variable
        strides, stride = [], None if variable.is_strided else 1
        for size in reversed(self._static(variable.shape)):
            strides.insert(0, stride)
            stride = _times(stride, size)
        shifts = [_times(cut[0], old) for cut, old in zip(operand.cuts, strides, strict=True)]
        offset = None if variable.is_strided or None in shifts else sum(shifts)
        return [_times(cut[2], old) for cut, old in zip(operand.cuts, strides, strict=True)], offset

    def type_of(self, variable):
        layout = ([None] * len(variable.shape), None) if variable.is_strided else None
        return self._shaped(self._static(variable.shape), variable.element, layout)

    def _static(self, shape):
        return [None if size in self.program.dynamic else size for size in shape]

    def _shaped(self, shape, element, layout=None):
        text = "".join(f"{size}x" for size in shape) + element
        if layout and not self.program.on_tensors:
            text += f", strided<{layout[0]}, offset: {layout[1]}>"
        return f"{self.kind}<{text}>".replace("None", "?")

    def emit(self, op):
        self.lines.append(f"%{len(self.lines)} = {op}")
        return f"%{len(self.lines) - 1}"


def _times(left, right):
    if 0 in (left, right):
        return 0
    return None if None in (left, right) else left * right


def _listed(word, operands):
    if not operands:
        return ""
    values, types = zip(*operands, strict=True)
    return f"{word}({', '.join(values)} : {', '.join(types)})"

"""Wraps a function in a `@main` that passes it given arrays and writes out what it computed."""

import math
import re
from dataclasses import dataclass

import ml_dtypes
import numpy as np
from iree.compiler import ir

DTYPES = {
    "f16": np.float16,
    "bf16": ml_dtypes.bfloat16,
    "f32": np.float32,
    "f64": np.float64,
    "i1": np.bool_,
    "i8": np.int8,
    "i16": np.int16,
    "i32": np.int32,
    "i64": np.int64,
    "index": np.int64,
}
GEMM_DECLARATION = re.compile(r"func\.func private @tilewright_gemm_(f32|f64)\(.*")
GEMM = """func.func private @tilewright_gemm_{0}(%a: {1}, %b: {1}, %c: {1}) {{
  linalg.matmul ins(%a, %b : {1}, {1}) outs(%c : {1})
  return
}}"""


@dataclass(frozen=True)
class Slot:
    """An argument or a result. A dynamic size, stride or offset is None."""

    type: str
    kind: str
    element: str
    shape: tuple = ()
    layout: tuple | None = None

    @classmethod
    def of(cls, type):
        if not isinstance(type, ir.ShapedType):
            return cls(str(type), "scalar", str(type))
        shape = tuple(None if size < 0 else size for size in type.shape)
        if not isinstance(type, ir.MemRefType):
            return cls(str(type), "tensor", str(type.element_type), shape)
        layout = None
        if "strided" in str(type):
            strides, offset = type.get_strides_and_offset()
            layout = tuple(None if number < 0 else number for number in (offset, *strides))
        return cls(str(type), "memref", str(type.element_type), shape, layout)

    @property
    def dtype(self):
        return np.dtype(DTYPES[self.element])

    def shaped(self, kind, shape, layout=""):
        sizes = "".join("?x" if size is None else f"{size}x" for size in shape)
        return f"{kind}<{sizes}{self.element}{layout}>"


class Harness:
    def __init__(self, text, entry=None):
        with ir.Context():
            module = ir.Module.parse(text)
            self.text = str(module)
            functions = [op for op in module.body if op.operation.name == "func.func"]
            (function,) = [op for op in functions if self._is_entry(op, entry)]
            self.entry = function.attributes["sym_name"].value
            type = function.attributes["function_type"].value
            self.arguments = [Slot.of(each) for each in type.inputs]
            self.results = [Slot.of(each) for each in type.results]

    def _is_entry(self, function, entry):
        name = function.attributes["sym_name"].value
        if entry is not None:
            return name == entry
        return len(function.regions[0].blocks) > 0 and f"call @{name}(" not in self.text

    def random_arguments(self, shapes, seed=0):
        """Small whole numbers, whose sums are exact in any order; integers of the full range."""
        random = np.random.default_rng(seed)
        arguments = []
        for position, slot in enumerate(self.arguments):
            bound = 128 if slot.element == "i8" else 4
            values = random.integers(-bound, bound, shapes.get(position, slot.shape))
            arguments.append(np.asarray(values).astype(slot.dtype))
        return arguments

    def module(self, arguments, descriptor):
        """The program's module with a `@main` that writes every output to a file descriptor."""
        main = _Main(descriptor)
        passed = [main.argument(*pair) for pair in zip(self.arguments, arguments, strict=True)]
        returned = [f"%result{position}" for position in range(len(self.results))]
        inputs = ", ".join(slot.type for slot in self.arguments)
        outputs = ", ".join(slot.type for slot in self.results)
        call = f"func.call @{self.entry}({', '.join(passed)}) : ({inputs}) -> ({outputs})"
        main.lines.append(f"{', '.join(returned)} = {call}" if returned else call)
        for slot, value in zip(self.results, returned, strict=True):
            main.write(slot, value)
        for slot, value in zip(self.arguments, passed, strict=True):
            if slot.kind == "memref":
                main.write(slot, value)
        text = GEMM_DECLARATION.sub(_define_gemm, self.text)
        head, brace, resources = text.rpartition("\n}\n")
        return head + main.text() + brace + resources

    def read_outputs(self, file):
        outputs = []
        for slot in self.results + [slot for slot in self.arguments if slot.kind == "memref"]:
            shape = np.frombuffer(file.read(8 * len(slot.shape)), np.int64)
            data = file.read(math.prod(shape) * slot.dtype.itemsize)
            outputs.append(np.frombuffer(data, slot.dtype).reshape(shape))
        return outputs


def _define_gemm(declaration):
    element = declaration[1]
    return GEMM.format(element, f"memref<?x?x{element}, strided<[?, ?], offset: ?>>")


class _Main:
    def __init__(self, descriptor):
        self.lines = [f"%file = arith.constant {descriptor} : i32"]

    def text(self):
        declaration = "func.func private @write(i32, index, index) -> index"
        return "\n".join(["", declaration, "func.func @main() {", *self.lines, "return", "}"])

    def emit(self, op):
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {op}")
        return name

    def argument(self, slot, array):
        tensor = slot.shaped("tensor", array.shape)
        value = self.emit(f"arith.constant dense<{_literal(array)}> : {tensor}")
        if slot.kind == "scalar":
            return self.emit(f"tensor.extract {value}[] : {tensor}")
        if slot.kind == "tensor":
            return self.emit(f"tensor.cast {value} : {tensor} to {slot.type}")
        buffer, type = self._allocate(slot, array.shape)
        self._store(value, tensor, buffer, type)
        return self.emit(f"memref.cast {buffer} : {type} to {slot.type}")

    def _allocate(self, slot, shape):
        if slot.layout is None:
            type = slot.shaped("memref", shape)
            return self.emit(f"memref.alloc() : {type}"), type
        offset, *strides = slot.layout
        offset = 3 if offset is None else offset
        span = 1 + sum(size * (stride or 0) for size, stride in zip(shape, strides, strict=True))
        for dim in reversed(range(len(shape))):
            if strides[dim] is None:
                strides[dim], span = span, span * shape[dim] + 1
        flat = slot.shaped("memref", [offset + span])
        type = slot.shaped("memref", shape, f", strided<{strides}, offset: {offset}>")
        storage = self.emit(f"memref.alloc() : {flat}")
        view = f"offset: [{offset}], sizes: {list(shape)}, strides: {strides}"
        return self.emit(f"memref.reinterpret_cast {storage} to {view} : {flat} to {type}"), type

    def _store(self, tensor, tensor_type, buffer, buffer_type):
        self.lines.append(
            f"bufferization.materialize_in_destination {tensor} in writable {buffer}"
            f" : ({tensor_type}, {buffer_type}) -> ()"
        )

    def write(self, slot, value):
        """Writes the sizes, then the elements in row-major order."""
        sizes = []
        for dim in range(len(slot.shape)):
            position = self.emit(f"arith.constant {dim} : index")
            sizes.append(self.emit(f"{slot.kind}.dim {value}, {position} : {slot.type}"))
            self.write(Slot("index", "scalar", "index"), sizes[-1])
        dynamic = [size for size, known in zip(sizes, slot.shape, strict=True) if known is None]
        type = slot.shaped("memref", slot.shape)
        dense = self.emit(f"memref.alloc({', '.join(dynamic)}) : {type}")
        if slot.kind == "scalar":
            self.lines.append(f"memref.store {value}, {dense}[] : {type}")
        elif slot.kind == "tensor":
            self._store(value, slot.type, dense, type)
        else:
            self.lines.append(f"memref.copy {value}, {dense} : {slot.type} to {type}")
        count = self.emit(f"arith.constant {slot.dtype.itemsize} : index")
        for size in sizes:
            count = self.emit(f"arith.muli {count}, {size} : index")
        address = self.emit(f"memref.extract_aligned_pointer_as_index {dense} : {type} -> index")
        self.emit(f"func.call @write(%file, {address}, {count}) : (i32, index, index) -> index")


def _literal(array):
    if array.size == 0:
        return ""
    if array.dtype == np.bool_:
        return str(array.tolist()).lower()
    return f'"0x{array.tobytes().hex()}"'

"""A module with f64 in place of every other float type."""

import re

import numpy as np
from iree.compiler import ir

from tilewright.ir.constants import RESOURCE, Weights, resource_name, to_numpy
from tilewright.ir.context import clone_module, new_context
from tilewright.ir.edit import attributes_of, erase, walk
from tilewright.ir.types import element_type, is_float

# Also inside a shaped type, and in the names of the runtime's functions.
NARROW = re.compile(r"(?:\b|(?<=[\d?*]x)|(?<=tilewright_gemm_))(?:bf16|f16|f32)\b")
RESOURCE_OR_NARROW = re.compile(f"{RESOURCE.pattern}|{NARROW.pattern}")
NARROW_PRINTER = re.compile(r"(?<=printMemref)(?:BF16|F16|F32)\b|(?<=print)F32\b")
# With these a program means something else in another type.
BITWISE = ("arith.bitcast", "tensor.bitcast", "vector.bitcast", "memref.view")


def widened(module: ir.Module) -> ir.Module | None:
    """None if the program has no such form."""
    with module.context, ir.Location.unknown():
        copy = clone_module(module)
        for op in walk(copy.operation):
            if op.name in BITWISE and any(is_float(v.type) for v in (*op.operands, *op.results)):
                return None
            if op.name in ("arith.extf", "arith.truncf"):
                op.result.replace_all_uses_with(op.operands[0])
                erase(op)
            elif op.name in ("arith.constant", "memref.global"):
                _widen_constant(op, "value" if op.name == "arith.constant" else "initial_value")
        text = str(copy.operation.get_asm(print_generic_op_form=True, enable_debug_info=True))
    text = RESOURCE_OR_NARROW.sub(lambda found: "f64" if found[1] is None else found[0], text)
    try:
        # The module's own context would rename the weights.
        return ir.Module.parse(NARROW_PRINTER.sub("F64", text), new_context())
    except ir.MLIRError:
        return None


def widened_weights(weights: Weights) -> Weights:
    return {
        name: array if array.dtype.kind in "bi" else array.astype(np.float64, copy=False)
        for name, array in weights.items()
    }


def _widen_constant(op: ir.Operation, name: str) -> None:
    """In the text, its digits or bits would be read as another number."""
    value = attributes_of(op).get(name)
    if value is None or isinstance(value, ir.UnitAttr) or not is_float(value.type):
        return
    wide = ir.F64Type.get()
    if isinstance(value, ir.FloatAttr):
        op.attributes[name] = ir.FloatAttr.get(wide, value.value)
    elif element_type(value.type) != wide and resource_name(value) is None:
        type_ = ir.Type.parse(NARROW.sub("f64", str(value.type)))
        op.attributes[name] = ir.DenseElementsAttr.get(
            to_numpy(value).astype(np.float64).data, type=type_
        )

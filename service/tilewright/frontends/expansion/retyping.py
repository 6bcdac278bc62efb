"""What changes along with a value's element type: constants and signatures."""

from collections.abc import Callable
from typing import Any

import numpy as np
from iree.compiler import ir

from tilewright.ir.constants import from_numpy, new_resource, resource_name, to_numpy
from tilewright.ir.declared import TYPE_ATTRIBUTE, any_dtype_of, as_carried
from tilewright.ir.edit import before, operations, replace, walk
from tilewright.ir.entry import function_type
from tilewright.ir.structured import body_of, is_structured, make_generic, require_structured
from tilewright.ir.tags import retag, set_tag, tag_of, written_name
from tilewright.ir.types import element_type

# Ends a weight's name until the module has a new context, since MLIR renames one that it knows.
RETYPED = "-in-another-type"


def with_element(type_: ir.Type, element: ir.Type, more: tuple[int, ...] = ()) -> ir.Type:
    """`more` are further sizes, for a type without a layout."""
    if isinstance(type_, ir.MemRefType):
        layout = None if more else type_.layout
        return ir.MemRefType.get([*type_.shape, *more], element, layout, type_.memory_space)
    if isinstance(type_, ir.RankedTensorType):
        return ir.RankedTensorType.get([*type_.shape, *more], element, type_.encoding)
    if isinstance(type_, ir.VectorType):
        return ir.VectorType.get(type_.shape, element)
    if isinstance(type_, ir.UnrankedTensorType):
        return ir.UnrankedTensorType.get(element)
    if isinstance(type_, ir.UnrankedMemRefType):
        return ir.UnrankedMemRefType.get(element, type_.memory_space)
    return ir.RankedTensorType.get(more, element) if more else element


def carried_constant(value: ir.Attribute, type_: ir.Type) -> ir.Attribute:
    """The same bits in that type. A sparse constant stays as it is, to be refused later."""
    if (name := resource_name(value)) is not None:
        return new_resource(name + RETYPED, type_)
    if isinstance(value, ir.DenseElementsAttr):
        return from_numpy(as_carried(to_numpy(value)), type_)
    if isinstance(value, ir.FloatAttr | ir.IntegerAttr):
        number = np.asarray(value.value).astype(any_dtype_of(value.type))
        return ir.IntegerAttr.get(type_, int(as_carried(number)))
    return value


def generalize_where(module: ir.Module, changes: Callable[[ir.Operation], bool]) -> None:
    """A named op's body follows from its types, and so must not change."""
    named = [
        op for op in walk(module.operation) if is_structured(op) and op.name != "linalg.generic"
    ]
    for view in map(require_structured, reversed(named)):
        if any(map(changes, operations(view.body)[:-1])):
            loops = view.loop_count, view.reduction_loops
            with before(view.op):
                generic = make_generic(view.inputs, view.outputs, view.maps, *loops, body_of(view))
            set_tag(generic, tag_of(view.op))
            retag(generic, written_name=written_name(view.op))
            replace(view.op, list(generic.results))


def mark_declared(function: ir.Operation, changes: Callable[[ir.Type], bool]) -> None:
    """Notes the element type of each argument and result that is about to get another."""
    type_ = function_type(function)
    for name, types in (("arg_attrs", type_.inputs), ("res_attrs", type_.results)):
        if not any(map(changes, types)):
            continue
        old: Any = function.attributes[name] if name in function.attributes else [()] * len(types)
        entries = [{it.name: it.attr for it in entry} for entry in old]
        for entry, each in zip(entries, types, strict=True):
            # StableHLO's ui4 comes as an i4 that is marked already.
            is_marked = str(entry.get(TYPE_ATTRIBUTE)) == f"u{element_type(each)}"
            if changes(each) and not is_marked:
                entry[TYPE_ATTRIBUTE] = ir.TypeAttr.get(element_type(each))
        function.attributes[name] = ir.ArrayAttr.get([ir.DictAttr.get(it) for it in entries])

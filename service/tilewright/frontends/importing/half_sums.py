"""Sums of f16 and bf16 in f32, as the frameworks do them. The passes would round at each term."""

from iree.compiler import ir

from tilewright.frontends.expansion.scalars import Values, apply, elementwise, resize
from tilewright.ir import storage
from tilewright.ir.body import combiner, contraction
from tilewright.ir.edit import before, clone, made_by, operations, replace, walk
from tilewright.ir.structured import Structured, is_structured, make_fill, make_generic, structured
from tilewright.ir.types import element_type, is_float


def widen(module: ir.Module) -> None:
    with module.context:
        for op in [
            op for op in walk(module.operation) if is_structured(op) and len(op.results) == 1
        ]:
            is_half = str(element_type(op.result.type)) in ("f16", "bf16")
            view = structured(op) if is_half else None
            if view and view.carried_loops and (found := combiner(view, 0)) and found.kind == "add":
                with before(op):
                    replace(op, [storage.cast(_in_f32(view, found.term), op.result.type)])


def _in_f32(view: Structured, term: ir.Value) -> ir.Value:
    single, (start,), product = ir.F32Type.get(), view.outputs, contraction(view)

    def add_term(elements: Values) -> Values:
        if product and product.is_sum_of_products and not any(product.casts):
            wide = apply("mulf", *(resize(it, single) for it in elements[:2]))
        else:
            mapping = dict(zip(view.arguments, elements, strict=True))
            for op in operations(view.body)[:-1]:
                if view.yielded[0] not in op.results:
                    clone(op, mapping)
            wide = resize(mapping.get(term, term), single)
        return [apply("addf", elements[-1], wide)]

    if (fill := made_by(start, "linalg.fill")) and is_float(fill.operands[0].type):
        empty = storage.empty(storage.sizes_of(start), single)
        zeros: ir.Value = make_fill(resize(fill.operands[0], single), empty).result
    else:
        zeros = elementwise([start], single, lambda it: resize(it, single))
    loops = view.loop_count, view.reduction_loops
    sums = make_generic(view.inputs, [zeros], view.maps, *loops, add_term).result
    half = element_type(start.type)
    return elementwise([sums], half, lambda it: resize(it, half))

"""Replaces a matrix product by calls of `tilewright_gemm_f32` or `_f64`: c += a @ b."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.affine import Affine, has_own_loops, projection
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import sum_of_products
from tilewright.ir.edit import before, body, create, enclosing_function, erase
from tilewright.ir.entry import function_type, has_body
from tilewright.ir.maps import write_map
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import Structured
from tilewright.ir.tags import record_loops, retag, tag_of
from tilewright.ir.types import DYNAMIC, element_type, encoded, is_memref, layout_of
from tilewright.schedule.steps.shared.dependence import require_independent
from tilewright.schedule.steps.tile import Tiling, make_loops

OTHERWISE = "use `to: loops`, or `tile` and `vectorize`"


def lower_to_library(view: Structured) -> ir.Operation:
    """Loops beyond one m, n and k, such as a batch, become loops around the call."""
    bounds = Bounds()
    scalar = _require_float_product(view)
    m, n, k = _matrix_loops(view)
    require_independent(view, bounds)
    callee = declare(
        enclosing_function(view.op), f"tilewright_gemm_{scalar}", [_any_matrix(scalar)] * 3
    )

    assert_sizes_agree(view.op)
    sizes = view.sizes(bounds)
    others = [loop for loop in view.loops if loop not in (m, n, k)]
    loops = make_loops(view, Tiling(dict.fromkeys(others, 1)), sizes, bounds)
    fixed = {n: Affine.of(body(loop).arguments[0]) for n, loop in zip(others, loops, strict=True)}
    with before(view.op):
        matrices = [
            _matrix(view, operand, wanted, fixed, sizes)
            for operand, wanted in enumerate([[m, k], [k, n], [m, n]])
        ]
        call = create("func.call", matrices, callee=callee)
    retag(call, loops=tag_of(view.op).loops)
    record_loops(call, loops)
    erase(view.op)
    return call


def _require_float_product(view: Structured) -> ir.Type:
    found = sum_of_products(view)
    if not found or len(view.operands) != 3 or not all(map(is_memref, view.operands)):
        raise Refusal(
            "BLAS has no routine for it: it is no sum of products of two inputs", OTHERWISE
        )
    types = [str(element_type(operand.type)) for operand in view.operands]
    if set(types) not in ({"f32"}, {"f64"}) or any(found.casts):
        raise Refusal(
            f"BLAS multiplies f32 or f64 without casts, but its operands are {', '.join(types)}",
            OTHERWISE,
        )
    return element_type(view.outputs[0].type)


def _matrix_loops(view: Structured) -> list[int]:
    """The loops that play m, n and k: the longest of each kind."""
    for operand, results in enumerate(view.maps):
        if not has_own_loops(results):
            raise Refusal(
                f"operand {operand} is no matrix: each dimension needs a loop of its own", OTHERWISE
            )
    a, b, c = ({result.loop or 0 for result in results} for results in view.maps)
    kinds = {"m": (a & c) - b, "n": (b & c) - a, "k": (a & b) - c}
    for name, candidates in kinds.items():
        if not candidates:
            raise Refusal(f"it is no product of two matrices: it has no loop for {name}", OTHERWISE)
    sizes = view.static_sizes()
    return [
        max(candidates, key=lambda loop: (sizes[loop] is None, sizes[loop], loop))
        for candidates in kinds.values()
    ]


def _any_matrix(scalar: ir.Type) -> ir.Type:
    layout = ir.StridedLayoutAttr.get(DYNAMIC, [DYNAMIC] * 2)
    return ir.MemRefType.get([DYNAMIC] * 2, scalar, layout)


def declare(caller: ir.Operation, name: str, parameters: list[ir.Type]) -> ir.Attribute:
    signature = ir.FunctionType.get(parameters, [])
    assert caller.parent is not None
    if name not in ir.SymbolTable(caller.parent):
        with before(caller):
            build.function(name, signature)
    known = ir.SymbolTable(caller.parent)[name].operation
    if known.name != "func.func" or has_body(known) or function_type(known) != signature:
        raise Refusal(f"the program has an @{name} of its own", "give that one another name")
    return ir.FlatSymbolRefAttr.get(name)


def _matrix(
    view: Structured, operand: int, wanted: list[int], fixed: dict[int, Affine], sizes: list[Affine]
) -> ir.Value:
    """The operand as a matrix whose rows and columns are the `wanted` loops."""
    matrix = view.operands[operand]
    loops = [result.loop or 0 for result in view.maps[operand]]
    if dropped := [dimension for dimension, loop in enumerate(loops) if loop in fixed]:
        extents = [1 if loop in fixed else sizes[loop] for loop in loops]
        matrix = build.subview(matrix, [fixed.get(n, 0) for n in loops], extents, dropped=dropped)
    if [loop for loop in loops if loop not in fixed] != wanted:
        matrix = _transposed(matrix)
    return as_argument(matrix, _any_matrix(element_type(matrix.type)))


def as_argument(matrix: ir.Value, parameter: ir.Type) -> ir.Value:
    type_ = ir.MemRefType(matrix.type)
    if type_.memory_space is not None:
        plain = ir.MemRefType.get(type_.shape, type_.element_type, type_.layout)
        matrix = create("memref.memory_space_cast", [matrix], [plain]).result
    return create("memref.cast", [matrix], [parameter]).result


def _transposed(matrix: ir.Value) -> ir.Value:
    source = ir.MemRefType(matrix.type)
    strides, offset = layout_of(source)
    layout = ir.StridedLayoutAttr.get(encoded(offset), [encoded(n) for n in reversed(strides)])
    type_ = ir.MemRefType.get(source.shape[::-1], source.element_type, layout, source.memory_space)
    swap = write_map(projection([1, 0]), 2)
    return create("memref.transpose", [matrix], [type_], permutation=swap).result

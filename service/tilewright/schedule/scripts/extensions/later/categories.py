"""`generic-to-category`, an option of the pass `linalg-morph-ops`."""

from iree.compiler import ir

from tilewright.ir.affine import has_own_loops
from tilewright.ir.edit import before, operations, replace, walk
from tilewright.ir.structured import Structured, make_named, require_structured
from tilewright.schedule.scripts.extensions.call import Call
from tilewright.schedule.scripts.extensions.lighthouse.filters import is_elementwise
from tilewright.schedule.scripts.extensions.tpp.products import is_plain_product

MATH = ("exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf")
# The kinds of `linalg.elementwise`, by the op that is their body.
KINDS = {
    **{f"math.{kind}": kind for kind in MATH},
    **{f"arith.{kind}{type_}": kind for kind in ("add", "sub", "mul") for type_ in "fi"},
    "math.absf": "abs",
    "arith.negf": "negf",
    "math.powf": "powf",
    "arith.divf": "div",
    "arith.divsi": "div",
    "arith.divui": "div_unsigned",
    "arith.maximumf": "max_signed",
    "arith.maxsi": "max_signed",
    "arith.minimumf": "min_signed",
    "arith.minsi": "min_signed",
}


def to_category(root: ir.Operation, call: Call) -> ir.Operation:
    """Generics become `linalg.contract` and `linalg.elementwise`, where those do the same."""
    for op in [op for op in walk(root)[1:] if op.name == "linalg.generic"]:
        view, keys = require_structured(op), {"indexing_maps": op.attributes["indexing_maps"]}
        if any(isinstance(it.type, ir.IndexType) for it in view.arguments):
            continue  # MLIR crashes on a named op of these.
        if kind := _elementwise_kind(view):
            name = "linalg.elementwise"
            keys["kind"] = ir.Attribute.parse(f"#linalg.elementwise_kind<{kind}>")
        elif _is_contraction(view):
            name = "linalg.contract"
        else:
            continue
        with before(op):
            replace(op, list(make_named(name, view.inputs, view.outputs, **keys).results))
    return root


def _elementwise_kind(view: Structured) -> str | None:
    first, *rest = operations(view.body)
    is_one_op = len(rest) == 1 and view.yielded == list(first.results)
    is_shaped = all(isinstance(operand.type, ir.ShapedType) for operand in view.operands)
    if not (is_one_op and is_shaped and list(first.operands) == view.arguments[:-1]):
        return None
    # On booleans, the kinds stand for other ops.
    is_number = str(first.result.type) != "i1"
    return KINDS.get(first.name) if is_number and is_elementwise(view.op) else None


def _is_contraction(view: Structured) -> bool:
    if not (is_plain_product(view) and all(map(has_own_loops, view.maps))):
        return False
    left, right, result = map(view.loops_of, range(3))
    summed = set(view.reduction_loops)
    return bool(summed) and summed == (left & right) - result and left | right == summed | result

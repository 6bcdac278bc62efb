"""Which ops a `match` accepts."""

import fnmatch
from collections.abc import Iterator

from iree.compiler import ir
from iree.compiler.dialects import linalg

from tilewright.ir.affine import has_own_loops
from tilewright.ir.body import contraction, is_passthrough, updater
from tilewright.ir.edit import ancestors, operations, symbol_name, walk
from tilewright.ir.structured import Structured, is_structured, structured
from tilewright.ir.tags import answers_to, names_of, origin_of, tag_of
from tilewright.ir.traits import LOOPS, PARTS
from tilewright.ir.types import shape_of
from tilewright.schedule.engine.values import has_attribute, has_type
from tilewright.strategy.match import ANY_MARKER, Body, Match

# More than any type has.
MAX_RANK = 1024
OTHER_TILING_OPS = frozenset({"linalg.softmax", "linalg.pack", "linalg.unpack", "tensor.pad"})


def select(module: ir.Module, match: Match, *, any_op: bool) -> list[ir.Operation]:
    """The matching ops in program order."""
    any_op = any_op or match.op is not None or match.interface is not None
    any_op = any_op or match.name is not None or match.line is not None
    found = [
        op
        for op in walk(module.operation)
        if (any_op or is_linalg(op) or tag_of(op).marker is not None)
        and accepts(match, op)
        and not _is_hidden(op)
    ]
    if match.nth is None:
        return found
    count = len(found)
    return [found[n] for n in sorted({n % count for n in match.nth if -count <= n < count})]


def is_linalg(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and op.name not in PARTS


def accepts(match: Match, op: ir.Operation) -> bool:
    """Whether all keys but `nth` hold."""
    return all(_criteria(match, op))


def kinds_of(op: ir.Operation) -> list[str]:
    """The op's kind, and first the one that it was written as."""
    return list(filter(None, (tag_of(op).written_name, op.name)))


def _criteria(match: Match, op: ir.Operation) -> Iterator[bool]:
    """Lazy, and the cheap ones first."""
    yield op.name not in PARTS or op.name in (match.op or ())
    yield match.op is None or any(
        fnmatch.fnmatchcase(name, pattern) for name in kinds_of(op) for pattern in match.op
    )
    yield match.name is None or any(answers_to(op, pattern) for pattern in match.name)
    yield match.line is None or _starts_on(op, match.line)
    yield match.marker is None or _has_marker(op, match.marker, match.or_unmarked)
    yield match.function is None or any(
        around.name == "func.func" and symbol_name(around) == match.function.removeprefix("@")
        for around in ancestors(op)
    )
    yield match.interface is None or _implements(op, match.interface)
    yield all(has_attribute(op, name, value) for name, value in (match.attributes or {}).items())
    yield match.operand_type is None or _has_operand_types(op, match.operand_type)
    yield match.result_type is None or _has_result_type(op, match.result_type)
    yield (match.rank is None and match.shape is None) or bool(match.op or names_of(op))
    yield match.rank is None or _has_shape(op, ["*"] * min(match.rank, MAX_RANK))
    yield match.shape is None or _has_shape(op, match.shape.split("x"))
    yield match.body is None or _has_body(structured(op), match.body)
    yield match.predicate is None or bool(match.predicate(op))


def _starts_on(op: ir.Operation, lines: list[int]) -> bool:
    origin = origin_of(op)
    return origin is not None and origin.line in lines and bool(names_of(op))


def shape_of_result(op: ir.Operation) -> list[str] | None:
    """Of the first result or output, with `?` for a dynamic size."""
    view = structured(op)
    results = view.outputs if view else list(op.results) or list(op.operands)[-1:]
    if not results or not isinstance(results[0].type, ir.ShapedType):
        return None
    return ["?" if size is None else str(size) for size in shape_of(results[0].type)]


def _has_shape(op: ir.Operation, pattern: list[str]) -> bool:
    sizes = shape_of_result(op)
    if sizes is None or len(sizes) != len(pattern):
        return False
    return all(wanted in ("*", size) for size, wanted in zip(sizes, pattern, strict=True))


def _is_hidden(op: ir.Operation) -> bool:
    """A named op has a body too, but the text does not show it."""
    parent = op.parent
    shows_body = ("linalg.generic", "linalg.map", "linalg.reduce")
    return parent is not None and is_structured(parent) and parent.name not in shows_body


def _has_marker(op: ir.Operation, wanted: list[str], or_unmarked: bool) -> bool:
    marker = tag_of(op).marker
    if marker is None:
        return or_unmarked or not wanted
    return marker in wanted or ANY_MARKER in wanted


def _implements(op: ir.Operation, interface: str) -> bool:
    if interface == "loop":
        return op.name in LOOPS
    view = structured(op)
    if view is None:
        return interface == "tiling" and op.name in OTHER_TILING_OPS
    if interface == "convolution":
        return bool(linalg.isa_convolution_op(op))
    if interface == "contraction":
        in_panels = tag_of(op).panels and contraction(view) is not None
        return in_panels or bool(linalg.isa_contraction_op(op))
    return True


def _has_operand_types(op: ir.Operation, wanted: str | list[str]) -> bool:
    operands = list(op.operands)
    types = [wanted] * max(len(operands), 1) if isinstance(wanted, str) else wanted
    return len(types) == len(operands) and all(map(has_type, operands, types))


def _has_result_type(op: ir.Operation, wanted: str) -> bool:
    view = structured(op)
    results = view.outputs if view else list(op.results)
    return len(results) == 1 and has_type(results[0], wanted)


def _has_body(view: Structured | None, wanted: Body) -> bool:
    if view is None:
        return False
    if wanted.elementwise:
        return is_elementwise(view)
    if wanted.passthrough:
        return is_passthrough(view)
    if (output := wanted.reduction_position) is not None:
        return output < len(view.outputs) and updater(view, output) is not None
    found = contraction(view)
    return found is not None and [found.combine.name, found.reduce.name] == wanted.contraction


def is_elementwise(view: Structured) -> bool:
    scalar_ops = ("arith.", "math.", "affine.apply", "linalg.", "tensor.extract")
    return (
        not view.reduction_loops
        and all(map(has_own_loops, view.maps))
        and all(len(results) == view.loop_count for results in view.output_maps)
        and all(op.name.startswith(scalar_ops) for op in operations(view.body))
    )

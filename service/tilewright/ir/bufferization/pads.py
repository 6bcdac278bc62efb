"""A negative amount of `tensor.pad` crops. MLIR's own rewrites take no amount to be negative."""

from iree.compiler import ir

from tilewright.ir import build, storage
from tilewright.ir.affine import Affine
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import applied, before, body, create, inside, operand_groups, replace
from tilewright.ir.tags import error_at, set_tag, tag_of
from tilewright.ir.types import element_type
from tilewright.ir.views import Mixed, mixed

NEGATIVE_SIZE = "tensor.pad crops more elements than there are in dimension {}"


def amounts_of(pad: ir.Operation) -> tuple[list[Mixed], list[Mixed]]:
    _, low, high = operand_groups(pad)
    return mixed(pad, "static_low", low), mixed(pad, "static_high", high)


def crop_first(pad: ir.Operation) -> None:
    """Leaves a slice, and a pad of it by amounts that are not negative."""
    bounds, source = Bounds(), pad.operands[0]
    lows, highs = ([bounds.of(amount) for amount in side] for side in amounts_of(pad))
    if all(bounds.proves(amount >= 0) for amount in (*lows, *highs)):
        return
    starts, sizes, aheads, behinds = [], [], [], []
    with before(pad):
        for dimension, (low, high) in enumerate(zip(lows, highs, strict=True)):
            size = bounds.size(source, dimension)
            total = low + size + high
            _require_size(pad, dimension, total, bounds)
            start = _clamped(-low, size, bounds)
            kept = _clamped(size + high - start, size - start, bounds)
            ahead = _clamped(low, total, bounds)
            starts.append(start)
            sizes.append(kept)
            aheads.append(ahead)
            behinds.append(_clamped(total - ahead - kept, total, bounds))
        # MLIR takes no slice that starts at the end, not even an empty one.
        if any(size.constant == 0 for size in sizes):
            part = storage.empty(sizes, element_type(source.type))
        else:
            part = storage.part(source, starts, sizes)
        result = storage.cast(_pad_like(pad, part, aheads, behinds), pad.result.type)
    replace(pad, [result])


def _require_size(pad: ir.Operation, dimension: int, size: Affine, bounds: Bounds) -> None:
    message = NEGATIVE_SIZE.format(dimension)
    if size.constant is not None and size.constant < 0:
        raise error_at(pad, f"{message}\ncrop less")
    if not bounds.proves(size >= 0):
        create("cf.assert", [build.compare("sge", size, 0)], msg=ir.StringAttr.get(message))


def _clamped(number: Affine, most: Affine, bounds: Bounds) -> Affine:
    """Within 0 and `most`, which is not negative."""
    if bounds.proves(number <= 0):
        return Affine.of(0)
    if bounds.proves(number >= most):
        number = most
    elif not bounds.proves(number <= most):
        number = Affine.of(build.minimum(number, most))
    return number if bounds.proves(number >= 0) else Affine.of(build.maximum(number, 0))


def _pad_like(
    pad: ir.Operation, source: ir.Value, lows: list[Affine], highs: list[Affine]
) -> ir.Value:
    padded = storage.open_pad(source, lows, highs)
    set_tag(padded, tag_of(pad))
    with inside(block := body(padded)):
        create("tensor.yield", applied(body(pad), *block.arguments))
    return padded.result

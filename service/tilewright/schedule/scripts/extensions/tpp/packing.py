"""`pack_ext`: a product on copies of its operands that are stored in blocks."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, Map, loop_index
from tilewright.ir.edit import create, replace, segments
from tilewright.ir.ops.packing import Tiling
from tilewright.ir.structured import Structured, body_of, make_generic, structured
from tilewright.ir.types import element_type, shape_of
from tilewright.schedule.scripts.extensions.call import Call, integer_list


@dataclass(frozen=True)
class Blocking:
    """Each loop is a letter. Its capital is the loop within a block."""

    loops: str
    # Those that the factors are for.
    blocked: str
    new_loops: str
    # How each operand is stored. A window's dimension has the letter of its position.
    layouts: tuple[str, str, str]


CONVOLUTION = ("kc", "nkpqKcrsC", ("ncpqC", "kcrsCK", "nkpqK"))
BLOCKINGS = {
    "linalg.matmul": Blocking("mnk", "mnk", "mnkMNK", ("mkMK", "nkKN", "mnMN")),
    "linalg.conv_2d_nhwc_hwcf": Blocking("npqkrsc", *CONVOLUTION),
    "linalg.conv_2d_nchw_fchw": Blocking("nkpqcrs", *CONVOLUTION),
}


def pack(op: ir.Operation, call: Call) -> ir.Operation:
    view, blocking = structured(op), BLOCKINGS.get(op.name)
    if view is None or blocking is None:
        raise Refusal("it has no blocked layout", f"match one of {', '.join(BLOCKINGS)}")
    factors = _factors(view, blocking, integer_list(call.attributes.get("blocking_factors")))
    loops = {letter: loop_index(number) for number, letter in enumerate(blocking.new_loops)}
    renumbered = [loops[letter] for letter in blocking.loops]
    layouts = zip(view.maps, blocking.layouts, strict=True)
    tilings = [_tiling(results, layout, blocking.loops) for results, layout in layouts]
    packed, maps = [], []
    for number, (tiling, layout) in enumerate(zip(tilings, blocking.layouts, strict=True)):
        within = layout[len(tiling.outer) :]
        tiles = [factors[letter.lower()] for letter in within]
        packed.append(_pack(view.operands[number], tiling, tiles))
        outer = [view.maps[number][dimension].at(renumbered) for dimension in tiling.outer]
        maps.append((*outer, *(loops[letter] for letter in within)))
    summed = {blocking.loops[loop] for loop in view.reduction_loops}
    reductions = [n for n, letter in enumerate(blocking.new_loops) if letter.lower() in summed]
    product = make_generic(packed[:2], packed[2:], maps, len(loops), reductions, body_of(view))
    output, layout_keys = view.outputs[0], _attributes(tilings[2], tiles)
    unpack = create("linalg.unpack", [product.result, output], [output.type], 0, **layout_keys)
    replace(op, [unpack.result])
    return product


def _factors(view: Structured, blocking: Blocking, given: list[int]) -> dict[str, int]:
    if not view.on_tensors or any(None in shape_of(operand.type) for operand in view.operands):
        raise Refusal("its operands are not tensors of static sizes", "use `structured.pack`")
    if len(given) != len(blocking.blocked):
        count = len(blocking.blocked)
        raise Refusal(f"it takes {count} factors, not {len(given)}", "change `blocking_factors`")
    factors = dict(zip(blocking.blocked, given, strict=True))
    for letter, factor in factors.items():
        size = view.static_sizes()[blocking.loops.index(letter)] or 0
        if factor <= 0 or size % factor:
            hint = "pick a factor that does, or use `structured.pack`, which pads"
            raise Refusal(f"the factor {factor} does not divide the size {size}", hint)
    return factors


def _tiling(results: Map, layout: str, letters: str) -> Tiling:
    dimension_of = {letters[loop]: d for d, result in enumerate(results) for loop in result.loops}
    if not set(layout.lower()) <= dimension_of.keys():
        raise Refusal("it broadcasts an operand", "use `structured.pack`")
    stored = [dimension_of[letter] for letter in layout.lower()]
    return Tiling(stored[: len(results)], stored[len(results) :])


def _pack(plain: ir.Value, tiling: Tiling, tiles: list[int]) -> ir.Value:
    """It has no padding value, which would keep it from being propagated."""
    sizes = [Affine.of(size or 0) for size in shape_of(plain.type)]
    target = storage.empty(tiling.packed_sizes(sizes, tiles), element_type(plain.type))
    attributes = _attributes(tiling, tiles) | {"operandSegmentSizes": segments(1, 1, 0, 0)}
    return create("linalg.pack", [plain, target], [target.type], 0, **attributes).result


def _attributes(tiling: Tiling, tiles: list[int]) -> dict[str, ir.Attribute]:
    lists = {"inner_dims_pos": tiling.inner, "static_inner_tiles": tiles}
    if tiling.outer != sorted(tiling.outer):
        lists["outer_dims_perm"] = tiling.outer
    return {name: build.static_array(numbers) for name, numbers in lists.items()}


def require_isolated(op: ir.Operation, call: Call) -> ir.Operation:
    if op.name not in ("func.func", "builtin.module"):
        hint = "give it the function: `transform.get_parent_op ... {isolated_from_above}`"
        raise Refusal("it is neither a function nor a module", hint)
    return op

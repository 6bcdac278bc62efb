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
from tilewright.schedule.scripts.extensions.tpp.products import is_matmul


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
    if view and blocking is None and is_matmul(op) and _is_bf16(view):
        return _pack_pairs(view)
    if view is None or blocking is None:
        hint = f"match one of {', '.join(BLOCKINGS)}, or another product of bf16"
        raise Refusal("it has no blocked layout", hint)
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


def _is_bf16(view: Structured) -> bool:
    return all(str(element_type(value.type)) == "bf16" for value in view.inputs)


def _pack_pairs(view: Structured) -> ir.Operation:
    """The VNNI layout: the second factor has each two neighbours along the sum side by side."""
    _require_static_tensors(view)
    last, loops = view.loop_count - 1, [index.loop for index in view.maps[1]]
    size = view.static_sizes()[last] or 0
    if last not in view.reduction_loops or last not in loops[:-1] or size % 2:
        hint = "its last loop must be a sum of even length, along which that factor has rows"
        raise Refusal("its second factor cannot be stored in pairs", hint)
    pairs = _pack(view.inputs[1], Tiling(list(range(len(loops))), [loops.index(last)]), [2])
    within = loop_index(last + 1)
    indices = [*map(loop_index, range(last)), loop_index(last) * 2 + within]
    left = tuple(index.at(indices) for index in view.maps[0])
    maps = [left, (*view.maps[1], within), view.maps[2]]
    factors, sums = [view.inputs[0], pairs], [*view.reduction_loops, last + 1]
    product = make_generic(factors, view.outputs, maps, last + 2, sums, body_of(view))
    replace(view.op, [product.result])
    return product


def _require_static_tensors(view: Structured) -> None:
    if not view.on_tensors or any(None in shape_of(operand.type) for operand in view.operands):
        raise Refusal("its operands are not tensors of static sizes", "use `structured.pack`")


def _factors(view: Structured, blocking: Blocking, given: list[int]) -> dict[str, int]:
    _require_static_tensors(view)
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

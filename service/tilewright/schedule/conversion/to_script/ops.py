"""The counterparts of the steps that rewrite an op."""

from iree.compiler import ir

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.body import contraction
from tilewright.ir.ops.softmax import PART_NAMES
from tilewright.ir.structured import Structured
from tilewright.ir.types import element_type, shape_of
from tilewright.schedule.conversion.named_ops import loops_by_name
from tilewright.schedule.conversion.to_script.loops import tile_using_for
from tilewright.schedule.conversion.to_script.subjects import Subject, key_of, needs_program
from tilewright.schedule.conversion.to_script.text import OP
from tilewright.schedule.conversion.to_script.writer import Writer
from tilewright.schedule.steps.pad import padded_sizes
from tilewright.schedule.steps.promote.padding import neutral_inputs
from tilewright.strategy import Step
from tilewright.strategy.steps import Interchange, Pack, Pad, Promote, SplitReduction, Vectorize

VALUE = "!transform.any_value"
# The keys of `promote` that say only how a copy lies in memory.
LAYOUT_KEYS = ("inner_tiles", "outer_order", "inner_order", "full_tile", "flip_sign", "widen")
# Each part of a softmax, an op that reads it, and as which operand.
SOFTMAX_USES = (
    ("exp", "divide", 0),
    ("sum", "divide", 1),
    ("exp", "sum", 0),
    ("sum_fill", "sum", 1),
    ("max", "exp", 1),
    ("max_fill", "max", 1),
)


def generalize(writer: Writer, subject: Subject, step: Step) -> None:
    [subject.handle] = writer.text.call(f"structured.generalize {subject.live}", subject.name)


def interchange(writer: Writer, subject: Subject, step: Interchange) -> None:
    generalize(writer, subject, step)
    _permute(writer, subject, step.order)
    old = subject.tiles
    subject.tiles = {new: old[loop] for new, loop in enumerate(step.order) if loop in old}
    subject.uncuttable = {step.order.index(loop) for loop in subject.uncuttable}
    subject.kinds = []


def _permute(writer: Writer, subject: Subject, order: list[int]) -> None:
    [subject.handle] = writer.text.call(
        f"structured.interchange {subject.live} iterator_interchange = {order}", subject.name
    )


def vectorize(writer: Writer, subject: Subject, step: Vectorize) -> None:
    writer.leave_out(step, "along", "bf16_dot")
    keys = ""
    if subject.op is None:
        sizes = _last_tile(subject)
    else:
        view, bounds = subject.view("its sizes"), Bounds()
        sizes = [bounds.most(size) or 1 for size in view.sizes(bounds)]
        if any(len(result.loops) > 1 for results in view.maps for result in results):
            sizes = _drop_unit_loops(writer, subject, view, sizes)
        elif _is_plain_product(view):
            keys = " {create_named_contraction}"
    listed = f" vector_sizes {sizes}" if sizes else ""
    writer.text.add(f"transform.structured.vectorize {subject.live}{listed}{keys} : {OP}")
    subject.handle = None


def _is_plain_product(view: Structured) -> bool:
    """Under masks, no later pattern makes a contraction of it. This way would lose its casts."""
    is_uniform = len({element_type(operand.type) for operand in view.operands}) == 1
    is_broadcast = any(len(results) < 2 for results in view.maps)
    return is_uniform and not is_broadcast and contraction(view) is not None


def _last_tile(subject: Subject) -> list[int]:
    named = loops_by_name(subject.kinds)
    loops = range(named[1] if named else max(subject.tiles, default=0) + 1)
    has_window = any("conv" in kind or "pool" in kind for kind in subject.kinds)
    if has_window or not subject.tiles.keys() >= set(loops):
        raise needs_program("the size of its vectors")
    return [subject.tiles[loop] for loop in loops]


def _drop_unit_loops(
    writer: Writer, subject: Subject, view: Structured, sizes: list[int]
) -> list[int]:
    """MLIR vectorizes a window only if it has one element, and its loops are gone."""
    subject.require_tensors("vectorizes a window")
    exact = view.static_sizes()
    results = (result for results in view.maps for result in results if result.loop is None)
    for result in results:
        moving = [loop for loop in result.loops if exact[loop] != 1]
        if len(moving) > 1 or any(set(result.terms.values()) != {1} for _ in moving):
            raise Refusal(
                "MLIR vectorizes no window of several elements, and no stride",
                "give the window's loops, and those with a stride, a tile size of 1",
            )
    # The pattern keeps no handle. In a loop of its own, the op can be found again.
    tile_using_for(writer, subject, {exact.index(1): 1})
    loop = subject.loops.pop()
    assert loop is not None
    writer.text.call(f"structured.generalize {subject.live}", subject.name)
    writer.text.patterns(loop.handle, "linalg.fold_unit_extent_dims_via_slices")
    subject.handle = writer.text.match(["linalg.generic"], subject.name, loop.handle)
    return [size for size, known in zip(sizes, exact, strict=True) if known != 1]


def promote(writer: Writer, subject: Subject, step: Promote) -> None:
    if step.memory_space == "workgroup" or step.allocate or step.copy_in or step.copy_out:
        raise Refusal("MLIR has no op for its memory or its functions", "use plain buffers")
    writer.leave_out(step, *LAYOUT_KEYS)
    if subject.on_tensors:
        _promote_tensors(writer, subject, step)
        return
    if subject.op is None:
        writer.text.remark("`promote` is written for memrefs: for tensors, give the program")
    if not any(subject.loops):
        _slice_whole(writer, subject)
    keys = [f"operands_to_promote = {step.operands}"] if step.operands else []
    keys += [f"alignment = {step.alignment}"] if step.alignment else []
    keys += ["use_alloca"] if step.allocation == "stack" else []
    keys += [] if step.memory_space is None else [f"memory_space = {step.memory_space}"]
    [subject.handle] = writer.text.call(
        f"structured.promote {subject.live} {{{', '.join(keys)}}}", subject.name
    )


def _slice_whole(writer: Writer, subject: Subject) -> None:
    """MLIR promotes only slices. A loop of one trip makes those."""
    sizes = subject.view("a promotion before any `tile`").static_sizes()
    if not (whole := [{loop: size} for loop, size in enumerate(sizes) if size]):
        raise Refusal("MLIR promotes only the operands of a tile", "put a `tile` first")
    tile_using_for(writer, subject, whole[0])
    subject.loops.pop()


def _promote_tensors(writer: Writer, subject: Subject, step: Promote) -> None:
    writer.leave_out(step, "alignment", "allocation", "memory_space")
    operands = subject.view("its operands").operands
    shaped = [n for n, it in enumerate(operands) if isinstance(it.type, ir.ShapedType)]
    for number in step.operands or shaped:
        value, copy = map(writer.text.fresh, ("operand", "promoted"))
        writer.text.add(
            f"{value} = transform.get_operand {subject.live}[{number}] : ({OP}) -> {VALUE}",
            f"{copy} = transform.structured.promote_tensor {value} : {VALUE}",
        )


def pad(writer: Writer, subject: Subject, step: Pad) -> None:
    view, bounds = subject.view("the padding"), Bounds()
    pairs = zip(view.sizes(bounds), padded_sizes(view, step, bounds), strict=True)
    loops = [loop for loop, pair in enumerate(pairs) if not bounds.equal(*pair)]
    if not loops:
        return
    subject.require_tensors("pads")
    neutral = (neutral_inputs(view) or {}) if set(loops) & set(view.carried_loops) else {}
    values = [
        str(build.scalar_attribute(neutral.get(number, 0), element_type(operand.type)))
        for number, operand in enumerate(view.operands)
    ]
    multiples = [step.multiples[loop] if step.multiples else 1 for loop in loops]
    subject.handle, _, _ = writer.text.call(
        f"structured.pad {subject.live} pad_to_multiple_of {multiples} {{padding_dimensions = "
        f'{loops}, padding_values = [{", ".join(values)}], copy_back_op = "linalg.copy"}}',
        *(subject.name, "pads", "copy"),
    )


def pack(writer: Writer, subject: Subject, step: Pack) -> None:
    view = subject.view("the layout of its operands")
    subject.require_tensors("packs")
    batch = view.loop_count - 3
    m, n, k = range(batch, view.loop_count)
    layouts = [[result.loop for result in results[batch:]] for results in view.maps]
    wanted = [[m, k], [n, k], [m, n]]
    if any(it not in (own, own[::-1]) for it, own in zip(layouts, wanted, strict=True)):
        raise Refusal("its loops are not batch, m, n and k", "`interchange` them first")
    sizes = [0] * batch + step.tiles
    text = writer.text
    [subject.handle] = text.call(
        f"structured.pack {subject.live} packed_sizes = {sizes}", subject.name
    )
    for number in (number for number in range(2) if layouts[number] != wanted[number]):
        [packing] = text.call(f"get_producer_of_operand {subject.live}[{number}]", "pack")
        order = [*range(batch), batch + 1, batch]
        subject.handle, _, _ = text.call(
            f"structured.pack_transpose {packing} with_compute_op({subject.live}) "
            f"outer_perm = {order}",
            *(subject.name, "pack", "unpack"),
            operands=2,
        )


def im2col(writer: Writer, subject: Subject, step: Step) -> None:
    subject.view("whether MLIR can do it")
    subject.require_tensors("copies windows")
    writer.text.call(f"structured.convert_conv2d_to_img2col {subject.live}", "columns", "result")
    subject.handle, subject.fate = None, "has other loops after MLIR's `im2col`"


def decompose(writer: Writer, subject: Subject, step: Step) -> None:
    if subject.op is None:
        raise needs_program("what the parts are")
    if subject.op.name != "linalg.softmax" or (key := key_of(subject.op)) is None:
        raise Refusal("MLIR has the same parts only for `linalg.softmax`", "match only that")
    subject.require_tensors("decomposes")
    [last] = writer.text.call(f"structured.decompose_interface {subject.live}", "divide")
    handles = {"divide": last}
    for part, reader, operand in SOFTMAX_USES:
        if part not in handles:
            getter = f"get_producer_of_operand {handles[reader]}[{operand}]"
            [handles[part]] = writer.text.call(getter, part)
    keys = {part: (key[0], f"{key[1]}.{part}") for part in PART_NAMES}
    for part in PART_NAMES:
        readers = [keys[reader] for used, reader, _ in SOFTMAX_USES if used == part]
        writer.subjects[keys[part]] = Subject(
            part, handles[part], on_tensors=True, readers=[*readers] or subject.readers
        )
    for other in writer.subjects.values():
        if key in other.readers:
            other.readers = [it for it in other.readers if it != key] + [keys["max"], keys["exp"]]
    subject.handle = None


def split_reduction(writer: Writer, subject: Subject, step: SplitReduction) -> None:
    view = subject.view("its reduction loop")
    subject.require_tensors("splits reductions")
    loop, *others = view.reduction_loops
    size = view.static_sizes()[loop]
    if others or size is None or size % (factor := min(step.factor, size) or 1):
        raise Refusal(
            "MLIR splits only an op's one reduction loop, by a factor of its static size",
            "choose such a `factor`",
        )
    place = len(shape_of(view.outputs[0].type)) if step.inner else 0
    keys = f"split_factor = {factor}, insert_split_dimension = {place}"
    _, _, subject.handle, merge = writer.text.call(
        f"structured.split_reduction {subject.live} {{{keys}{', inner_parallel' * step.inner}}}",
        *("empty", "fill", subject.name, "merge"),
    )
    new = loop + 1 if step.inner else place
    _permute(writer, subject, [*(n for n in range(view.loop_count + 1) if n != new), new])
    if key := key_of(view.op):
        writer.subjects[key[0], f"{key[1]}.merge"] = Subject(
            "merge", merge, on_tensors=True, loops=list(subject.loops)
        )

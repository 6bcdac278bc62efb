"""Draws a strategy. Each step is applied at once, so that the next can fit the ops there are."""

import math

from iree.compiler import ir

from tilewright import strategy
from tilewright.frontends.text import read
from tilewright.ir import gpu
from tilewright.ir.body import contraction
from tilewright.ir.edit import walk
from tilewright.ir.structured import structured
from tilewright.schedule.engine.chain import chain_of
from tilewright.schedule.engine.filters import select
from tilewright.schedule.engine.runner import Runner
from tilewright.strategy import Match
from tilewright.targets import host

ALL_LINALG = "linalg.*"
TILE_SIZES = [0, 0, 1, 1, 2, 2, 3, 4, 4, 5, 8, 16, 32]
# LLVM takes seconds for each thousand elements.
LARGEST_VECTOR = 600


def draw_strategy(random, text, threads, gpu_target=None):
    steps = []
    module = read(text, {}).module
    runner = Runner(module, gpu_target or host(), threads, lambda report: None)
    with module.context, ir.Location.unknown():
        for number in range(random.choice([1, 2, 3, 3, 4, 4, 5, 6, 8])):
            draw = _draw_gpu_step if gpu_target and random.random() < 0.85 else _draw_step
            if (step := draw(random, module, is_first=not steps)) is None:
                break
            steps.append(step)
            try:
                runner.run(strategy.load({"steps": [step]}).steps[0], number)
            except Exception:  # The check meets it again, and reports it.
                break
    has_vectors = any(op.name.startswith("vector.") for op in walk(module.operation))
    lowering = _lowering(random) if random.random() < (0.4 if has_vectors else 0.03) else None
    return {"steps": steps, **({"lowering": lowering} if lowering else {})}


def _draw_step(random, module, is_first):
    if is_first and random.random() < 0.15:
        return {"auto": {}}
    ops, chain = select(module, Match(op=[ALL_LINALG]), any_op=False), chain_of(module)
    if chain and not structured(chain[0]) and chain[0] not in ops and random.random() < 0.4:
        draw = random.choice([unroll, unroll, peel])
        return {draw.__name__: {**draw(random, None), "optional": True}}
    if not ops:
        return None
    if chain and chain[0] in ops and random.random() < 0.65:
        op, keys = chain[0], {}
    else:
        nth = len(ops) - 1 if random.random() < 0.5 else random.randrange(len(ops))
        op, keys = ops[nth], {"match": {"op": ALL_LINALG, "nth": nth}}
        if random.random() < 0.15:
            keys = {"match": op.name}
    view = structured(op)
    if view is None:
        return {"decompose": {**keys, "optional": True}}
    weights = _weights(view, ops[: ops.index(op)], precedes_another=op != ops[-1])
    draw = random.choices(list(weights), weights.values())[0]
    return {draw.__name__: {**keys, **draw(random, view), "optional": True}}


def _draw_gpu_step(random, module, is_first):
    """One that takes an op a level further down, from the whole GPU to a thread."""
    ops, chain = select(module, Match(op=[ALL_LINALG]), any_op=False), chain_of(module)
    if not ops or random.random() < (0.3 if is_first else 0.05):
        return {"auto": {}} if ops else None
    if chain and chain[0] in ops and random.random() < 0.8:
        op, keys = chain[0], {}
    else:
        nth = len(ops) - 1 if random.random() < 0.6 else random.randrange(len(ops))
        op, keys = ops[nth], {"match": {"op": ALL_LINALG, "nth": nth}}
    if (view := structured(op)) is None:
        return {"decompose": {**keys, "optional": True}}

    def spread(level, sizes):
        own = {"sizes": [random.choice(sizes) for _ in view.loops], "loop": level}
        return ("fuse" if op != ops[0] and random.random() < 0.5 else "tile"), own

    inputs = [n for n in range(len(view.inputs)) if view.maps[n]] or [0]
    shared = {"operands": _some_of(random, inputs), "stages": random.choice([1, 2, 3])}
    terms = [random.choice([1, 2, 4]) * (loop in view.reduction_loops) for loop in view.loops]
    if (scope := gpu.scope_of(op)) is None:
        kind, own = spread("blocks", [0, 2, 4, 5, 8, 16])
        choices = [(kind, own | _sometimes(random, 0.5, threads=random.choice([32, 64])))]
    elif scope == "blocks":
        choices = [
            *[spread("threads", [1, 1, 2, 3, 4])] * 2,
            spread("warps", [0, 1, 2, 4, 8]),
            ("tile", {"sizes": terms}),
            ("promote", {**shared, "memory_space": "workgroup"}),
            ("promote", {**promote(random, view), "memory_space": "workgroup"}),
            ("split_reduction", split_reduction(random, view)),
        ]
    elif scope == "warps":
        choices = [spread("threads", [1, 2]), ("lower", {"to": "warp"}), ("promote", {})]
    else:
        choices = [("vectorize", vectorize(random, view))]
    kind, own = random.choice(choices)
    return {kind: {**keys, **own, "optional": True}}


def _weights(view, earlier, precedes_another):
    is_in_loop = view.op.parent.name != "func.func"
    is_product = contraction(view) is not None
    is_small = math.prod(size or 8 for size in view.static_sizes()) <= LARGEST_VECTOR
    follows_a_view = any(op.name in ("linalg.transpose", "linalg.broadcast") for op in earlier[-2:])
    can_merge = precedes_another and not is_in_loop and not view.reduction_loops
    return {
        tile: 6,
        fuse: 12 if earlier else 0.2,
        promote: 4,
        vectorize: is_small * (10 if is_in_loop else 3),
        interchange: 1.5,
        generalize: 0.7,
        split_reduction: 4 if view.reduction_loops else 0.1,
        fuse_elementwise: 10 if can_merge else 0.2,
        fold: 10 if follows_a_view and not is_in_loop else 0.1,
        pack: 4 if is_product else 0.1,
        im2col: 5 if any(len(it.loops) > 1 for row in view.maps for it in row) else 0.1,
        pad: 3,
        peel: 3 if is_in_loop else 0.1,
        prefetch: 2 if is_in_loop else 0.1,
        unroll: 2 if is_in_loop else 0.1,
        lower: 4 if is_product else 2,
        inline: 3 if can_merge and view.on_tensors else 0.1,
        specialize: 5 if None in view.static_sizes() else 0.2,
        bufferize: 0.3,
        mark: 0.2,
        greedy: 0.4,
        use: 1 if is_product else 0.1,
        auto: 0.3,
    }


def _sometimes(random, probability, **keys):
    """Each key with that probability."""
    return {key: value for key, value in keys.items() if random.random() < probability}


def _order(random, count):
    return random.sample(range(count), count)


def _some_of(random, items):
    return sorted(random.sample(items, random.randint(1, len(items))))


def tile(random, view):
    keys = {"sizes": [random.choice(TILE_SIZES) for _ in view.loops]}
    keys |= _sometimes(random, 0.3, interchange=_order(random, view.loop_count))
    if random.random() < 0.12:
        return {**keys, "distribute": _distribute(random, view, keys)}
    return keys | _sometimes(random, 0.3, loop=random.choice(["parallel", "affine"]))


def _distribute(random, view, keys):
    order = keys.get("interchange", view.loops)
    loops = [loop for loop in order if loop in view.parallel_loops and keys["sizes"][loop]]
    grid, methods = [], []
    for loop in loops[: random.randint(1, 3)]:
        trips = max(1, -(-(view.static_sizes()[loop] or 2) // keys["sizes"][loop]))
        choices = {"cyclic": random.randint(1, 4), "at_most_one": trips + 1, "exactly_one": trips}
        methods.append(random.choice(list(choices)))
        grid.append(choices[methods[-1]])
    mapping = _sometimes(random, 0.3, mapping="gpu_blocks")
    return {"grid": grid or [2], "methods": methods or "cyclic", **mapping}


def fuse(random, view):
    return tile(random, view) | _sometimes(
        random,
        0.2,
        operands=_some_of(random, range(len(view.operands))),
        producers=random.choice(
            [ALL_LINALG, ALL_LINALG, "linalg.generic", {"body": "elementwise"}]
        ),
        producer_mark="fused",
    )


def promote(random, view):
    buffers = [n for n, results in enumerate(view.maps) if results] or [0]
    operands = _some_of(random, buffers)
    keys = {"operands": operands, **_sometimes(random, 0.5, full_tile=True)}
    keys |= _sometimes(random, 0.15, allocation="stack", alignment=16, copy_in_mark="in")
    keys |= _sometimes(random, 0.05, memory_space=3, flip_sign=True)
    if random.random() < 0.3:
        operand = random.choice(operands)
        rank = len(view.maps[operand])
        keys["inner_tiles"] = {operand: [random.choice([0, 2, 4, 8]) for _ in range(rank)]}
        orders = {key: {operand: _order(random, rank)} for key in ("outer_order", "inner_order")}
        keys |= _sometimes(random, 0.25, **orders)
    return keys


def vectorize(random, view):
    return _sometimes(random, 0.3, along=random.randrange(max(1, view.loop_count)))


def interchange(random, view):
    return {"order": _order(random, view.loop_count)}


def split_reduction(random, view):
    keys = _sometimes(random, 0.4, inner=False, loop=random.choice(view.reduction_loops or [0]))
    return {"factor": random.choice([1, 2, 2, 3, 4, 8]), **keys}


def pack(random, view):
    return {"tiles": [random.choice([1, 2, 3, 4, 8]) for _ in range(3)]}


def unroll(random, view):
    return {"factor": random.choice([2, 2, 3, 4, "full"]), "depth": random.choice([1, 1, 1, 2, 3])}


def pad(random, view):
    return _sometimes(random, 0.7, multiples=[random.choice([0, 1, 2, 3, 4]) for _ in view.loops])


def peel(random, view):
    return _sometimes(random, 0.3, depth=random.choice([2, 3]), front=True)


def prefetch(random, view):
    keys = _sometimes(random, 0.4, depth=random.choice([1, 2]), ahead=3, cache=1)
    return {"operands": [random.randrange(len(view.operands))], **keys}


def lower(random, view):
    if contraction(view) and random.random() < 0.6:
        return {"to": "library_call"}
    keys = _sometimes(random, 0.4, interchange=_order(random, view.loop_count))
    return {"to": random.choice(["loops", "affine", "parallel"]), **keys}


def greedy(random, view):
    first = {"match": {"op": view.op.name, "marker": []}, "mark": "tiled", "optional": True}
    second = {"match": {"marker": "tiled"}, "mark": "done", "optional": True}
    # Unmarked copies would be tiled and promoted in their turn, without end.
    second |= {"copy_in_mark": "copy", "copy_out_mark": "copy"}
    return {"steps": [{"promote": second}, {"tile": first | tile(random, view)}]}


def use(random, view):
    if random.random() < 0.3:
        return {"strategy": "register-tile"}
    return {"strategy": "gemm", "params": {"kc": 4, "nc": 8, "mr": random.randint(1, 4), "nr": 4}}


def mark(random, view):
    return {"mark": "seen"}


def specialize(random, view):
    size, number = f"size({random.randrange(max(1, view.loop_count))})", random.randint(1, 9)
    tests = [f"{size} == {number}", f"{size} <= {number}", f"{size} % 2 == 0", f"{size} > size(0)"]
    return {"condition": random.choice([" and ", " or "]).join(_some_of(random, tests)[:2])}


def im2col(random, view):
    return {}


def inline(random, view):
    return {}


def generalize(random, view):
    return {}


def fuse_elementwise(random, view):
    return {}


def fold(random, view):
    return {}


def bufferize(random, view):
    return {}


def auto(random, view):
    return {}


def _lowering(random):
    return _sometimes(
        random,
        0.6,
        contraction=random.choice(["outerproduct", "dot", "matmul"]),
        transfer_split=random.choice(["none", "vector_transfers", "linalg_copy"]),
        unroll_transfers=random.choice([True, False]),
    )

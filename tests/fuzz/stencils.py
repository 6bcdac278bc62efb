"""Draws pipelines and time loops, each with a strategy of its own steps.

They compute on integers, so that a wrong neighbour never hides in the tolerance.
"""

TILES = [0, 1, 1, 1, 2, 3, 4, 8]


def _type(shape):
    return f"tensor<{''.join(f'{size}x' for size in shape)}i32>"


class _Writer:
    def __init__(self, random):
        self.random, self.lines = random, []

    def emit(self, op, name=None):
        name = name or f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {op}")
        return name

    def stencil(self, name, sources, shape):
        """Reads shifted parts of the `sources`, which are values with shapes that hold `shape`."""
        random, loops = self.random, [f"d{n}" for n in range(len(shape))]
        inputs, maps = [], []
        for value, whole in random.choices(sources, k=random.randint(1, 4)):
            shifts = [random.randint(0, all_ - own) for all_, own in zip(whole, shape, strict=True)]
            # MLIR takes an index without a shift to run over all of its dimension.
            if (
                all(n or a == b for n, a, b in zip(shifts, whole, shape, strict=True))
                and random.random() < 0.5
            ):
                inputs.append((value, _type(whole)))
                maps.append([f"{d} + {n}" for d, n in zip(loops, shifts, strict=True)])
                continue
            part = f"{value}{shifts} {shape} {[1] * len(shape)} : {_type(whole)} to {_type(shape)}"
            inputs.append((self.emit(f"tensor.extract_slice {part}"), _type(shape)))
            maps.append(loops)
        body = [f"%i = linalg.index {random.randrange(len(shape))} : index"]
        body += ["%s0 = arith.index_cast %i : index to i32"]
        for n in range(len(inputs)):
            body += [f"%m{n} = arith.muli %s{n}, %three : i32"]
            body += [f"%s{n + 1} = arith.addi %m{n}, %a{n} : i32"]
        indexing = (
            f"affine_map<({', '.join(loops)}) -> ({', '.join(it)})>" for it in [*maps, loops]
        )
        values, types = map(", ".join, zip(*inputs, strict=True))
        arguments = "".join(f"%a{n}: i32, " for n in range(len(inputs)))
        empty = self.emit(f"tensor.empty() : {_type(shape)}")
        kinds = str(["parallel"] * len(shape)).replace("'", '"')
        head = f"{{indexing_maps = [{', '.join(indexing)}], iterator_types = {kinds}}}"
        return self.emit(
            f"linalg.generic {head}\n"
            f"ins({values} : {types}) outs({empty} : {_type(shape)}) {{\n"
            f"^bb0({arguments}%o: i32):\n" + "\n".join(body) + "\n"
            f"linalg.yield %s{len(inputs)} : i32\n}} -> {_type(shape)}",
            f"%{name}",
        )

    def padded(self, value, shape):
        low, high = ([self.random.randint(0, 2) for _ in shape] for _ in range(2))
        larger = list(map(sum, zip(low, shape, high, strict=True)))
        indices = ", ".join(f"%p{n}: index" for n in range(len(shape)))
        body = f"{{\n^bb0({indices}):\ntensor.yield %three : i32\n}}"
        op = f"tensor.pad {value} low{low} high{high} {body} : {_type(shape)} to {_type(larger)}"
        return self.emit(op), larger

    def function(self, arguments, results):
        parameters = ", ".join(f"{value}: {_type(shape)}" for value, shape in arguments)
        types = ", ".join(_type(shape) for _, shape in results)
        ending = f"return {', '.join(value for value, _ in results)} : {types}"
        lines = ["%three = arith.constant 3 : i32", *self.lines, ending]
        return f"func.func @f({parameters}) -> ({types}) {{\n" + "\n".join(lines) + "\n}\n"


def _tiles(random, rank):
    sizes = [random.choice(TILES) for _ in range(rank)]
    sizes[0] += not any(sizes)
    order = {"interchange": random.sample(range(rank), rank)} if random.random() < 0.3 else {}
    return {"sizes": sizes, **order}


def pipeline(random):
    writer, rank = _Writer(random), random.choice([1, 2, 2, 2, 3])
    stages = [("%image", [random.randint(9, 16 if rank < 3 else 10) for _ in range(rank)])]
    for number in range(count := random.randint(2, 4)):
        last = writer.padded(*stages[-1]) if random.random() < 0.25 else stages[-1]
        shape = [size - random.choice([0, 1, 2, 2]) for size in last[1]]
        earlier = [it for it in stages if all(map(int.__ge__, it[1], shape))]
        sources = [last, last, *random.sample(earlier, min(len(earlier), 1))]
        stages.append((writer.stencil(f"stage{number}", sources, shape), shape))
    results = [stages[-1], *[stages[1]] * (random.random() < 0.15)]
    inlined = [n for n in range(count - 1) if random.random() < 0.25]
    steps = [("inline", {"match": {"name": f"stage{n}"}}) for n in inlined]
    last = {"match": {"name": f"stage{count - 1}"}}
    if random.random() < 0.25:
        steps.append(("fuse", {**last, "sizes": [random.choice([4, 5])], "loop": "parallel"}))
    keys = _tiles(random, rank)
    if random.random() < 0.6:
        keys["store_at"] = random.choice([n for n, size in enumerate(keys["sizes"]) if size])
    return writer.function(stages[:1], results), [*steps, ("fuse", last | keys)]


def time_loop(random):
    """One or two tensors, of which each trip updates a block."""
    writer, rank = _Writer(random), random.choice([1, 2, 2, 3])
    whole = [random.randint(6, 14 if rank < 3 else 7) for _ in range(rank)]
    names = ["u", "w"][: random.choice([1, 1, 2])]
    start, step = random.randint(0, 2), random.choice([1, 1, 2])
    ends = [writer.emit(f"arith.constant {n} : index") for n in (start, random.randint(1, 9), step)]
    carried = ", ".join(f"%{name} = %first_{name}" for name in names)
    types = ", ".join([_type(whole)] * len(names))
    head = "scf.for %time = {} to {} step {}".format(*ends)
    writer.emit(f"{head} iter_args({carried}) -> ({types}) {{", f"%end:{len(names)}")
    current = {name: f"%{name}" for name in names}
    for name in names:
        shape = [size - random.randint(0, 3) for size in whole]
        new = writer.stencil(f"new_{name}", [(it, whole) for it in current.values()], shape)
        if random.random() < 0.25:
            smaller = [size - random.randint(0, 1) for size in shape]
            new, shape = writer.stencil(f"newer_{name}", [(new, shape)], smaller), smaller
        offsets = [random.randint(0, all_ - own) for all_, own in zip(whole, shape, strict=True)]
        place = f"{current[name]}{offsets} {shape} {[1] * rank}"
        op = f"tensor.insert_slice {new} into {place} : {_type(shape)} into {_type(whole)}"
        current[name] = writer.emit(op)
    writer.lines.append(f"scf.yield {', '.join(current.values())} : {types}\n}}")
    steps = [("mark", {"match": "scf.for"})]
    steps += [("tile", {"sizes": [random.choice([2, 3, 4])]})] * (random.random() < 0.25)
    steps += [("double_buffer", {})] * (random.random() < 0.5)
    trips = {"trips": random.choice([1, 2, 3])} if random.random() < 0.6 else {}
    steps += [("skew", _tiles(random, rank) | trips)] * (random.random() < 0.85)
    arguments = [(f"%first_{name}", whole) for name in names]
    return writer.function(arguments, [(f"%end#{n}", whole) for n in range(len(names))]), steps

"""Draws a program, one linalg op after another."""

import dataclasses

from tests.fuzz.detours import detour
from tests.fuzz.operands import Pool, constant, is_float
from tests.fuzz.program import Program

FLOAT_OPS = ["addf", "subf", "mulf", "maximumf", "minimumf", "maxnumf"]
INTEGER_OPS = ["addi", "subi", "muli", "xori", "andi", "ori", "maxsi", "minsi", "maxui", "minui"]
FLOAT_COMBINERS = ["addf", "addf", "addf", "maximumf", "minimumf", "maxnumf", "minnumf"]
INTEGER_COMBINERS = ["addi", "addi", "muli", "xori", "andi", "ori", "maxsi", "minsi", "minui"]
FLOAT_TESTS = ["cmpf olt", "cmpf uge", "cmpf one"]
INTEGER_TESTS = ["cmpi slt", "cmpi uge", "cmpi ne"]


def draw_program(random):
    pool = Pool(random, on_tensors=random.random() < 0.5)
    for _ in range(random.choice([1, 2, 2, 3, 3, 4, 5])):
        random.choices(list(KINDS), KINDS.values())[0](pool)
    dynamic = {size for size in pool.sizes if size != 1 and pool.chance(0.6)}
    written = [operand.variable for each in pool.statements for operand in each.outputs]
    return Program(
        tuple(pool.statements),
        pool.on_tensors,
        dynamic=frozenset(dynamic if pool.chance(0.3) else ()),
        returned=frozenset(variable for variable in written if pool.chance(0.15)),
        repeats=pool.chance(0.12),
    )


def elementwise(pool):
    lead = pool.lead([0, 1, 2, 2, 2, 3, 4])
    if not lead.cuts and lead.shape and not lead.variable.is_strided and pool.chance(0.12):
        lead = dataclasses.replace(lead, unit=pool.random.randint(0, len(lead.shape)))
    element, sizes = lead.element, list(lead.shape)
    own = [f"d{loop}" for loop in range(len(sizes))]
    if len(sizes) < 3 and pool.chance(0.2):
        sizes.append(pool.size())
    inputs, maps = [lead], [own]
    for _ in range(pool.random.choice([0, 1, 1, 2])):
        _add_input(pool, sizes, inputs, maps)
    lines, value = _expression(pool, inputs, sizes)
    outputs, yielded = [], []
    for number in range(1 + pool.chance(0.1)):
        order = _some_order(pool, range(len(sizes)))
        results = [f"d{loop}" for loop in order]
        is_read = pool.chance(0.2)
        alone = sum(other.variable == lead.variable for other in inputs) == 1
        in_place = lead if results == own and alone and not number else None
        shape = tuple(sizes[loop] for loop in order)
        outputs.append(
            pool.output(shape, element, inputs + outputs, is_read=is_read, in_place=in_place)
        )
        maps.append(results)
        if is_read:
            lines.append(f"%y{number} = {_binary(pool, element)} {value}, %o{number} : {element}")
        yielded.append(f"%y{number}" if is_read else value)
    _generic(pool, inputs, outputs, maps, len(sizes), [], lines, yielded)


def reduction(pool):
    lead = pool.lead([1, 2, 2, 2, 3, 3, 4])
    element, sizes, loops = lead.element, lead.shape, range(len(lead.shape))
    reduced = pool.random.sample(loops, min(len(sizes), pool.random.choice([1, 1, 2])))
    inputs, maps = [lead], [[f"d{loop}" for loop in loops]]
    if pool.chance(0.3):
        _add_input(pool, sizes, inputs, maps)
    lines, value = _expression(pool, inputs, sizes)
    kept = _some_order(pool, [loop for loop in loops if loop not in reduced])
    results = [f"d{loop}" for loop in kept]
    shape = [sizes[loop] for loop in kept]
    if pool.chance(0.15):
        results.append("0")
        shape.append(1)
    outputs = []
    for n in range(1 + pool.chance(0.15)):
        outputs.append(pool.output(tuple(shape), element, inputs + outputs, is_read=True))
        lines += _update(pool, element, value, f"%o{n}", f"%y{n}")
    maps += [results] * len(outputs)
    yielded = [f"%y{n}" for n in range(len(outputs))]
    _generic(pool, inputs, outputs, maps, len(sizes), reduced, lines, yielded)


def matmul(pool):
    is_batch = pool.chance(0.15)
    a = pool.lead([3 if is_batch else 2], "i8" if pool.chance(0.15) else None)
    if a.element == "index":  # Named ops do no arithmetic on it.
        return elementwise(pool)
    *batch, m, k = a.shape
    n, keys = pool.size(), ""
    b_shape = (*batch, k, n)
    if not is_batch and pool.chance(0.2):
        b_shape = (n, k)
        maps = (f"affine_map<(m, n, k) -> ({each})>" for each in ("m, k", "n, k", "m, n"))
        keys = f"indexing_maps = [{', '.join(maps)}] "
    b = pool.input(b_shape, a.element)
    element = {"i8": "i32", "f16": "f32", "bf16": "f32"}.get(a.element, a.element)
    if a.element == "i8" and pool.chance(0.5):
        keys += "{cast = #linalg.type_fn<cast_unsigned>} "
    c = pool.output((*batch, m, n), element, [a, b], is_read=True)
    return pool.add(f"linalg.{'batch_' * is_batch}matmul {keys}INS OUTS RESULTS", [a, b], [c])


def matvec(pool):
    a = pool.lead([2])
    if a.element == "index":
        return elementwise(pool)
    x = pool.input(a.shape[1:], a.element)
    y = pool.output(a.shape[:1], a.element, [a, x], is_read=True)
    return pool.add("linalg.matvec INS OUTS RESULTS", [a, x], [y])


def windowed(pool):
    """A convolution or a pooling, whose input may have rows that no window reaches."""
    image = pool.lead([3])
    batch, width, channels = image.shape
    stride, dilation = pool.random.choice([1, 1, 2, 3]), pool.random.choice([1, 1, 2])
    if width == 0 or image.element in ("index", "i1"):
        return elementwise(pool)
    taps = pool.random.randint(1, min(3, (width - 1) // dilation + 1))
    count, filters = (width - 1 - (taps - 1) * dilation) // stride + 1, pool.size()
    name, window, depth = pool.random.choice(
        [
            ("conv_1d_nwc_wcf", (taps, channels, filters), filters),
            ("depthwise_conv_1d_nwc_wc", (taps, channels), channels),
            ("pooling_nwc_max", (taps,), channels),
        ]
    )
    inputs = [image, pool.input(window, image.element)]
    output = pool.output((batch, count, depth), image.element, inputs, is_read=True)
    keys = (
        f"strides = dense<{stride}> : tensor<1xi64>, dilations = dense<{dilation}> : tensor<1xi64>"
    )
    return pool.add(f"linalg.{name} {{{keys}}} INS OUTS RESULTS", inputs, [output])


def transpose(pool):
    source = pool.lead([2, 2, 3])
    order = pool.random.sample(range(len(source.shape)), len(source.shape))
    shape = tuple(source.shape[dimension] for dimension in order)
    output = pool.output(shape, source.element, [source], is_read=False)
    pool.add(f"linalg.transpose INS OUTS permutation = {order}", [source], [output])


def broadcast(pool):
    source = pool.lead([0, 1, 1, 2])
    position = pool.random.randint(0, len(source.shape))
    shape = (*source.shape[:position], pool.size(), *source.shape[position:])
    output = pool.output(shape, source.element, [source], is_read=False)
    pool.add(f"linalg.broadcast INS OUTS dimensions = [{position}]", [source], [output])


def copy(pool):
    """It also converts, which brings a second type into the program."""
    source = pool.lead([1, 2, 2, 3])
    wider = {"i8": "i32", "i16": "i64", "i32": "i8", "f16": "f32", "f32": "f64", "f64": "f32"}
    wider |= {"i1": pool.random.choice(["i8", "f32"]), "bf16": "f32", "index": "i32"}
    element = wider.get(source.element, source.element) if pool.chance(0.4) else source.element
    output = pool.output(source.shape, element, [source], is_read=False)
    pool.add("linalg.copy INS OUTS RESULTS", [source], [output])


def mask(pool):
    """A comparison, whose booleans later statements reduce or combine."""
    lead = pool.lead([1, 2, 2, 3])
    inputs, element = [lead, pool.input(lead.shape, lead.element)], lead.element
    test = pool.random.choice(FLOAT_TESTS if is_float(element) else INTEGER_TESTS)
    output = pool.output(lead.shape, "i1", inputs, is_read=False)
    _map(pool, inputs, output, f"arith.{test}, %i0, %i1 : {element}")


def select(pool):
    lead = pool.lead([1, 2, 2, 3])
    inputs = [pool.input(lead.shape, "i1"), lead, pool.input(lead.shape, lead.element)]
    output = pool.output(lead.shape, lead.element, inputs, is_read=False)
    _map(pool, inputs, output, f"arith.select %i0, %i1, %i2 : {lead.element}")


def _map(pool, inputs, output, op):
    own = [f"d{loop}" for loop in range(len(output.shape))]
    _generic(
        pool, inputs, [output], [own] * (len(inputs) + 1), len(own), [], [f"%y = {op}"], ["%y"]
    )


def fill(pool):
    lead = pool.lead([1, 2, 3])
    pool.fill(pool.output(lead.shape, lead.element, [], is_read=False, in_place=lead))


def softmax(pool):
    source = pool.lead([1, 2, 2, 3], "f32")
    output = pool.output(source.shape, "f32", [source], is_read=False)
    if output.variable == source.variable and not pool.on_tensors:
        return elementwise(pool)
    dimension = pool.random.randrange(len(source.shape))
    return pool.add(f"linalg.softmax dimension({dimension}) INS OUTS RESULTS", [source], [output])


def reordered(pool):
    """On tensors: rows are gathered, or scattered, in an order that a constant gives."""
    source = pool.lead([1, 2, 3])
    if not pool.on_tensors or not all(source.shape):
        return elementwise(pool)
    count, element = source.shape[0], source.element
    stored = {"i8": "ui8", "i32": "ui32"}.get(element, element)
    plain, rows = (f"tensor<{'x'.join(map(str, source.shape))}x{it}>" for it in (element, stored))
    order, places = [[n] for n in pool.random.sample(range(count), count)], f"tensor<{count}x1xi32>"
    op = pool.random.choice(
        [
            f"gather $_in[$_at] gather_dims([0]) : ({rows}, {places})",
            f"scatter $_in into $_in[$_at] scatter_dims([0]) unique : ({rows}, {rows}, {places})",
        ]
    )
    cast = "tensor.bitcast" if stored != element else "tensor.cast"
    prelude = f"""$_at = arith.constant dense<{order}> : {places}
        $_static = tensor.cast FIRST to {plain}
        $_in = {cast} $_static : {plain} to {rows}
        $_moved = tensor.{op} -> {rows}
        $_out = {cast} $_moved : {rows} to {plain}"""
    output = pool.output(source.shape, element, [source], is_read=False)
    return pool.add(
        f"linalg.copy ins($_out : {plain}) OUTS RESULTS", [source], [output], prelude=prelude
    )


KINDS = {
    reordered: 1,
    elementwise: 10,
    reduction: 6,
    matmul: 7,
    matvec: 1,
    windowed: 3,
    transpose: 2,
    broadcast: 1.5,
    copy: 1.5,
    fill: 1,
    mask: 1.5,
    select: 1.5,
    softmax: 1.5,
}


def _some_order(pool, loops):
    return pool.random.sample(loops, len(loops)) if pool.chance(0.2) else list(loops)


def _add_input(pool, sizes, inputs, maps):
    loops = _some_order(pool, [loop for loop in range(len(sizes)) if pool.chance(0.75)])
    indices = [_index(pool, loop, sizes) for loop in loops]
    inputs.append(pool.input(tuple(extent for _, extent in indices), inputs[0].element))
    maps.append([index for index, _ in indices])


def _index(pool, loop, sizes):
    """An index that follows a loop, and the extent that it needs."""
    size, other = sizes[loop], pool.random.randrange(len(sizes))
    if not all(sizes) or pool.chance(0.75):
        return f"d{loop}", size
    return pool.random.choice(
        [
            (f"{size - 1} - d{loop}", size),
            (f"d{loop} floordiv 2", (size + 1) // 2),
            (f"d{loop} mod 3", 3),
            (f"d{loop} * 2 + 1", 2 * size),
            (f"d{loop} + d{other}", size + sizes[other] - 1),
            ("1", 2),
        ]
    )


def _binary(pool, element):
    return "arith." + pool.random.choice(FLOAT_OPS if is_float(element) else INTEGER_OPS)


def _expression(pool, inputs, sizes):
    """Lines that combine all inputs, and the value that they give."""
    element = inputs[0].element
    lines, terms = [], [f"%i{number}" for number in range(len(inputs))]
    if sizes and pool.chance(0.25):
        lines.append(f"%index = linalg.index {pool.random.randrange(len(sizes))} : index")
        whole = "i32" if is_float(element) else element
        cast = f"index_cast %index : index to {whole}"
        lines.append(
            f"%whole = arith.{'addi %index, %index : index' if whole == 'index' else cast}"
        )
        lines += [f"%real = arith.sitofp %whole : i32 to {element}"] * is_float(element)
        terms.append("%real" if is_float(element) else "%whole")
    if pool.chance(0.3):
        lines.append(f"%c = {constant(pool.random.randint(-3, 3), element)}")
        terms.append("%c")
    value = terms[0]
    for number, term in enumerate(terms[1:]):
        lines.append(f"%x{number} = {_binary(pool, element)} {value}, {term} : {element}")
        value = f"%x{number}"
    if pool.chance(0.12):
        return [*lines, *detour(pool, value, element)], "%d"
    if pool.chance(0.75):
        return lines, value
    if is_float(element):
        name = pool.random.choice(["math.exp", "math.tanh", "math.absf", "arith.negf"])
        return [*lines, f"%z = {name} {value} : {element}"], "%z"
    lines += [f"%one = {constant(1, element)}", f"%by = arith.maxui {value}, %one : {element}"]
    return [*lines, f"%z = arith.divui %i0, %by : {element}"], "%z"


def _update(pool, element, term, total, result):
    """Mostly a combiner; else an update whose order matters."""
    if pool.chance(0.8):
        name = pool.random.choice(FLOAT_COMBINERS if is_float(element) else INTEGER_COMBINERS)
        left, right = pool.random.sample([term, total], 2)
        return [f"{result} = arith.{name} {left}, {right} : {element}"]
    if is_float(element):
        return [f"{result} = arith.subf {term}, {total} : {element}"]
    if pool.chance(0.5):
        return [f"{result} = arith.ori {term}, {term} : {element}"]
    return [
        f"{result}_3 = {constant(3, element)}",
        f"{result}_x = arith.muli {total}, {result}_3 : {element}",
        f"{result} = arith.addi {result}_x, {term} : {element}",
    ]


def _generic(pool, inputs, outputs, maps, loop_count, reduced, lines, yielded):
    loops = ", ".join(f"d{loop}" for loop in range(loop_count))
    indexing = ", ".join(f"affine_map<({loops}) -> ({', '.join(each)})>" for each in maps)
    kinds = ", ".join('"reduction"' if n in reduced else '"parallel"' for n in range(loop_count))
    arguments = [f"%i{n}: {operand.element}" for n, operand in enumerate(inputs)]
    arguments += [f"%o{n}: {operand.element}" for n, operand in enumerate(outputs)]
    types = ", ".join(operand.element for operand in outputs)
    body = "\n  ".join([*lines, f"linalg.yield {', '.join(yielded)} : {types}"])
    head = f"linalg.generic {{indexing_maps = [{indexing}], iterator_types = [{kinds}]}}"
    text = f"{head}\n    INS OUTS {{\n^bb0({', '.join(arguments)}):\n  {body}\n}} RESULTS"
    pool.add(text, inputs, outputs)

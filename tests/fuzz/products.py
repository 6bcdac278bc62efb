"""Draws attention, convolutions and narrow products, each with a strategy of its own steps."""

from tests.support.examples import example


def attention(random):
    sizes = {"H": random.choice([1, 2]), "N": random.randint(5, 13), "D": random.choice([1, 3, 4])}
    shift = f"%by = arith.constant {random.randint(0, 3)} : index\n%k2 = arith.addi %i, %by : index"
    test, choices = random.choice(
        [
            ("sgt, %j, %k2", "%hidden, %score"),
            ("ugt, %j, %k2", "%hidden, %score"),
            ("slt, %k2, %j", "%hidden, %score"),
            ("sge, %k2, %j", "%score, %hidden"),
            ("slt, %j, %i", "%hidden, %score"),
        ]
    )
    text = example("pipelines/causal_attention", **sizes).replace("%hidden, %score", choices)
    text = text.replace(
        "%is_later = arith.cmpi sgt, %j, %i", f"{shift}\n%is_later = arith.cmpi {test}"
    )
    if random.random() < 0.4:
        mask = f"%mask = arith.select %is_later, {choices.replace('%score', '%zero')} : f32"
        added = f"{mask}\n%seen = arith.addf %score, %mask"
        text = text.replace(f"%seen = arith.select %is_later, {choices}", added)
    skip = ("skip_masked", {"match": {"name": "masked"}, "multiple": random.choice([1, 2, 4])})
    rows = random.choice([1, 2, 3, 4])
    if random.random() < 0.5:
        keys = {"match": "linalg.softmax", "rows": rows, "pack": random.random() < 0.3}
        keys |= {"columns": random.choice([1, 2, 4, 5])} if random.random() < 0.6 else {}
        return text, [("online_softmax", keys), *[skip] * (random.random() < 0.5)]
    return text, [
        ("decompose", {"match": "linalg.softmax"}),
        ("fuse", {"match": {"name": "mixed"}, "sizes": [random.choice([0, 1]), rows]}),
        skip,
    ]


def convolution(random):
    n, c, f = (random.randint(1, most) for most in (2, 5, 5))
    h, w, element = random.randint(1, 9), random.randint(1, 9), random.choice(["f32", "f32", "f64"])
    layout, *shapes = random.choice(
        [
            ("nhwc_hwcf", (n, h + 2, w + 2, c), (3, 3, c, f), (n, h, w, f)),
            ("nhwc_fhwc", (n, h + 2, w + 2, c), (f, 3, 3, c), (n, h, w, f)),
            ("nchw_fchw", (n, c, h + 2, w + 2), (f, c, 3, 3), (n, f, h, w)),
        ]
    )
    text = _product(f"conv_2d_{layout}", shapes, element, element)
    sizes = [random.choice([0, 0, 1, 3, 4]) for _ in range(4)]
    tiles = [("tile", {"sizes": sizes})] * (random.random() < 0.5)
    return text, [*tiles, ("winograd", {"tile": random.choice([2, 4])})]


def narrow_product(random):
    """Of bytes that are widened, or of bf16 that is multiplied in pairs."""
    m, k, n = random.randint(1, 7), random.randint(6, 13), random.randint(2, 37)
    shapes = [(m, k), (k, n), (m, n)]
    sizes = [random.choice(it) for it in ([1, 2, 3], [4, 8, 16, 20], [2, 2, 4, 6])]
    tile = ("tile", {"sizes": sizes})
    if random.random() < 0.5:
        vectorize = ("vectorize", {"along": 1, "bf16_dot": True})
        return _product("matmul", shapes, "bf16", "f32"), [tile, vectorize]
    keys = {"operands": random.choice([[0], [1], [0, 1], [0, 1]]), "widen": True}
    if 1 in keys["operands"] and random.random() < 0.5:
        keys["inner_tiles"] = {1: [2, sizes[1]]}
    return _product("matmul", shapes, "i8", "i32"), [("promote", keys), tile, ("vectorize", {})]


def _product(name, shapes, factors, sums):
    a, b, c = (
        f"memref<{'x'.join(map(str, shape))}x{element}>"
        for shape, element in zip(shapes, (factors, factors, sums), strict=True)
    )
    op = f"linalg.{name} ins(%a, %b : {a}, {b}) outs(%c : {c})"
    return f"func.func @f(%a: {a}, %b: {b}, %c: {c}) {{\n{op}\nreturn\n}}\n"

"""Lines of a body that take one value through a branch, another dialect or another type."""

from tests.fuzz.operands import constant, is_float

# MLIR's runner has no lowering for these.
BEYOND_THE_RUNNER = ("f8E", "complex", "index.", "tensor.gather", "tensor.scatter")


def detour(pool, value, element):
    """The lines, whose result is `%d`."""
    choices = [_branch]
    if element == "f32":
        choices += [_complex, _small_float]
    if element in ("i8", "i16", "i32", "i64"):
        choices += [_four_bits, _index_dialect]
    return pool.random.choice(choices)(pool, value, element)


def _branch(pool, value, element):
    """An integer is divided only where that cannot fault."""
    test, op = ("cmpf ogt", "mulf") if is_float(element) else ("cmpi ne", "remui")
    return [
        f"%d0 = {constant(0 if element != 'i1' else -1, element)}",
        f"%d1 = {constant(pool.random.randint(1, 9), element)}",
        f"%d2 = arith.{test}, {value}, %d0 : {element}",
        f"%d = scf.if %d2 -> {element} {{",
        f"  %d3 = arith.{op} %d1, {value} : {element}",
        f"  scf.yield %d3 : {element}",
        f"}} else {{ scf.yield %d1 : {element} }}",
    ]


def _complex(pool, value, _):
    return [
        "%d0 = complex.constant [2.0 : f32, -1.0 : f32] : complex<f32>",
        f"%d1 = complex.create {value}, %i0 : complex<f32>",
        f"%d2 = complex.{pool.random.choice(['add', 'sub', 'mul'])} %d1, %d0 : complex<f32>",
        f"%d = complex.{pool.random.choice(['re', 'im'])} %d2 : complex<f32>",
    ]


def _small_float(pool, value, _):
    small = pool.random.choice(["f8E4M3FN", "f8E5M2", "f8E4M3FNUZ"])
    return [f"%d0 = arith.truncf {value} : f32 to {small}", f"%d = arith.extf %d0 : {small} to f32"]


def _four_bits(pool, value, element):
    op = pool.random.choice(["addi", "muli", "maxsi", "minui", "xori"])
    return [
        f"%d0 = arith.trunci {value} : {element} to i4",
        f"%d1 = arith.constant {pool.random.randint(-8, 7)} : i4",
        f"%d2 = arith.{op} %d0, %d1 : i4",
        f"%d = arith.{pool.random.choice(['extsi', 'extui'])} %d2 : i4 to {element}",
    ]


def _index_dialect(pool, value, element):
    op = pool.random.choice(["add", "mul", "divs", "remu", "maxs", "minu", "ceildivs", "shrs"])
    return [
        f"%d0 = index.casts {value} : {element} to index",
        f"%d1 = index.constant {pool.random.randint(1, 9)}",
        f"%d2 = index.{op} %d0, %d1",
        f"%d = index.casts %d2 : index to {element}",
    ]

import functools
import itertools

import numpy as np
import pytest

from tests.support.cpus import WIDTHS
from tests.support.vectors import ELEMENTS, Cases, shaped, vector_type
from tilewright.errors import InputError

FLOAT_KINDS = {
    "add": np.add,
    "maximumf": np.maximum,
    "minimumf": np.minimum,
    "maxnumf": np.fmax,
    "minnumf": np.fmin,
}
INTEGER_KINDS = {
    "add": np.add,
    "mul": np.multiply,
    "maxsi": np.maximum,
    "minsi": np.minimum,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "maxui": np.maximum,
    "minui": np.minimum,
}
CONTRACTIONS = [
    ("mk,kn->mn", {"m": 3, "n": 37, "k": 2}),
    ("mk,kn->mn", {"m": 3, "n": 24, "k": 4}),
    ("mk,kn->mn", {"m": 3, "n": 16, "k": 8}),
    ("km,nk->nm", {"m": 9, "n": 5, "k": 8}),
    ("mk,nk->mn", {"m": 2, "n": 3, "k": 40}),
    ("mk,k->m", {"m": 5, "k": 68}),
    ("k,k->", {"k": 20}),
    ("bmk,bkn->bnm", {"b": 2, "m": 1, "n": 4, "k": 4}),
    ("mjk,jnk->mn", {"m": 2, "n": 18, "j": 2, "k": 4}),
    ("kc,kc->c", {"k": 4, "c": 19}),
    ("mk,kn->mn", {"m": 1, "n": 1, "k": 1}),
]


def contract_op(formula, operands, types, kind="add"):
    terms = formula.replace("->", ",").split(",")
    loops = sorted(set("".join(terms)))
    maps = ", ".join(f"affine_map<({', '.join(loops)}) -> ({', '.join(t)})>" for t in terms)
    kinds = ", ".join('"parallel"' if loop in terms[2] else '"reduction"' for loop in loops)
    attributes = (
        f"indexing_maps = [{maps}], iterator_types = [{kinds}], kind = #vector.kind<{kind}>"
    )
    signature = f"{types[0]}, {types[1]} into {types[2]}"
    return f"vector.contract {{{attributes}}} {', '.join(operands)} : {signature}"


def value_of(cases, array, held=False):
    """The name and type of a vector, or of a scalar if the array has no dimensions."""
    if array.ndim:
        return cases.vector(array, held), vector_type(array)
    return cases.scalar(array), ELEMENTS[array.dtype]


def add_contraction(cases, formula, sizes, dtypes, extensions=(None, None)):
    terms = formula.replace("->", ",").split(",")
    arrays = [cases.numbers([sizes[n] for n in t], d) for t, d in zip(terms, dtypes, strict=True)]
    held = cases.random.random() < 0.3
    names, types = map(list, zip(*(value_of(cases, array, held) for array in arrays), strict=True))
    for side, extension in enumerate(extensions):
        if extension:
            wide = shaped("vector", arrays[side].shape, dtypes[2])
            names[side] = cases.op(f"arith.{extension} {names[side]} : {types[side]} to {wide}")
            types[side] = wide
            arrays[side] = arrays[side].view(np.uint8 if extension == "extui" else dtypes[side])
    products = np.einsum(formula, *(array.astype(dtypes[2]) for array in arrays[:2]))
    name = cases.op(contract_op(formula, names, types))
    cases.expect(name, np.add(arrays[2], products), scalar=not terms[2])


@pytest.mark.parametrize("cpu", WIDTHS)
def test_contractions_in_any_dimension_order(cpu):
    cases = Cases()
    others = itertools.cycle(
        [(np.float16,) * 2 + (np.float32,), (np.float64,) * 3, (np.int16,) * 3]
    )
    for formula, sizes in CONTRACTIONS:
        add_contraction(cases, formula, sizes, (np.float32,) * 3)
        add_contraction(cases, formula, sizes, next(others))
    cases.check(cpu)


@pytest.mark.parametrize("cpu", [*WIDTHS, "avxvnni", "vnni", "i8mm"])
def test_products_of_bytes_are_exact_for_any_signedness(cpu):
    cases = Cases()
    signs = [*itertools.product(["extsi", "extui"], repeat=2), (None, None)]
    for (formula, sizes), extensions in zip(CONTRACTIONS, itertools.cycle(signs)):
        add_contraction(cases, formula, sizes, (np.int8, np.int8, np.int32), extensions)
    for left, right in signs[:4]:
        add_contraction(cases, *CONTRACTIONS[2], (np.int8, np.int8, np.int32), (left, right))
        extremes = [np.full((2, 8), -128 if s == "extsi" else -1, np.int8) for s in (left, right)]
        wide = [
            cases.op(f"arith.{sign} {cases.vector(array)} : vector<2x8xi8> to vector<2x8xi32>")
            for sign, array in zip((left, right), extremes, strict=True)
        ]
        types = ["vector<2x8xi32>", "vector<2x8xi32>", "vector<2xi32>"]
        zeros = cases.vector(np.zeros(2, np.int32))
        product = np.prod([-128 if sign == "extsi" else 255 for sign in (left, right)])
        name = cases.op(contract_op("ck,ck->c", [*wide, zeros], types))
        cases.expect(name, np.full(2, 8 * product, np.int32))
    cases.check(cpu)


def test_masked_and_max_contractions_outer_products_and_the_matrix_intrinsic():
    cases = Cases()
    a, b, c = cases.numbers((3, 5)), cases.numbers((5, 18)), cases.numbers((3, 18))
    names, types = zip(*(value_of(cases, array) for array in (a, b, c)), strict=True)
    products = a.T[:, :, None] * b[:, None, :]
    largest = cases.op(contract_op("mk,kn->mn", names, types, "maximumf"))
    cases.expect(largest, np.maximum(c, products.max(0)))
    mask, flags = cases.box([4, 2, 17], (5, 3, 18), dynamic=True)
    inner = contract_op("mk,kn->mn", names, types)
    masked = cases.op(f"vector.mask {mask} {{ {inner} }} : vector<5x3x18xi1> -> {types[2]}")
    cases.expect(masked, c + (products * flags).sum(0))
    column, row = cases.vector(a[:, 0]), cases.vector(b[0])
    for start, wanted in (("", products[0]), (f", {names[2]}", c + products[0])):
        outer = f"vector.outerproduct {column}, {row}{start} : vector<3xf32>, vector<18xf32>"
        cases.expect(cases.op(outer), wanted)
    scaled = (
        f"vector.outerproduct {row}, {cases.scalar(np.float32(3))}, {row} : vector<18xf32>, f32"
    )
    cases.expect(cases.op(scaled), 4 * b[0])
    cases.expect(cases.op(f"vector.fma {row}, {row}, {row} : vector<18xf32>"), b[0] ** 2 + b[0])
    columns = ", ".join(cases.vector(matrix.T.ravel()) for matrix in (a, b))
    sizes = "lhs_rows = 3 : i32, lhs_columns = 5 : i32, rhs_columns = 18 : i32"
    flat = "(vector<15xf32>, vector<90xf32>) -> vector<54xf32>"
    product = cases.op(f"llvm.intr.matrix.multiply {columns} {{{sizes}}} : {flat}")
    cases.expect(product, (a @ b).T.ravel())
    turn = f"llvm.intr.matrix.transpose {product} {{rows = 3 : i32, columns = 18 : i32}}"
    cases.expect(cases.op(f"{turn} : vector<54xf32> into vector<54xf32>"), (a @ b).ravel())
    cases.check()


@pytest.mark.parametrize("cpu", WIDTHS)
def test_reductions_of_every_kind_along_any_dimensions(cpu):
    cases = Cases()
    forms = [
        ((5, 37), (1,)),
        ((5, 19), (0,)),
        ((2, 3, 4), (0, 2)),
        ((7, 3), (0, 1)),
        ((18, 8), (1,)),
    ]
    forms = itertools.cycle([*forms, ((3, 1), (1,)), ((1,), (0,)), ((2, 9, 2), (1,))])
    kinds = [(np.float32, *kind) for kind in FLOAT_KINDS.items()]
    kinds += [(t, *kind) for t in (np.int8, np.int64) for kind in INTEGER_KINDS.items()]
    for (dtype, kind, function), (shape, axes) in zip(kinds, forms, strict=False):
        data = cases.numbers(shape, dtype)
        if kind.endswith("f"):
            data += -5 if "max" in kind else 5
            data.flat[0] = np.nan
        start = cases.numbers(data.sum(axes).shape, dtype)
        read_as = f"u{data.itemsize}" if kind.endswith("ui") else dtype
        wanted = function(start.view(read_as), function.reduce(data.view(read_as), axes, read_as))
        name, type_ = value_of(cases, start)
        source = cases.vector(data, held=cases.random.random() < 0.5)
        operands = f"<{kind}>, {source}, {name} {list(axes)} : {vector_type(data)} to {type_}"
        name = cases.op(f"vector.multi_reduction {operands}")
        cases.expect(name, wanted.view(dtype), scalar=not start.ndim)
    cases.check(cpu)


def test_plain_and_masked_reductions_and_scans():
    cases = Cases()
    data, start = cases.numbers((3, 21)), cases.numbers(3)
    row = cases.vector(data[0])
    total = f"vector.reduction <add>, {row} : vector<21xf32> into f32"
    cases.expect(cases.op(total), data[0].sum(), scalar=True)
    mask, _ = cases.box([17], [21], dynamic=True)
    masked = cases.op(f"vector.mask {mask} {{ {total} }} : vector<21xi1> -> f32")
    cases.expect(masked, data[0, :17].sum(), scalar=True)
    for inclusive, terms in (("true", data), ("false", np.column_stack([start, data[:, :-1]]))):
        operands = f"<add>, {cases.vector(data)}, {cases.vector(start)}"
        attributes = f"{{inclusive = {inclusive}, reduction_dim = 1}}"
        name = cases.op(f"vector.scan {operands} {attributes} : vector<3x21xf32>, vector<3xf32>", 2)
        cases.expect(f"{name}#0", terms.cumsum(1))
        cases.expect(f"{name}#1", terms.sum(1))
    cases.check()


def test_long_chains_of_shared_values_are_emitted_once():
    cases = Cases()
    data = cases.numbers((2, 17), np.int32)

    def grown(name, _):
        square = cases.op(f"arith.muli {name}, {name} : vector<2x17xi32>")
        return cases.op(f"arith.addi {square}, {name} : vector<2x17xi32>")

    name = functools.reduce(grown, range(300), cases.vector(data))
    cases.expect(name, functools.reduce(lambda x, _: x * x + x, range(300), data))
    cases.check()


def test_a_fault_in_lazy_arithmetic_names_its_own_line():
    cases = Cases()
    zeros = np.zeros(4, np.int32)
    name = cases.vector(zeros)
    name, line = cases.op(f"arith.divsi {name}, {name} : vector<4xi32>"), len(cases.lines) + 1
    cases.expect(name, zeros)
    with pytest.raises(InputError, match=f"ir:{line}:.* divides by zero"):
        cases.run()

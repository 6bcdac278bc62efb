import numpy as np
import pytest

from tests.support.cpus import WIDTHS
from tests.support.vectors import Cases, shaped, vector_type
from tilewright.errors import InputError


def add_cast(cases, name, array, wanted, extra="", held=False):
    types = f"{vector_type(array)} to {vector_type(wanted)}"
    cases.expect(cases.op(f"vector.{name} {cases.vector(array, held)}{extra} : {types}"), wanted)


@pytest.mark.parametrize("cpu", WIDTHS)
def test_transposes_of_memory_and_of_registers(cpu):
    cases = Cases()
    for shape, order, dtype in [
        ((16, 16), [1, 0], np.int32),
        ((13, 19), [1, 0], np.int32),
        ((3, 33), [1, 0], np.int64),
        ((2, 4, 40), [0, 2, 1], np.int8),
        ((5, 3, 2), [2, 0, 1], np.int16),
    ]:
        for held in (False, True):
            array = cases.numbers(shape, dtype)
            add_cast(cases, "transpose", array, array.transpose(order), f", {order}", held)
    cases.check(cpu)


def test_random_shuffles_of_many_registers():
    cases = Cases()
    for size, count in [(70, 90), (40, 7), (5, 50), (1, 3)]:
        left, right = cases.numbers(size, np.int32), cases.numbers(3, np.int32)
        order = cases.random.integers(0, size + 3, count).tolist()
        operands = f"{cases.vector(left)}, {cases.vector(right, held=True)} {order}"
        name = cases.op(f"vector.shuffle {operands} : {vector_type(left)}, vector<3xi32>")
        cases.expect(name, np.concatenate([left, right])[order])
    cases.check()


def test_casts_and_broadcasts():
    cases = Cases()
    array = cases.numbers((3, 20), np.int32)
    add_cast(cases, "shape_cast", array, array.reshape(2, 30), held=True)
    add_cast(cases, "broadcast", array[:, :1], np.broadcast_to(array[:, :1], (2, 3, 18)))
    for dtype in (np.int8, np.int64):
        add_cast(cases, "bitcast", array, array.view(dtype))
    floats = cases.numbers((2, 6), np.float16)
    add_cast(cases, "bitcast", floats, floats.view(np.int32))
    add_cast(cases, "bitcast", floats.view(np.int8), floats)
    flags = cases.numbers(24, bool)
    add_cast(cases, "bitcast", flags, np.packbits(flags, bitorder="little").view(np.int8))
    cases.check()


def test_parts_at_static_and_dynamic_positions():
    cases = Cases()
    whole, row, type_ = (
        cases.numbers((4, 20), np.int32),
        cases.numbers(20, np.int32),
        "vector<4x20xi32>",
    )
    name = cases.vector(whole)
    for at in (2, cases.index(2, dynamic=True)):
        cases.expect(
            cases.op(f"vector.extract {name}[{at}] : vector<20xi32> from {type_}"), whole[2]
        )
        scalar = cases.op(f"vector.extract {name}[3, {at}] : i32 from {type_}")
        cases.expect(scalar, whole[3, 2], scalar=True)
        wanted = whole.copy()
        wanted[2], wanted[0, 2] = row, whole[3, 2]
        first = cases.op(
            f"vector.insert {cases.vector(row)}, {name}[{at}] : vector<20xi32> into {type_}"
        )
        cases.expect(
            cases.op(f"vector.insert {scalar}, {first}[0, {at}] : i32 into {type_}"), wanted
        )
    spans = "{offsets = [1, 3], sizes = [2, 15], strides = [1, 1]}"
    part = cases.op(f"vector.extract_strided_slice {name} {spans} : {type_} to vector<2x15xi32>")
    cases.expect(part, whole[1:3, 3:18])
    wanted = whole.copy()
    wanted[2:, 5:] = whole[1:3, 3:18]
    spans = "{offsets = [2, 5], strides = [1, 1]}"
    inserted = f"vector.insert_strided_slice {part}, {name} {spans} : vector<2x15xi32> into {type_}"
    cases.expect(cases.op(inserted), wanted)
    cases.check()


def test_interleaving_elements_steps_and_masks_as_values():
    cases = Cases()
    pairs = cases.numbers((2, 40), np.int32)
    narrow, wide = "vector<2x20xi32>", "vector<2x40xi32>"
    halves = cases.op(f"vector.deinterleave {cases.vector(pairs)} : {wide} -> {narrow}", 2)
    cases.expect(f"{halves}#1", pairs[:, 1::2])
    cases.expect(cases.op(f"vector.interleave {halves}#0, {halves}#1 : {narrow} -> {wide}"), pairs)
    each = cases.op(f"vector.to_elements {cases.vector(pairs[:, :2])} : vector<2x2xi32>", 4)
    backwards = ", ".join(f"{each}#{number}" for number in (3, 2, 1, 0))
    cases.expect(
        cases.op(f"vector.from_elements {backwards} : vector<2x2xi32>"), pairs[::-1, 1::-1]
    )
    step = cases.op("vector.step : vector<19xindex>")
    cast = cases.op(f"arith.index_cast {step} : vector<19xindex> to vector<19xi64>")
    cases.expect(cast, np.arange(19))
    for counts in ([2, 17], [-1, 3], [9, 1 << 40]):
        cases.expect(*cases.box(counts, (3, 20), dynamic=True))
    constant = cases.op("vector.constant_mask [2, 17] : vector<3x20xi1>")
    cases.expect(constant, cases.box([2, 17], (3, 20))[1])
    cases.check()


def indexed_operands(cases, data, *vectors):
    names = ", ".join(map(cases.vector, vectors[-2:]))
    indices = f"[{cases.vector(vectors[0])}]" if len(vectors) == 3 else ""
    types = ", ".join([shaped("memref", data.shape, data.dtype), *map(vector_type, vectors)])
    memref = cases.memref(data)
    return memref, f"{memref}[{cases.indices([1, 2])}]{indices}, {names} : {types}"


@pytest.mark.parametrize("cpu", WIDTHS)
def test_gather_scatter_expand_and_compress(cpu):
    cases = Cases()
    data, values, flags = cases.numbers((3, 21)), cases.numbers(19), cases.numbers(19, bool)
    indices = np.where(flags, cases.random.permutation(63)[:19] - 23, 1 << 30).astype(np.int32)
    gathered, scattered, expanded, compressed = (
        values.copy(),
        data.copy(),
        values.copy(),
        data.copy(),
    )
    gathered[flags] = data.flat[23 + indices[flags]]
    scattered.flat[23 + indices[flags]] = values[flags]
    expanded[flags] = data[1, 2 : 2 + flags.sum()]
    compressed[1, 2 : 2 + flags.sum()] = values[flags]
    for load, store, vectors, loaded, stored in [
        ("gather", "scatter", (indices, flags, values), gathered, scattered),
        ("expandload", "compressstore", (flags, values), expanded, compressed),
    ]:
        memref, operands = indexed_operands(cases, data, *vectors)
        cases.expect(cases.op(f"vector.{load} {operands} into vector<19xf32>"), loaded)
        cases.lines.append(f"vector.{store} {operands}")
        cases.expect_memory(memref, stored)
    cases.check(cpu)


@pytest.mark.parametrize(
    ("name", "index"), [("scatter", 3), ("scatter", -8), ("compressstore", None)]
)
def test_an_indexed_lane_outside_the_memref_faults(name, index):
    cases = Cases()
    indices = [] if index is None else [np.full(4, index, np.int32)]
    vectors = (*indices, np.ones(4, bool), cases.numbers(4))
    cases.lines.append(
        f"vector.{name} {indexed_operands(cases, cases.numbers((2, 5)), *vectors)[1]}"
    )
    with pytest.raises(InputError, match=f"vector.{name} is out of bounds"):
        cases.run()

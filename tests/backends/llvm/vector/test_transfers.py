import itertools

import ml_dtypes
import numpy as np
import pytest

from tests.support.vectors import Cases, memref_type, shaped, vector_type
from tilewright.errors import InputError

TYPES = [
    np.float32,
    np.float32,
    np.int8,
    np.float64,
    np.int16,
    np.float16,
    ml_dtypes.bfloat16,
    bool,
]
EXTENTS = [1, 2, 3, 4, 5, 8, 16, 19]


class Transfer:
    """A random transfer: permuted, strided, masked in any way, and perhaps past the end."""

    def __init__(self, cases):
        self.cases, random = cases, cases.random
        rank = random.integers(1, 4)
        self.dimensions = random.permutation(rank)[: random.integers(0, rank) + 1].tolist()
        self.shape = [int(random.choice(EXTENTS[: 8 if rank < 3 else 5])) for _ in self.dimensions]
        extents = dict(zip(self.dimensions, self.shape, strict=True))
        self.starts = random.integers(0, 3, rank).tolist()
        self.sizes = [start + extents.get(d, 1) for d, start in enumerate(self.starts)]
        self.dynamic = random.random() < 0.5
        self._choose_mask([extents[d] for d in sorted(extents)])
        self.in_bounds = [random.random() < 0.7 for _ in self.dimensions]
        for dimension, inside in zip(self.dimensions, self.in_bounds, strict=True):
            if not inside:
                self.sizes[dimension] = int(random.integers(1, self.sizes[dimension] + 1))
        self._choose_memory(TYPES[random.integers(len(TYPES))], int(random.choice([1, 1, 2, 3, 7])))

    def _choose_mask(self, shape):
        cases, kind = self.cases, self.cases.random.integers(4)
        self.mask, self.flags = "", np.ones(shape, bool)
        if kind == 1:
            self.flags = cases.numbers(shape, bool)
            self.mask = ", " + cases.vector(self.flags)
        elif kind > 1:
            counts = [int(cases.random.integers(size // 3, size + 2)) for size in shape]
            name, self.flags = cases.box(counts, shape, self.dynamic)
            self.mask = ", " + name
            for dimension, count, size in zip(sorted(self.dimensions), counts, shape, strict=True):
                self.sizes[dimension] = max(self.starts[dimension] + min(count, size), 1)

    def _choose_memory(self, dtype, step):
        cases, rank = self.cases, len(self.sizes)
        self.whole = cases.numbers([*self.sizes[:-1], (self.sizes[-1] - 1) * step + 1], dtype)
        self.memref = cases.memref(self.whole)
        self.view = self.whole[..., ::step]
        strides = [stride // self.whole.itemsize for stride in self.view.strides]
        given = cases.indices(strides, dynamic=True) if self.dynamic and step != 2 else None
        layout = f"strided<[{', '.join('?' if given else str(s) for s in strides)}]>"
        self.type = memref_type(self.view)[:-1] + f", {layout}>"
        self.name = cases.op(
            f"memref.reinterpret_cast {self.memref} to offset: [0], sizes: {self.sizes}, "
            f"strides: [{given or str(strides)[1:-1]}] : {memref_type(self.whole)} to {self.type}"
        )
        self.at = f"{self.name}[{cases.indices(self.starts, self.dynamic)}]"
        self.inputs = ", ".join(f"d{d}" for d in range(rank))

    def attributes(self, broadcast=False):
        results = ", ".join([f"d{d}" for d in self.dimensions] + ["0"] * broadcast)
        inside = str(self.in_bounds + [True] * broadcast).lower()
        permutation = f"affine_map<({self.inputs}) -> ({results})>"
        return f"{{in_bounds = {inside}, permutation_map = {permutation}}}"

    def elements(self):
        """Each element that is on: its index in the vector, and in the memref."""
        for lane in np.ndindex(*self.shape):
            steps = dict(zip(self.dimensions, lane, strict=True))
            index = tuple(start + steps.get(d, 0) for d, start in enumerate(self.starts))
            if self.flags[tuple(steps[d] for d in sorted(steps))] and all(
                np.less(index, self.sizes)
            ):
                yield lane, index


def add_read(cases):
    transfer = Transfer(cases)
    padding = cases.numbers((), transfer.whole.dtype)
    wanted = np.full(transfer.shape, padding)
    for lane, index in transfer.elements():
        wanted[lane] = transfer.view[index]
    if broadcast := cases.random.random() < 0.3:
        wanted = np.stack([wanted] * 9, axis=-1)
    operands = f"{transfer.at}, {cases.scalar(padding)}{transfer.mask}"
    types = f"{transfer.type}, {vector_type(wanted)}"
    name = cases.op(f"vector.transfer_read {operands} {transfer.attributes(broadcast)} : {types}")
    cases.expect(name, wanted)


def add_write(cases):
    transfer = Transfer(cases)
    value = cases.numbers(transfer.shape, transfer.whole.dtype)
    for lane, index in transfer.elements():
        transfer.view[index] = value[lane]
    operands = f"{cases.vector(value, cases.random.random() < 0.5)}, {transfer.at}{transfer.mask}"
    types = f"{vector_type(value)}, {transfer.type}"
    cases.lines.append(f"vector.transfer_write {operands} {transfer.attributes()} : {types}")
    cases.expect_memory(transfer.memref, transfer.whole)


@pytest.mark.parametrize(("cpu", "seed"), [("avx512", 0), ("neon", 1), ("avx2", 2), ("sse2", 3)])
@pytest.mark.parametrize("add", [add_read, add_write])
def test_random_transfers_touch_exactly_the_lanes_that_are_on(add, cpu, seed):
    cases = Cases(seed)
    for _ in range(20):
        add(cases)
    cases.check(cpu)


def test_a_read_sees_memory_as_it_was_before_later_writes():
    cases = Cases()
    square = cases.numbers((20, 20))
    memref, zero = cases.memref(square), cases.index(0)
    at = f"{memref}[{zero}, {zero}] : memref<20x20xf32>, vector<20x20xf32>"
    old = cases.op(f"vector.load {at}")
    again = cases.op(f"vector.load {at}")
    turned = cases.op(f"vector.transpose {again}, [1, 0] : vector<20x20xf32> to vector<20x20xf32>")
    cases.lines.append(f"vector.store {turned}, {at}")
    cases.expect_memory(memref, square.T)
    cases.expect(old, square)
    cases.check()


def test_rows_of_a_mask_and_vector_mask_select_the_same_elements():
    cases = Cases()
    data, padding = cases.numbers((2, 5)), np.float32(9)
    for dynamic, row in itertools.product((False, True), range(3)):
        mask, _ = cases.box([2, 5], (3, 8), dynamic)
        flags = cases.op(f"vector.extract {mask}[{row}] : vector<8xi1> from vector<3x8xi1>")
        at = f"{cases.memref(data)}[{cases.indices([row, 0])}], {cases.scalar(padding)}"
        read = f"vector.transfer_read {at} {{in_bounds = [true]}} : memref<2x5xf32>, vector<8xf32>"
        name = cases.op(f"vector.mask {flags} {{ {read} }} : vector<8xi1> -> vector<8xf32>")
        cases.expect(name, np.pad(data, ((0, 1), (0, 3)), constant_values=padding)[row])
    cases.check()


def test_a_row_past_the_end_reads_nothing_under_a_constant_mask():
    cases = Cases()
    data, flags = cases.numbers((1, 4)), np.array([np.arange(8) < 4, np.arange(8) < 8])
    mask = cases.op(f"arith.constant dense<{str(flags.tolist()).lower()}> : vector<2x8xi1>")
    at = f"{cases.memref(data)}[{cases.indices([0, 0], dynamic=True)}]"
    operands = f"{at}, {cases.scalar(np.float32(0))}, {mask} {{in_bounds = [false, true]}}"
    name = cases.op(f"vector.transfer_read {operands} : memref<1x4xf32>, vector<2x8xf32>")
    cases.expect(name, np.pad(data, ((0, 1), (0, 4))))
    cases.check()


def test_affine_loads_and_stores():
    cases = Cases()
    data = cases.numbers((2, 9))
    memref, one, types = cases.memref(data), cases.index(1), "memref<2x9xf32>, vector<5xf32>"
    name = cases.op(f"affine.vector_load {memref}[0, {one} * 2 + 1] : {types}")
    cases.lines.append(f"affine.vector_store {name}, {memref}[{one}, 4] : {types}")
    data[1, 4:] = data[0, 3:8]
    cases.expect_memory(memref, data)
    cases.check()


def test_masked_loads_and_stores_and_vectors_without_dimensions():
    cases = Cases()
    data, other = cases.numbers((3, 21)), cases.numbers(24)
    flags = cases.numbers(24, bool) & (np.arange(24) < 21)
    memref = cases.memref(data)
    operands = f"{memref}[{cases.indices([2, 0])}], {cases.vector(flags)}, {cases.vector(other)}"
    types = "memref<3x21xf32>, vector<24xi1>, vector<24xf32>"
    loaded = cases.op(f"vector.maskedload {operands} : {types} into vector<24xf32>")
    cases.expect(loaded, np.where(flags, np.resize(data[2], 24), other))
    cases.lines.append(f"vector.maskedstore {operands} : {types}")
    data[2] = np.where(flags[:21], other[:21], data[2])
    at = f"{memref}[{cases.indices([0, 7])}], {cases.scalar(np.float32(0))}"
    single = cases.op(f"vector.transfer_read {at} : memref<3x21xf32>, vector<f32>")
    at = f"{memref}[{cases.indices([1, 1])}]"
    cases.lines.append(f"vector.transfer_write {single}, {at} : vector<f32>, memref<3x21xf32>")
    data[1, 1] = data[0, 7]
    cases.expect_memory(memref, data)
    cases.check()


def test_a_memref_of_vectors_lies_like_its_scalars():
    cases = Cases()
    data = cases.numbers((3, 5))
    of_vectors = "memref<vector<3x5xf32>>"
    cast = cases.op(f"vector.type_cast {cases.memref(data)} : memref<3x5xf32> to {of_vectors}")
    cases.expect(cases.op(f"memref.load {cast}[] : {of_vectors}"), data)
    rows = cases.op(f"vector.type_cast {cast} : {of_vectors} to memref<3xvector<5xf32>>")
    row = cases.op(f"vector.load {rows}[{cases.index(2)}] : memref<3xvector<5xf32>>, vector<5xf32>")
    cases.expect(row, data[2])
    cases.check()


@pytest.mark.parametrize(
    ("start", "mask", "inside"),
    [
        (3, None, True),
        (-1, None, False),
        (4, "box", True),
        (4, "flags", True),
        (-1, "flags", False),
    ],
)
def test_a_lane_that_is_on_and_out_of_bounds_faults(start, mask, inside):
    cases = Cases()
    masks = {"box": cases.box([7], [8], dynamic=True)[0], "flags": cases.vector(np.arange(8) < 7)}
    at = f"{cases.memref(cases.numbers(10))}[{cases.index(start, dynamic=True)}]"
    operands = [cases.vector(cases.numbers(8)), at, *([masks[mask]] if mask else [])]
    cases.lines.append(
        f"vector.transfer_write {', '.join(operands)} {{in_bounds = [{str(inside).lower()}]}}"
        " : vector<8xf32>, memref<10xf32>"
    )
    with pytest.raises(InputError, match=r"vector\.transfer_write is out of bounds") as raised:
        cases.run()
    assert raised.value.diagnostics[0].line == len(cases.lines) + 1


@pytest.mark.parametrize(
    ("shape", "cpu", "words"),
    [
        (["[4]"], "host", "scalable vectors"),
        ([300, 300], "avx2", "MAX_UNROLLED_INSTRUCTIONS"),
        ([300, 300], "avx512", "more than 65,536 elements"),
    ],
)
def test_vectors_past_the_limits_are_refused(shape, cpu, words):
    cases = Cases()
    name = cases.op(
        f"vector.broadcast {cases.scalar(np.float32(1))} : f32 to {shaped('vector', shape, 'f32')}"
    )
    cases.lines.append(f"vector.print {name} : {shaped('vector', shape, 'f32')}")
    with pytest.raises(InputError, match=words):
        cases.run(cpu)

"""`tilewright_gemm_f32` and `_f64`: c += a @ b for any strides, through CBLAS."""

from functools import partial

from iree.compiler import ir

from tilewright.backends.llvm import elements
from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.indices import Condition, Index, IndexMath, emitted
from tilewright.backends.llvm.instructions import I32, VOID, call
from tilewright.backends.llvm.memory import heap
from tilewright.backends.llvm.memory.buffers import Buffer

ROUTINES = {"tilewright_gemm_f32": "cblas_sgemm", "tilewright_gemm_f64": "cblas_dgemm"}
ROW_MAJOR, COLUMN_MAJOR, AS_IT_IS, TRANSPOSED = 101, 102, 111, 112
# Counts are passed as 64 bits, for NumPy's OpenBLAS. The usual CBLAS reads the lower half of the
# same register or stack slot, so they must fit that.
MAX_COUNT = (1 << 31) - 1


def multiply(emitter: Emitter, name: str, *operands: ir.Value) -> None:
    math = emitter.math
    a, b, c = (emitter.accessed(value, writes=n == 2) for n, value in enumerate(operands))
    sides = {
        "m": (a.sizes[0], c.sizes[0]),
        "k": (a.sizes[1], b.sizes[0]),
        "n": (b.sizes[1], c.sizes[1]),
    }
    for loop, sizes in sides.items():
        message = f"has the sizes {{}} and {{}} for {loop}, which must be equal"
        emitter.check(math.compare(sizes[0], "==", sizes[1]), message, *sizes)
        emitter.check(
            math.within(sizes[0], MAX_COUNT), f"has {{}} for {loop}, too much for BLAS", sizes[0]
        )

    def on_copies() -> None:
        copies = [heap.duplicate(emitter, matrix) for matrix in (a, b, c)]
        _gemm(emitter, ROUTINES[name], *copies)
        heap.copy(emitter, copies[2], c)
        for copy in copies:
            heap.release(emitter, copy)

    usable = (math.any(_lies_along(math, m, 1), _lies_along(math, m, 0)) for m in (a, b, c))
    control.choose(
        emitter, math.all(*usable), partial(_gemm, emitter, ROUTINES[name], a, b, c), on_copies
    )


def _lies_along(math: IndexMath, matrix: Buffer, dimension: int) -> Condition:
    """Whether the matrix is made of dense lines in this dimension, which do not overlap."""
    distance = matrix.strides[1 - dimension]
    return math.all(
        math.compare(matrix.strides[dimension], "==", 1),
        math.compare(distance, ">=", matrix.sizes[dimension]),
        math.compare(distance, "<=", MAX_COUNT),
    )


def _gemm(emitter: Emitter, routine: str, a: Buffer, b: Buffer, c: Buffer) -> None:
    builder, math = emitter.builder, emitter.math
    orders = [math.select(_lies_along(math, m, 1), ROW_MAJOR, COLUMN_MAJOR) for m in (a, b, c)]
    flips = [
        math.select(math.compare(o, "==", orders[2]), AS_IT_IS, TRANSPOSED) for o in orders[:2]
    ]

    def matrix(buffer: Buffer, order: Index) -> list[Index]:
        distance = math.select(math.compare(order, "==", ROW_MAJOR), *buffer.strides)
        return [buffer.pointer, emitted(math.max(distance, 1))]

    one = elements.register_type(c.element)(1.0)
    options = [builder.trunc(emitted(option), I32) for option in (orders[2], *flips)]
    sizes = map(emitted, (*c.sizes, a.sizes[1]))
    inputs = *matrix(a, orders[0]), *matrix(b, orders[1])
    call(builder, routine, VOID, *options, *sizes, one, *inputs, one, *matrix(c, orders[2]))

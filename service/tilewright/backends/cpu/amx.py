"""`tilewright_amx_*`: c += a @ b on Intel's tile registers.

Squares of 2 x 2 tiles use all eight registers, and each loaded tile twice. The edges go tile by
tile. A register's shape is set before its use, so no tile reads or writes past a matrix.
"""

import itertools
from collections.abc import Sequence

from iree.compiler import ir
from llvmlite import ir as ll

from tilewright.backends.llvm.emitter import Emitter
from tilewright.backends.llvm.flow import control
from tilewright.backends.llvm.indices import Index, emitted
from tilewright.backends.llvm.instructions import I8, I16, I32, I64, VOID, LLValue, call, resize
from tilewright.backends.llvm.memory.buffers import Buffer
from tilewright.ir.ops.amx import ROUTINES, ROW_BYTES, SIDE, Routine

# The first registers of each operand.
SUMS, LEFT, RIGHT = 0, 4, 6
WORD_BYTES = 4
# In what `ldtilecfg` reads: the palette, each register's bytes in a row, and its rows.
CONFIGURATION_BYTES, PALETTE, WIDTHS_AT, HEIGHTS_AT = 64, 1, 16, 48
# Linux's arch_prctl(ARCH_REQ_XCOMP_PERM, XFEATURE_XTILEDATA). Without it a tile ends the process.
ARCH_PRCTL, REQUEST_PERMISSION, TILE_DATA = 158, 0x1023, 18
PERMITTED = "tilewright_amx_permitted"


def multiply(emitter: Emitter, name: str, *operands: ir.Value) -> None:
    math, routine = emitter.math, ROUTINES[name]
    a, b, c = (emitter.accessed(value, writes=n == 2) for n, value in enumerate(operands))
    (m, n), words = c.sizes, b.sizes[1]
    sides = {"m": (a.sizes[0], m), "k": (a.sizes[1], math.mul(words, routine.group))}
    for loop, sizes in sides.items():
        message = f"has the sizes {{}} and {{}} for {loop}, which must be equal"
        emitter.check(math.compare(sizes[0], "==", sizes[1]), message, *sizes)
    columns = math.mul(b.sizes[0], SIDE)
    emitter.check(math.compare(n, "<=", columns), "has {} columns of c but {} of b", n, columns)
    if emitter.target.has_amx:
        _ask_permission(emitter)
        _in_tiles(emitter, routine, a, b, c)
    else:
        _in_scalars(emitter, routine, a, b, c)


def _in_scalars(emitter: Emitter, routine: Routine, a: Buffer, b: Buffer, c: Buffer) -> None:
    """So that returned IR runs, and can be verified, on any CPU."""
    builder, math = emitter.builder, emitter.math

    def add_product(point: list[Index]) -> None:
        i, word, j, term = point
        left = a.load(builder, [i, math.dot([word, term], [routine.group, 1])])
        right = b.load(builder, [math.floordiv(j, SIDE), word, math.mod(j, SIDE), term])
        total = c.load(builder, [i, j])
        if routine.signs:
            left = resize(builder, left, I32, signed=routine.signs[0] == "s")
            right = resize(builder, right, I32, signed=routine.signs[1] == "s")
            c.store(builder, builder.add(total, builder.mul(left, right)), [i, j])
        else:
            c.store(builder, builder.fadd(total, builder.fmul(left, right)), [i, j])

    control.each_index(emitter, [c.sizes[0], b.sizes[1], c.sizes[1], routine.group], add_product)


def _in_tiles(emitter: Emitter, routine: Routine, a: Buffer, b: Buffer, c: Buffer) -> None:
    math, (m, n), words = emitter.math, c.sizes, b.sizes[1]

    def run(side: int, start: Sequence[Index], shape: list[Index], counts: list[Index]) -> None:
        """`start` and `shape` count rows, columns and words of terms; `counts` count squares."""
        (row, column, word), builder = start, emitter.builder
        arguments = [
            a.address(builder, [row, math.mul(word, routine.group)]),
            b.address(builder, [math.floordiv(column, SIDE), word, 0, 0]),
            c.address(builder, [row, column]),
            *(emitted(math.mul(it.strides[0], it.element_bytes)) for it in (a, b, c)),
            *map(emitted, (*shape, *counts)),
        ]
        has_work = math.all(*(math.compare(it, ">", 0) for it in (*shape, *counts)))
        with builder.if_then(emitted(has_work)):
            builder.call(_squares(emitter, routine, side, arguments), [emitter.state, *arguments])

    squares = [math.floordiv(size, 2 * SIDE) for size in (m, n)]

    def add_terms(first: Index, depth: Index, steps: Index) -> None:
        def edge(tile: list[Index]) -> None:
            row, column = (math.mul(index, SIDE) for index in tile)
            shape = [math.min(math.sub(m, row), SIDE), math.min(math.sub(n, column), SIDE)]
            past = zip(tile, (math.mul(count, 2) for count in squares), strict=True)
            is_edge = math.any(*(math.compare(index, ">=", end) for index, end in past))
            run(1, [row, column, first], [*shape, depth], [math.select(is_edge, 1, 0), 1, steps])

        run(2, [0, 0, first], [SIDE, SIDE, depth], [*squares, steps])
        control.each_index(emitter, [math.ceildiv(size, SIDE) for size in (m, n)], edge)

    rest = math.mod(words, SIDE)
    add_terms(0, SIDE, math.floordiv(words, SIDE))
    add_terms(math.sub(words, rest), rest, 1)


def _ask_permission(emitter: Emitter) -> None:
    """Once; it then holds for all threads of the process."""
    builder, module = emitter.builder, emitter.builder.module
    if (flag := module.globals.get(PERMITTED)) is None:
        flag = ll.GlobalVariable(module, I32, PERMITTED)
        flag.initializer, flag.linkage = I32(0), "internal"
    is_new = builder.icmp_signed("==", builder.load_atomic(flag, "acquire", 4), I32(0))
    with builder.if_then(is_new, likely=False):
        request = [I64(ARCH_PRCTL), I64(REQUEST_PERMISSION), I64(TILE_DATA)]
        registers = "={ax},{ax},{di},{si},~{cx},~{r11},~{memory}"
        status = builder.asm(ll.FunctionType(I64, [I64] * 3), "syscall", registers, request, True)
        message = "needs AMX, which this CPU or its operating system refuses (errno {})"
        emitter.check(builder.icmp_signed("==", status, I64(0)), message, builder.neg(status))
        builder.store_atomic(I32(1), flag, "release", 4)


def _squares(outer: Emitter, routine: Routine, side: int, arguments: list[LLValue]) -> LLValue:
    """The function for squares of `side` x `side` tiles, all of one shape."""
    name = f"amx_{routine.instruction}_{side}"
    if known := outer.builder.module.globals.get(name):
        return known
    function = outer.module_builder.add_function(name, [it.type for it in arguments])
    function.attributes.add("noinline")
    emitter = Emitter(outer.module_builder, function)
    builder, math = emitter.builder, emitter.math
    a, b, c, a_stride, b_stride, c_stride, rows, columns, words, *counts = function.args[1:]
    _configure(emitter, rows, columns, words)

    def move(how: str, register: int, base: LLValue, offset: Index, stride: LLValue) -> None:
        address = builder.gep(base, [emitted(offset)], source_etype=I8)
        call(builder, f"llvm.x86.{how}", VOID, I8(register), address, stride)

    def square(position: list[Index]) -> None:
        panel_at, band_at = position
        bands = [math.mul(math.add(math.mul(band_at, side), i), SIDE) for i in range(side)]
        panels = [math.add(math.mul(panel_at, side), j) for j in range(side)]
        tiles = list(itertools.product(range(side), repeat=2))

        def move_sums(how: str) -> None:
            for i, j in tiles:
                offset = math.dot([bands[i], panels[j]], [c_stride, ROW_BYTES])
                move(how, SUMS + 2 * i + j, c, offset, c_stride)

        def step(k: list[Index]) -> None:
            for i, j in tiles:
                if j == 0:
                    offset = math.dot([bands[i], *k], [a_stride, ROW_BYTES])
                    move("tileloadd64", LEFT + i, a, offset, a_stride)
                if i == 0:
                    offset = math.dot([panels[j], *k], [b_stride, SIDE * ROW_BYTES])
                    move("tileloadd64", RIGHT + j, b, offset, I64(ROW_BYTES))
                registers = map(I8, (SUMS + 2 * i + j, LEFT + i, RIGHT + j))
                call(builder, f"llvm.x86.{routine.instruction}", VOID, *registers)

        move_sums("tileloadd64")
        control.each_index(emitter, counts[2:], step)
        move_sums("tilestored64")

    # Two panels of b stay in L1 while the rows of a pass by.
    control.each_index(emitter, [counts[1], counts[0]], square)
    call(builder, "llvm.x86.tilerelease", VOID)
    builder.ret(I32(0))
    return function


def _configure(emitter: Emitter, rows: LLValue, columns: LLValue, words: LLValue) -> None:
    builder, memory = emitter.builder, emitter.scratch(CONFIGURATION_BYTES)

    def put(offset: int, value: LLValue) -> None:
        builder.store(value, builder.gep(memory, [I64(offset)], source_etype=I8))

    put(0, I8(PALETTE))
    shapes = [(rows, columns)] * 4 + [(rows, words)] * 2 + [(words, columns)] * 2
    for register, (height, width) in enumerate(shapes):
        put(WIDTHS_AT + 2 * register, builder.trunc(builder.mul(width, I64(WORD_BYTES)), I16))
        put(HEIGHTS_AT + register, builder.trunc(height, I8))
    call(builder, "llvm.x86.ldtilecfg", VOID, memory)

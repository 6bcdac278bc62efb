"""What each launch takes of a multiprocessor, from ptxas. nvJitLink runs it inside this process."""

import importlib
import math
import re

from iree.compiler import ir

from tilewright.cuda.plan import Launch
from tilewright.errors import InternalError
from tilewright.ir.edit import owner_op, walk
from tilewright.ir.gpu import BY_WARP, WARP
from tilewright.ir.types import element_bytes
from tilewright.protocol import LaunchReport
from tilewright.targets import Target
from tilewright.targets.target import Gpu

# Of a multiprocessor. It has four quarters, in each of which a warp gets registers in such units.
REGISTERS, QUARTERS, REGISTER_UNIT = 65536, 4, 256
MOST_RESIDENT_BLOCKS = {86: 16, 89: 24}
# The driver takes this much workgroup memory for each block, and a multiprocessor has it on top.
RESERVED_BYTES = 1024
# Besides its sums, a thread gets this many for operands and addresses.
SPARE_REGISTERS = 64
PROPERTIES = r"Function properties for {}\n.*?(\d+) bytes spill stores.*?Used (\d+) registers"


def blocks_to_fit(work: list[ir.Operation], threads: int, shared_bytes: int, target: Target) -> int:
    """For how many blocks on a multiprocessor ptxas is to leave registers.

    By itself it may take two more than half of them, and so lose half the threads.
    """
    assert target.gpu is not None
    values = [result for each in work for op in walk(each) for result in op.results]
    held = max(map(_registers_of, values), default=0) + SPARE_REGISTERS
    warps = -(-threads // WARP)
    return max(_resident_blocks(warps, held, shared_bytes, target.gpu), 1)


def _registers_of(value: ir.Value) -> int:
    """Of a tile of sums. Other vectors are made and used piece by piece."""
    op = owner_op(value)
    is_tile, is_vector = BY_WARP in op.attributes, isinstance(value.type, ir.VectorType)
    if not (is_tile or (is_vector and op.name in ("scf.for", "vector.contract", "vector.load"))):
        return 0
    words = math.prod(ir.ShapedType(value.type).shape) * (1 + (element_bytes(value.type) == 8))
    return words // WARP if is_tile else words


def reports(launches: list[Launch], text: str, target: Target) -> list[LaunchReport]:
    """Without the `cuda` extra, they have only what the plan says."""
    log, found = _assemble(text, target) if launches else None, []
    for launch in launches:
        report = LaunchReport(
            blocks=launch.blocks, threads=launch.threads, shared_bytes=launch.shared_bytes
        )
        if log and (match := re.search(PROPERTIES.format(launch.function), log, re.DOTALL)):
            report.spill_bytes, report.registers = map(int, match.groups())
            report.occupancy = _occupancy(launch, int(match[2]), target)
        found.append(report)
    return found


def _assemble(text: str, target: Target) -> str | None:
    options = [f"-arch={target.cpu}", "-Xptxas=-v", "-no-cache"]
    try:
        linker = importlib.import_module("cuda.bindings.nvjitlink")
        handle = linker.create(len(options), options)
    except (ImportError, OSError, RuntimeError):
        return None
    try:
        linker.add_data(handle, linker.InputType.PTX, text.encode(), len(text.encode()), "kernel")
        linker.complete(handle)
        linker.get_info_log(handle, log := bytearray(linker.get_info_log_size(handle)))
        return log.decode()
    except linker.nvJitLinkError:
        linker.get_error_log(handle, log := bytearray(linker.get_error_log_size(handle)))
        raise InternalError(f"ptxas rejects the PTX: {log.decode()}") from None
    finally:
        linker.destroy(handle)


def _occupancy(launch: Launch, registers: int, target: Target) -> float:
    assert target.gpu is not None
    warps = -(-launch.threads // WARP)
    blocks = _resident_blocks(warps, registers, launch.shared_bytes, target.gpu)
    return blocks * warps * WARP / target.gpu.resident_threads


def _resident_blocks(warps: int, registers: int, shared_bytes: int, card: Gpu) -> int:
    for_a_warp = -(-registers * WARP // REGISTER_UNIT) * REGISTER_UNIT
    return min(
        MOST_RESIDENT_BLOCKS.get(card.capability, 32),
        card.resident_threads // WARP // warps,
        REGISTERS // QUARTERS // for_a_warp * QUARTERS // warps,
        (card.shared_bytes + RESERVED_BYTES) // (shared_bytes + RESERVED_BYTES),
    )

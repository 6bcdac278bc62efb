"""What each launch takes of a multiprocessor, from ptxas. nvJitLink runs it inside this process."""

import importlib
import re

from tilewright.cuda.plan import Launch
from tilewright.errors import InternalError
from tilewright.ir.gpu import WARP
from tilewright.protocol import LaunchReport
from tilewright.targets import Target

# Of a multiprocessor. It has four quarters, in each of which a warp gets registers in such units.
REGISTERS, QUARTERS, REGISTER_UNIT = 65536, 4, 256
MOST_RESIDENT_BLOCKS = {86: 16, 89: 24}
# The driver takes this much workgroup memory for each block, and a multiprocessor has it on top.
RESERVED_BYTES = 1024
PROPERTIES = r"Function properties for {}\n.*?(\d+) bytes spill stores.*?Used (\d+) registers"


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
    except (ImportError, RuntimeError):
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
    warps, most_warps = -(-launch.threads // WARP), target.gpu.resident_threads // WARP
    for_a_warp = -(-registers * WARP // REGISTER_UNIT) * REGISTER_UNIT
    blocks = min(
        MOST_RESIDENT_BLOCKS.get(target.gpu.capability, 32),
        most_warps // warps,
        REGISTERS // QUARTERS // for_a_warp * QUARTERS // warps,
        (target.gpu.shared_bytes + RESERVED_BYTES) // (launch.shared_bytes + RESERVED_BYTES),
    )
    return blocks * warps / most_warps

"""What holds a kernel back, from facts in its IR, its machine code and its timing."""

from iree.compiler import ir

from tilewright.backends.cpu import ObjectCode
from tilewright.bench.advice.caches import tiles_past_the_cache
from tilewright.bench.advice.limits import limit, shortfall
from tilewright.bench.advice.machine_code import spills, strided_accesses
from tilewright.bench.advice.scalars import scalar_ops
from tilewright.bench.advice.waste import large_copies, recomputations
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import walk
from tilewright.protocol import Advice, Benchmark

__all__ = ["advise", "limit"]


def advise(module: ir.Module, code: ObjectCode, benchmark: Benchmark | None) -> list[Advice]:
    """`module` is the transformed one. Each kind is given once for a line."""
    with module.context:
        ops, bounds = walk(module.operation), Bounds()
        found = [
            *scalar_ops(ops, bounds),
            *spills(ops, code),
            *strided_accesses(ops, bounds, code),
            *tiles_past_the_cache(ops, bounds, code.target),
            *large_copies(ops, bounds, code.target),
            *recomputations(ops),
            *limit(benchmark),
        ]
        if benchmark and not found:
            found.append(shortfall(ops, benchmark))
    first: dict[tuple[str, int | None], Advice] = {}
    for advice in found:
        first.setdefault((advice.kind, advice.line), advice)
    return list(first.values())

"""A typed view of `vector.contract`."""

from dataclasses import dataclass

from iree.compiler import ir

from tilewright.ir.maps import read_map

# On a contraction that may take denormal factors and sums for zero.
MAY_FLUSH = "tilewright.may_flush"


@dataclass(frozen=True)
class VectorContraction:
    # For the two factors and the sum: the loop of each dimension.
    loops: list[list[int]]
    # By loop.
    sizes: list[int]


def vector_contraction(op: ir.Operation) -> VectorContraction:
    maps = ir.ArrayAttr(op.attributes["indexing_maps"])
    loops = [[result.loop or 0 for result in read_map(attribute)] for attribute in maps]
    sizes = {
        loop: size
        for own, factor in zip(loops[:2], op.operands, strict=False)
        for loop, size in zip(own, ir.VectorType(factor.type).shape, strict=True)
    }
    return VectorContraction(loops, [sizes[loop] for loop in range(len(sizes))])

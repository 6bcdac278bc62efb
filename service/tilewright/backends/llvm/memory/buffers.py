"""The descriptor of a memref or a tensor."""

from collections.abc import Sequence
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.backends.llvm import elements
from tilewright.backends.llvm.indices import Index, IndexMath, emitted
from tilewright.backends.llvm.instructions import Builder, LLValue
from tilewright.ir.types import element_type


@dataclass(frozen=True)
class Allocation:
    """The memory that a buffer is a view of."""

    base: LLValue
    byte_size: Index
    # What the header of a heap block reads until the block is freed; 0 for all other memory.
    generation: Index = 0
    # Known to be a constant of the program.
    constant: bool = False


@dataclass(frozen=True)
class Buffer:
    """Every element within `sizes` lies inside the allocation. Strides count elements."""

    element: ir.Type
    pointer: LLValue  # of the first element, so with `offset` applied
    sizes: tuple[Index, ...]
    strides: tuple[Index, ...]
    allocation: Allocation
    offset: Index = 0

    @property
    def element_bytes(self) -> int:
        return elements.storage_bytes(self.element)

    @property
    def alignment(self) -> int:
        """What may be assumed of any element's address."""
        return elements.storage_bytes(element_type(self.element))

    def address(self, builder: Builder, indices: Sequence[Index]) -> LLValue:
        """Unchecked, and well defined outside the buffer too, where masked lanes may lie."""
        return self.advance(builder, self.pointer, IndexMath(builder).dot(indices, self.strides))

    def advance(self, builder: Builder, pointer: LLValue, count: Index) -> LLValue:
        """`pointer`, moved by `count` elements."""
        if isinstance(count, int) and count == 0:
            return pointer
        stored = elements.storage_type(self.element)
        return builder.gep(pointer, [emitted(count)], source_etype=stored)

    def load(self, builder: Builder, indices: Sequence[Index]) -> LLValue:
        return self.load_at(builder, self.address(builder, indices))

    def load_at(self, builder: Builder, address: LLValue) -> LLValue:
        stored = builder.load(
            address, typ=elements.storage_type(self.element), align=self.alignment
        )
        return elements.from_storage(builder, stored, self.element)

    def store(self, builder: Builder, value: LLValue, indices: Sequence[Index]) -> None:
        stored = elements.to_storage(builder, value, self.element)
        builder.store(stored, self.address(builder, indices), align=self.alignment)


def row_major_strides(math: IndexMath, sizes: Sequence[Index]) -> tuple[Index, ...]:
    return tuple(math.product(sizes[dimension + 1 :]) for dimension in range(len(sizes)))


def dense_buffer(
    math: IndexMath, element: ir.Type, base: LLValue, sizes: Sequence[Index], generation: Index = 0
) -> Buffer:
    """A row-major buffer that fills the memory at `base`."""
    byte_size = math.product([elements.storage_bytes(element), *sizes])
    allocation = Allocation(base, byte_size, generation)
    return Buffer(element, base, tuple(sizes), row_major_strides(math, sizes), allocation)

"""The steps that shape loops."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    StrictBool,
    StrictInt,
    TypeAdapter,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from tilewright.strategy.steps.base import Markers, Step
from tilewright.strategy.values import (
    LARGEST_SIZE,
    Count,
    Index,
    Marker,
    Node,
    Operands,
    Permutation,
    listed,
    one_or_many,
    or_function,
)

LARGEST_ALIGNMENT = 4096
_COUNT = TypeAdapter(Count)


def _check_alignment(alignment: int) -> int:
    if alignment & (alignment - 1):
        raise ValueError(f"{alignment} is not a power of two\nuse for example 16 or 64")
    return alignment


def _check_threads(threads: int) -> int:
    if threads % 32 or threads > 1024:
        raise ValueError("a block has a multiple of 32 threads, up to 1024\nuse for example 256")
    return threads


def _check_memory_space(value: object, check: ValidatorFunctionWrapHandler) -> object:
    if value != "workgroup" and not (type(value) is int and 0 <= value <= LARGEST_SIZE):
        raise ValueError("`memory_space` is `workgroup`, or a whole number from 0")
    return check(value)


def _check_unroll_factor(value: object, check: ValidatorFunctionWrapHandler) -> object:
    if isinstance(value, str) and value.isdecimal():
        return _COUNT.validate_python(value)  # Refused as any other number in quotes is.
    if value != "full" and not (type(value) is int and 1 <= value <= LARGEST_SIZE):
        raise ValueError("`factor` is a whole number from 1, or `full`\nfor example `factor: 4`")
    return check(value)


OperandNumber = Annotated[int, Field(ge=0)]  # Not strict, since JSON keys are strings.
Callback = SkipJsonSchema[Callable[..., Any] | None]
DistributionMethod = Literal["cyclic", "at_most_one", "exactly_one"]


class Distribute(Node):
    """Spreads the outer parallel tile loops over a grid of processors."""

    grid: list[Count] = Field(min_length=1, description="Processors along each loop.")
    methods: Annotated[list[DistributionMethod], listed(DistributionMethod)] = Field(
        description="One method per grid dimension, or one for all. Default: `cyclic`.",
        default=["cyclic"],
    )
    mapping: Literal["gpu_blocks"] | None = Field(None, description="Adds `#gpu.block` mapping.")

    @model_validator(mode="after")
    def _one_method_per_dimension(self) -> Self:
        if len(self.methods) == 1:
            self.__dict__["methods"] = self.methods * len(self.grid)
        if len(self.methods) != len(self.grid):
            raise ValueError(
                f"the grid has {len(self.grid)} dimensions, but there are "
                f"{len(self.methods)} methods\ngive one method per dimension, or one for all"
            )
        return self


class Tile(Step):
    """Puts loops around the op, which then works on slices."""

    kind = "tile"
    sizes: Annotated[list[int] | Callable[[Any], Sequence[int]], or_function(list[Index])] = Field(
        description="One size per loop. 0, or a missing trailing size, leaves a loop untiled."
    )
    interchange: Permutation | None = Field(
        None, description="All the op's loops, outermost first."
    )
    loop: Literal["for", "affine", "parallel", "blocks", "warps", "threads"] = Field(
        "for",
        description="The kind of loop. `parallel` runs the parallel loops on a CPU's threads; "
        "`blocks`, `warps` and `threads` on those of a GPU.",
    )
    threads: Annotated[Count, AfterValidator(_check_threads)] | None = Field(
        None, description="With `loop: blocks`: the threads of each. Default: one for each tile."
    )
    distribute: Distribute | None = None

    @model_validator(mode="after")
    def _keys_fit_the_loop(self) -> Self:
        if self.threads and self.loop != "blocks":
            raise ValueError("`threads` counts the threads of a GPU's block\nadd `loop: blocks`")
        if self.distribute and self.loop in ("blocks", "warps", "threads"):
            raise ValueError(f"`loop: {self.loop}` makes its own grid\nleave out `distribute`")
        return self


class Promote(Step):
    """Copies operands into dense local buffers, and outputs back."""

    kind = "promote"
    operands: Operands | None = Field(None, description="Inputs, then outputs. Default: all.")
    full_tile: Annotated[bool | list[bool], one_or_many(StrictBool, list[StrictBool])] = Field(
        False, description="Pads a partial tile to the whole size. One, or one per operand."
    )
    alignment: (
        Annotated[StrictInt, Field(ge=1, le=LARGEST_ALIGNMENT), AfterValidator(_check_alignment)]
        | None
    ) = Field(None, description="Of the buffers, in bytes.")
    allocation: Literal["heap", "stack"] = Field("heap", description="Where the buffers live.")
    memory_space: (
        Annotated[Index | Literal["workgroup"], WrapValidator(_check_memory_space)] | None
    ) = Field(None, description="`workgroup` for a GPU's shared memory, or a number for the type.")
    stages: Annotated[StrictInt, Field(ge=1, le=8)] = Field(
        1, description="In workgroup memory: tiles that it holds, of which all but one load ahead."
    )
    inner_tiles: dict[OperandNumber, list[Index]] = Field(
        {}, description="By operand: panel sizes, one per dimension, 0 meaning whole."
    )
    outer_order: dict[OperandNumber, Permutation] = Field(
        {}, description="By operand: the order of the panels."
    )
    inner_order: dict[OperandNumber, Permutation] = Field(
        {}, description="By operand: the order of the dimensions inside a panel."
    )
    flip_sign: StrictBool = Field(
        False, description="Stores an i8 input with its top bit flipped, for unsigned dot products."
    )
    widen: StrictBool = Field(False, description="Stores i8 inputs as i16, for x86 without VNNI.")
    copy_in_mark: Markers | None = Field(None, description="One marker, or one per operand.")
    copy_out_mark: Markers | None = Field(None, description="One marker, or one per operand.")
    allocate: Callback = Field(None, exclude=True)
    deallocate: Callback = Field(None, exclude=True)
    copy_in: Callback = Field(None, exclude=True)
    copy_out: Callback = Field(None, exclude=True)

    @model_validator(mode="after")
    def _stages_are_in_workgroup_memory(self) -> Self:
        if self.stages > 1 and self.memory_space != "workgroup":
            raise ValueError("`stages` are for a GPU's block\nadd `memory_space: workgroup`")
        return self


class Pad(Step):
    """Has the op run on padded copies of its operands, so that its loops have no edge."""

    kind = "pad"
    multiples: list[Index] | None = Field(
        None,
        description="One per loop: its bound is rounded up to a multiple of this. 0, or a missing "
        "trailing number, leaves a loop alone. Default: 1 for all.",
    )


class Vectorize(Step):
    """Rewrites the op as `vector` ops, partial tiles included."""

    kind = "vectorize"
    along: Index | None = Field(
        None, description="The loop that runs across the lanes. Default: the best one."
    )
    bf16_dot: StrictBool = Field(
        False, description="Multiplies bf16 in pairs, which takes denormal numbers for zero."
    )


class Interchange(Step):
    """Permutes the op's own loops."""

    kind = "interchange"
    order: Permutation = Field(description="All the op's loops, outermost first.")


class SplitReduction(Step):
    """Computes partial results along a new last loop, then merges them."""

    kind = "split_reduction"
    factor: Count = Field(description="The number of partial results.")
    loop: Index | None = Field(None, description="Default: the last reduction loop.")
    inner: StrictBool = Field(
        True, description="`true`: by index mod factor, for vectors. `false`: in blocks."
    )
    merge_mark: Marker | None = Field(None, description="Marker for the op that merges.")


class Unroll(Step):
    """Unrolls the matched loop, or a loop around the op."""

    kind = "unroll"
    factor: Annotated[Count | Literal["full"], WrapValidator(_check_unroll_factor)] = Field(
        description="A number, or `full`."
    )
    depth: Count = Field(1, description="Which loop, counted outward from the op.")


class Peel(Step):
    """Splits the partial last trip off the matched loop, or off a loop around the op."""

    kind = "peel"
    depth: Count = Field(1, description="Which loop, counted outward from the op.")
    front: StrictBool = Field(False, description="Splits off the first trip instead.")


class Prefetch(Step):
    """Asks for the part of an operand that a later trip of a loop around the op will read."""

    kind = "prefetch"
    operands: Operands = Field(description="Inputs, then outputs.")
    depth: Count | None = Field(
        None,
        description="Which loop, counted outward from the op. Default: the one just outside all "
        "that come back to the same part.",
    )
    ahead: Count = Field(1, description="By how many trips of that loop.")
    cache: Literal[1, 2, 3] = Field(2, description="The level of cache to bring it into.")


class Lower(Step):
    """Turns the op into scalar loops or a call of BLAS or AMX, or has a GPU's warp share it."""

    kind = "lower"
    to: Literal["loops", "affine", "parallel", "library_call", "amx", "warp"] = "loops"
    interchange: Permutation | None = Field(
        None, description="All the op's loops, outermost first."
    )


class DoubleBuffer(Step):
    """Has two buffers take turns in a time loop, in place of a copy in each trip."""

    kind = "double_buffer"


class Skew(Step):
    """Tiles the ops of a time loop, so that each tile runs several trips while it is in cache."""

    kind = "skew"
    sizes: list[Index] = Field(description="One size per loop, for all ops of the body alike.")
    interchange: Permutation | None = Field(
        None, description="The loops that `sizes` lists, outermost first."
    )
    trips: Count | None = Field(None, description="Of the time loop, in one pass. Default: all.")


class SkipMasked(Step):
    """Ends the ops of a tile of rows where a causal mask hides all the rest."""

    kind = "skip_masked"
    multiple: Count | None = Field(
        None, description="What is kept is a multiple of this. Default: a vector's lanes."
    )

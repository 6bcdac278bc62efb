"""The steps that join ops, or rewrite one as others."""

from typing import Literal, Self

from pydantic import Field, StrictBool, model_validator

from tilewright.strategy.match import Match
from tilewright.strategy.steps.base import Markers, Step
from tilewright.strategy.steps.loops import Tile
from tilewright.strategy.values import Count, Index, Marker, Operands


class Generalize(Step):
    """Turns a named op into a `linalg.generic`."""

    kind = "generalize"


class Fuse(Tile):
    """Tiles the op, and computes its producers tile by tile in the same loops."""

    kind = "fuse"
    operands: Operands | None = Field(None, description="Whose producers to fuse. Default: all.")
    producers: Match | None = Field(None, description="Fusion stops at an op that this rejects.")
    producer_mark: Marker | None = Field(None, description="Marker for the fused producers.")
    store_at: Index | None = Field(
        None, description="Stores temporaries outside this loop, in windows that slide along it."
    )

    @model_validator(mode="after")
    def _slides_on_one_thread(self) -> Self:
        if self.store_at is not None and (self.distribute or self.loop != "for"):
            raise ValueError(
                "with `store_at`, the loops are of the kind `for`\n"
                "give the threads their parts in one `fuse`, and put `store_at` in the next"
            )
        return self


class Inline(Step):
    """Has each reader compute the op's elements itself, through slices and windows."""

    kind = "inline"


class FuseElementwise(Step):
    """Merges elementwise ops into their elementwise or reducing consumers."""

    kind = "fuse_elementwise"


class Fold(Step):
    """Absorbs a transpose or broadcast producer into the op's maps."""

    kind = "fold"
    operands: Operands | None = Field(None, description="Default: all inputs.")


class Decompose(Step):
    """Splits a softmax, a packing, an arg-max or a product with zero points into its parts."""

    kind = "decompose"


class Pack(Step):
    """Packs the operands, multiplies by `linalg.mmt4d` and unpacks."""

    kind = "pack"
    tiles: list[Count] = Field(min_length=3, max_length=3, description="m0, n0 and k0.")
    copy_in_mark: Markers | None = Field(None, description="One marker, or one per operand.")
    copy_out_mark: Markers | None = Field(None, description="Marker for the unpacking copy.")


class Im2col(Step):
    """Copies out the windows of an input, so that a convolution becomes a matrix product."""

    kind = "im2col"


class Winograd(Step):
    """Computes a 3 x 3 convolution with fewer products, and more rounding error."""

    kind = "winograd"
    tile: Literal[2, 4] = Field(4, description="The side of the square of results made together.")


class OnlineSoftmax(Step):
    """Computes a softmax, its scores and the matmul that takes it, in one pass over tiles."""

    kind = "online_softmax"
    rows: Count = Field(64, description="Of the softmax, in one tile.")
    columns: Count | None = Field(None, description="Of each row, at a time. Default: all.")
    pack: StrictBool = Field(
        False, description="First copies each head's keys and values together."
    )

"""The filter that says which ops a step applies to."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    StrictBool,
    StrictInt,
    model_validator,
)
from pydantic.json_schema import SkipJsonSchema

from tilewright.errors import suggestion
from tilewright.strategy.values import (
    LARGEST_SIZE,
    Count,
    Index,
    Node,
    Text,
    listed,
    one_or_many,
    quote,
)

ANY_MARKER = "*"
BODY_WORDS = ("elementwise", "passthrough")
ONE_CRITERION = (
    "`body` takes exactly one criterion\nchoose `elementwise`, `passthrough`, "
    "`{reduction_position: N}` or `{contraction: [arith.mulf, arith.addf]}`"
)


def _as_text(value: object) -> object:
    return str(value) if type(value) is int else value


def _check_shape(shape: str) -> str:
    if not re.fullmatch(r"([0-9]+|[?*])(x([0-9]+|[?*]))*", shape):
        raise ValueError(f'{quote(shape)} is no shape\nwrite for example `64x96` or `"*x64x?"`')
    return shape


OpName = Annotated[
    Text, BeforeValidator(_as_text), AfterValidator(lambda name: name.removeprefix("%"))
]
Place = Annotated[StrictInt, Field(ge=-LARGEST_SIZE, le=LARGEST_SIZE)]


class Body(Node):
    """What the body of a structured op computes. Exactly one criterion is set."""

    elementwise: StrictBool = False
    passthrough: StrictBool = False
    reduction_position: Index | None = Field(
        None, description="This output reaches the yield through exactly one combining op."
    )
    contraction: Annotated[list[Text], Field(min_length=2, max_length=2)] | None = Field(
        None, description="The op that combines the two inputs, then the op that reduces."
    )

    @model_validator(mode="before")
    @classmethod
    def _expand_word(cls, value: object) -> object:
        if isinstance(value, list):
            raise ValueError(ONE_CRITERION)
        if not isinstance(value, str):
            return value
        if value in BODY_WORDS:
            return {value: True}
        if value in cls.model_fields:
            raise ValueError(ONE_CRITERION)
        raise ValueError(f"unknown criterion {quote(value)}\n{suggestion(value, cls.model_fields)}")

    @model_validator(mode="after")
    def _check_one_criterion(self) -> Self:
        if sum(value is not None and value is not False for _, value in self) != 1:
            raise ValueError(ONE_CRITERION)
        return self


class Match(Node):
    """Which ops a step applies to. All the given keys must hold."""

    op: Annotated[list[Text], Field(min_length=1), listed(Text)] | None = Field(
        None, description="One op name or several. `*` is a wildcard."
    )
    name: Annotated[list[OpName], Field(min_length=1), listed(Text | int)] | None = Field(
        None, description="The op's name in the program, or several. `*` is a wildcard."
    )
    line: Annotated[list[Count], Field(min_length=1), listed(Count)] | None = Field(
        None, description="The line of the program on which the op starts, or several."
    )
    function: Text | None = Field(None, description="Only ops inside this function.")
    interface: Literal["linalg", "contraction", "convolution", "tiling", "loop"] | None = Field(
        None, description="Only ops of this family."
    )
    attributes: dict[Text, JsonValue] | None = Field(
        None, description="Each named attribute is present and equal."
    )
    operand_type: Annotated[str | list[str], one_or_many(Text, list[Text])] | None = Field(
        None, description="The type of every operand, or a list of types by position."
    )
    result_type: Text | None = Field(None, description="The type of the only result or output.")
    rank: Index | None = Field(None, description="The rank of the first result or output.")
    shape: Annotated[Text, BeforeValidator(_as_text), AfterValidator(_check_shape)] | None = Field(
        None, description="Its sizes, as `*x64x?`: `?` is a dynamic size, and `*` any size."
    )
    body: Body | None = Field(None, description="What the op's body computes.")
    marker: Annotated[list[Text], listed(Text)] | None = Field(
        None, description='Any of these markers. `"*"`: any marker. `[]`: unmarked ops only.'
    )
    or_unmarked: StrictBool = Field(False, description="With `marker`: unmarked ops match too.")
    nth: Annotated[list[Place], Field(min_length=1), listed(Place)] | None = Field(
        None, description="Positions among the ops that pass the other keys: from 0, or -1 back."
    )
    may_be_absent: StrictBool = Field(
        False, description="Finding no op is a remark and ends the chain. A refusal stays an error."
    )
    predicate: SkipJsonSchema[Callable[[Any], bool] | None] = Field(None, exclude=True)

    @model_validator(mode="before")
    @classmethod
    def _expand_short_form(cls, value: object) -> object:
        if isinstance(value, str | list | tuple):
            return {"op": value}
        return {"predicate": value} if callable(value) else value

    @model_validator(mode="after")
    def _check_or_unmarked(self) -> Self:
        if self.or_unmarked and self.marker is None:
            raise ValueError(
                "`or_unmarked` needs a `marker`\nfor unmarked ops only, write `marker: []`"
            )
        return self

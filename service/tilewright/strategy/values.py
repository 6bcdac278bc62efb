"""The base of all strategy models, and the kinds of value that they share."""

import json
import numbers
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    PlainValidator,
    PrivateAttr,
    StrictInt,
    StrictStr,
    Tag,
    WithJsonSchema,
    model_validator,
)
from pydantic_core import PydanticCustomError, core_schema

from tilewright.errors import InputError, suggestion

Position = tuple[int | None, int | None]
Value = TypeVar("Value")

NAME_PATTERN = r"[A-Za-z_][A-Za-z0-9_]*"
WORD_PATTERN = r"-?[A-Za-z0-9_]+(?:[.-][A-Za-z0-9_]+)*"
# Sizes are multiplied with each other in 64-bit index arithmetic.
LARGEST_SIZE = 2**31 - 1
LARGEST_PARAMETER = 2**63 - 1
ONE, MANY = "<one>", "<many>"
LONGEST_QUOTE = 60


def quote(value: object) -> str:
    """A user's value for a message: spelt as in YAML, and cut short."""
    if isinstance(value, Mapping):
        return "a mapping"
    if value is None or value == "":
        return "nothing"
    text = value if isinstance(value, str) else json.dumps(value, default=repr, skipkeys=True)
    text = " ".join(text[: LONGEST_QUOTE + 1].encode(errors="replace").decode().splitlines())
    text = "".join(it if it.isprintable() or it.isascii() else f"<U+{ord(it):04X}>" for it in text)
    return f"`{text[:LONGEST_QUOTE]}...`" if len(text) > LONGEST_QUOTE else f"`{text}`"


class Closed(BaseModel):
    """A model that answers an unknown key with the one that was probably meant."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_key(cls, value: object) -> object:
        for key in value if isinstance(value, Mapping) else ():
            if key not in cls.model_fields:
                context = {"hint": cls._hint_for(str(key)), "key": quote(key)}
                raise PydanticCustomError("unknown_key", "unknown key {key}\n{hint}", context)
        return value

    @classmethod
    def _hint_for(cls, key: str) -> str:
        if key.startswith(("//", "/*")):
            return "a comment starts with `#` here, in JSON too"
        if ":" in key:
            return "put a space after the `:`"
        fields = cls.model_fields.items()
        return suggestion(key, (name for name, info in fields if not info.exclude))


@dataclass
class Places:
    """Where a model and its keys were written. Models that differ only in this are equal."""

    by_key: dict[str | None, Position] = field(default_factory=dict, compare=False)


class Node(Closed):
    model_config = ConfigDict(frozen=True)

    _places: Places = PrivateAttr(default_factory=Places)

    def position(self, key: str | None = None) -> Position:
        """Line and column of `key` in the user's text, or else of the whole."""
        places = self._places.by_key
        return places.get(key) or places.get(None) or (None, None)

    @property
    def places(self) -> dict[str | None, Position]:
        return self._places.by_key

    def place(self, by_key: dict[str | None, Position]) -> None:
        self._places = Places(by_key)

    def error(self, message: str, key: str | None = None) -> InputError:
        return InputError.at("strategy", message, *self.position(key))

    def every(self, kind: type[Value]) -> Iterator[Value]:
        """The values of that type under all keys, at any depth."""
        for _, value in self:
            for each in value if isinstance(value, list) else [value]:
                if isinstance(each, kind):
                    yield each
                if isinstance(each, Node):
                    yield from each.every(kind)


def _check_permutation(order: list[int]) -> list[int]:
    if sorted(order) != list(range(len(order))):
        example = quote(list(reversed(range(len(order)))))
        raise ValueError(
            f"{quote(order)} is not a permutation\n"
            f"list each number from 0 to {len(order) - 1} once, for example {example}"
        )
    return order


def _check_distinct(operands: list[int]) -> list[int]:
    if len(set(operands)) != len(operands):
        raise ValueError(f"{quote(operands)} names an operand twice\nlist each one once")
    return operands


def _check_marker(marker: str) -> str:
    if not re.fullmatch(r"[\w.:/+#@-]+", marker):
        raise ValueError(
            f"{quote(marker)} cannot be a marker\nuse one word, such as `L1` or `packed.rhs`"
        )
    return marker


def _check_name(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(f"{quote(name)} cannot name a parameter\nuse letters, digits and `_`")
    return name


def _check_parameter(value: object) -> object:
    if not isinstance(value, bool) and isinstance(value, numbers.Real):  # NumPy's too.
        value = int(value) if isinstance(value, numbers.Integral) else float(value)
    if isinstance(value, int | float) and abs(value) <= LARGEST_PARAMETER:
        return value
    if isinstance(value, str) and re.fullmatch(WORD_PATTERN, value):
        return value
    raise ValueError(
        "a parameter's value is a finite 64-bit number, a boolean or one word\n"
        "for example 24, true or f32"
    )


def _as_list(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def listed(item: Any) -> BeforeValidator:
    """For a list that may be written as its only item."""
    return BeforeValidator(_as_list, json_schema_input_type=item | list[item])


def one_or_many(one: Any, many: Any) -> GetPydanticSchema:
    """For `one | many`: checks only the form that was written, so a fault gets one message."""
    union = Annotated[
        Annotated[one, Tag(ONE)] | Annotated[many, Tag(MANY)],
        Discriminator(lambda value: MANY if isinstance(value, list | tuple) else ONE),
    ]
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(union))


def or_function(written: Any) -> GetPydanticSchema:
    """For `written | Callable`. Text cannot hold a function, so messages never mention one."""
    return GetPydanticSchema(
        lambda _, handler: core_schema.no_info_wrap_validator_function(
            lambda value, check: value if callable(value) else check(value),
            handler.generate_schema(written),
        )
    )


Index = Annotated[StrictInt, Field(ge=0, le=LARGEST_SIZE)]
Count = Annotated[StrictInt, Field(ge=1, le=LARGEST_SIZE)]
Permutation = Annotated[list[Index], AfterValidator(_check_permutation)]
Operands = Annotated[list[Index], Field(min_length=1), AfterValidator(_check_distinct)]
Text = Annotated[StrictStr, Field(min_length=1)]
Marker = Annotated[StrictStr, AfterValidator(_check_marker)]
ParameterName = Annotated[StrictStr, AfterValidator(_check_name)]
ParameterValue = Annotated[
    bool | int | float | str,
    PlainValidator(_check_parameter),
    WithJsonSchema({"anyOf": [{"type": "boolean"}, {"type": "number"}, {"type": "string"}]}),
]
Parameters = dict[ParameterName, ParameterValue]

"""What all steps have, and how one is read. It is written `- kind` or `- kind: {keys}`."""

import functools
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar

from pydantic import Field, GetPydanticSchema, PrivateAttr, StrictBool, StrictInt, TypeAdapter
from pydantic_core import PydanticCustomError, core_schema

from tilewright.strategy.match import Match
from tilewright.strategy.values import Marker, Node, one_or_many

STEP_TYPES: dict[str, type["Step"]] = {}


class Step(Node):
    kind: ClassVar[str]

    match: Match | None = Field(
        None, description="Which ops. Without it, what the step before produced."
    )
    when: StrictBool = Field(True, description="`false` turns the step off.")
    optional: StrictBool = Field(False, description="A refusal is a remark; no match is fine.")
    mark: Marker | None = Field(None, description="Marker for the produced op.")
    benefit: StrictInt = Field(1, description="Inside `greedy`: the highest benefit goes first.")

    _formulas: dict[tuple[Any, ...], str] = PrivateAttr(default_factory=dict)

    @property
    def formulas(self) -> Mapping[tuple[Any, ...], str]:
        """The expressions with `size(N)`, by their paths among the step's keys."""
        return self._formulas

    def defer(self, formulas: Mapping[tuple[Any, ...], str]) -> None:
        self._formulas = dict(formulas)

    @classmethod
    def __pydantic_init_subclass__(cls, **kwargs: Any) -> None:
        STEP_TYPES[cls.kind] = cls


@functools.cache
def _step_reader(kind: str) -> TypeAdapter[Any]:
    # Reading the enclosing mapping too keeps the step's kind in the path of each fault.
    return TypeAdapter(dict[str, STEP_TYPES[kind]])  # type: ignore[valid-type]


def _read_step(written: object) -> Step:
    if isinstance(written, Step):
        return written
    if isinstance(written, str):
        written = {written: None}
    if not isinstance(written, Mapping) or len(written) != 1:
        raise PydanticCustomError("step_shape", "a step is one name with its keys")
    [(kind, keys)] = written.items()
    if kind not in STEP_TYPES:
        raise PydanticCustomError("step_kind", "unknown step", {"kind": kind})
    step: Step = _step_reader(kind).validate_python({kind: {} if keys is None else keys})[kind]
    return step


WrittenStep = Annotated[
    Step,
    GetPydanticSchema(
        lambda *_: core_schema.no_info_plain_validator_function(_read_step),
        lambda *_: {"title": "Step"},
    ),
]
Markers = Annotated[str | list[str], one_or_many(Marker, list[Marker])]

"""A whole strategy."""

import textwrap
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import (
    Field,
    ModelWrapValidatorHandler,
    PrivateAttr,
    StrictBool,
    StrictStr,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from tilewright.strategy.document import Document
from tilewright.strategy.faults import explain
from tilewright.strategy.steps import Auto, Use, WrittenStep
from tilewright.strategy.values import Node, ParameterName, Parameters, ParameterValue
from tilewright.strategy.writing import write_yaml

OPS_TEXT = "ops text"


class Lowering(Node):
    """Late vector lowering, applied once after the steps. The back end chooses what is not set."""

    contraction: Literal["outerproduct", "dot", "matmul"] | None = Field(
        None, description="What `vector.contract` becomes."
    )
    transfer_split: Literal["none", "vector_transfers", "linalg_copy"] | None = Field(
        None, description="An in-bounds fast path, with edges through a buffer filled this way."
    )
    unroll_transfers: StrictBool | None = Field(
        None, description="`true`: n-D transfers become 1-D ones. `false`: loops."
    )


class KernelStrategy(Node):
    """The steps for one kernel. A library strategy's name will do instead."""

    version: Literal[1] = 1
    description: StrictStr | None = None
    steps: list[WrittenStep] = Field(description="`[]` changes nothing.")
    lowering: Lowering | None = None
    files: dict[StrictStr, StrictStr] = Field({}, description="Besides those of the strategy.")

    @model_validator(mode="before")
    @classmethod
    def _read_name(cls, data: object) -> object:
        return {"steps": [{"use": {"strategy": data}}]} if isinstance(data, str) else data


class Strategy(Node):
    """Steps that transform linalg ops, in order."""

    version: Literal[1] = 1
    description: StrictStr | None = None
    params: Parameters = Field({}, description="Default values for `$name` and `${NAME}`.")
    search: dict[ParameterName, Annotated[list[ParameterValue], Field(min_length=1)]] = Field(
        {}, description="By parameter: the values that `tune` tries."
    )
    ops: StrictStr | None = Field(None, description="Named ops in comprehension notation.")
    steps: list[WrittenStep] = Field([], description="`[]` changes nothing.")
    lowering: Lowering | None = None
    kernels: dict[StrictStr, KernelStrategy] = Field(
        {}, description="In place of `steps`: by a kernel's name or wildcard. Others get `auto`."
    )
    files: dict[StrictStr, StrictStr] = Field(
        {}, description="By name: the text of each file that `use` runs. Clients add those on disk."
    )
    keep_markers: StrictBool = Field(False, description="Leaves markers in the returned IR.")

    _used_params: frozenset[str] = PrivateAttr(frozenset())
    _idle_params: frozenset[str] = PrivateAttr(frozenset())

    @model_validator(mode="wrap")
    @classmethod
    def _explain_faults(
        cls, data: object, check: ModelWrapValidatorHandler[Self], info: ValidationInfo
    ) -> Self:
        try:
            return check(data)
        except ValidationError as error:
            document = info.context if isinstance(info.context, Document) else Document(data)
            raise explain(error.errors(), document) from None

    @property
    def is_by_kernel(self) -> bool:
        """Whether it leaves the program to be cut into kernels."""
        is_auto = [(step.kind, dict(step)) for step in self.steps] == [(Auto.kind, dict(Auto()))]
        is_auto = is_auto and not self.steps[0].formulas
        return bool(self.kernels) or (is_auto and not self.lowering and not self.keep_markers)

    @property
    def used_params(self) -> set[str]:
        """The parameters that the strategy declares, or takes from the request."""
        return set(self._used_params)

    @property
    def idle_params(self) -> set[str]:
        """The declared parameters that the request changes, but that no step refers to."""
        return set(self._idle_params)

    @property
    def ops_line(self) -> int:
        """The line of the user's text on which the first line of `ops` stands."""
        return self.position(OPS_TEXT)[0] or 1

    @property
    def ops_as_written(self) -> str | None:
        """`ops` with its indentation, so that its columns are those of the user's text."""
        column = self.position(OPS_TEXT)[1] or 1
        return self.ops and textwrap.indent(self.ops, " " * (column - 1))

    def with_params(self, values: Parameters, used: set[str], idle: Iterable[str] = ()) -> Self:
        strategy = self.model_copy(update={"params": values})
        strategy._used_params = frozenset(used)
        strategy._idle_params = frozenset(idle)
        return strategy

    def to_yaml(self) -> str:
        """A line per step, defaults left out. Loading it gives the same steps."""
        params = {name: value for name, value in self.params.items() if name in self._used_params}
        # With the values put in, nothing is left for `search` to vary.
        steps = [*self.steps, *(step for it in self.kernels.values() for step in it.steps)]
        files = self.files if any(isinstance(step, Use) for step in steps) else {}
        return write_yaml(self.model_copy(update={"params": params, "search": {}, "files": files}))

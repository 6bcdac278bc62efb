"""A whole strategy."""

from typing import Annotated, Literal

from pydantic import Field, PrivateAttr, StrictBool, StrictStr

from tilewright.strategy.steps import WrittenStep
from tilewright.strategy.values import Node, ParameterName, Parameters, ParameterValue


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
    keep_markers: StrictBool = Field(False, description="Leaves markers in the returned IR.")

    _used_params: frozenset[str] = PrivateAttr(frozenset())

    @property
    def used_params(self) -> set[str]:
        """The parameters that the text declares or refers to."""
        return set(self._used_params)

    @property
    def ops_line(self) -> int:
        """The line of the user's text on which the first line of `ops` stands."""
        return self.position("ops_text")[0] or 1

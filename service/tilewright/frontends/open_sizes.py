"""The remark for a model whose inputs have sizes without a value."""

from collections.abc import Iterator, Mapping

from iree.compiler import ir

from tilewright.frontends.program import Program
from tilewright.ir.entry import find_entry, function_type


def remarks_on(model: Program, own_names: Mapping[str, str]) -> Iterator[str]:
    """A size is `INPUT_DIMENSION`, unless `own_names` has what the model calls it."""
    types = function_type(find_entry(model.module, None)).inputs
    places = (
        f"{name}_{dimension}"
        for name, type_ in zip(model.input_names, types, strict=False)
        if isinstance(type_, ir.RankedTensorType)
        for dimension in filter(type_.is_dynamic_dim, range(type_.rank))
    )
    if names := list(dict.fromkeys(own_names.get(place, place) for place in places)):
        yield (
            "the model has sizes without a value, so it stays one kernel, which compiles and runs "
            f"more slowly; bind them with `{' '.join(f'-p {name}=N' for name in names)}` (`params`)"
        )

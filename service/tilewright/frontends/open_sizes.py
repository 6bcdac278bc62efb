"""The sizes of a model's inputs that have no value."""

from collections.abc import Mapping

from iree.compiler import ir

from tilewright.frontends.program import Program
from tilewright.ir.entry import find_entry, function_type


def names_in(model: Program, own_names: Mapping[str, str]) -> tuple[str, ...]:
    """A size is `INPUT_DIMENSION`, unless `own_names` has what the model calls it."""
    types = function_type(find_entry(model.module, None)).inputs
    places = (
        f"{name}_{dimension}"
        for name, type_ in zip(model.input_names, types, strict=False)
        if isinstance(type_, ir.RankedTensorType)
        for dimension in filter(type_.is_dynamic_dim, range(type_.rank))
    )
    return tuple(dict.fromkeys(own_names.get(place, place) for place in places))


def remark_on(names: tuple[str, ...]) -> str:
    return (
        "the model has sizes without a value, so it stays one kernel, which compiles and runs "
        f"more slowly; bind them in `params` (`{' '.join(f'-p {name}=N' for name in names)}`)"
    )

"""From an ONNX file to a small model whose last inputs are the weights, and to their arrays."""

import functools
import math
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from tilewright.errors import InputError
from tilewright.frontends import files
from tilewright.frontends.importing import is_weight, size_parameter
from tilewright.frontends.onnx import wire
from tilewright.frontends.weights import DTYPES, view
from tilewright.ir.declared import SMALL_FLOATS, SMALL_INTEGERS
from tilewright.protocol.files import check_stays_with

Opener = Callable[[str, str], wire.Data]


def read(data: wire.Data, path: Path) -> tuple[onnx.ModelProto, dict[str, NDArray[Any]]]:
    """External data is looked for beside `path`."""
    try:
        stripped, places = wire.without_raw_data(data)
        model = onnx.ModelProto.FromString(stripped)
    except wire.CutShortError:
        raise InputError.at("ir", f"the ONNX file is cut short\n{files.GET_AGAIN}") from None
    except (wire.DamagedError, DecodeError):
        raise InputError.at("ir", f"the ONNX file is damaged\n{files.GET_AGAIN}") from None
    graph, opened = model.graph, _opener(path)
    if not graph.output or not model.opset_import:
        cause = "the ONNX file has no outputs or no opset, so it may be cut short"
        raise InputError.at("ir", f"{cause}\n{files.GET_AGAIN}")
    for tensor in _inner_tensors(graph):
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            _embed(tensor, *_external(tensor, opened))
    _lift_constants(graph)
    weights, small = {}, []
    places += [None] * (len(graph.initializer) - len(places))
    for tensor, place in zip(graph.initializer, places, strict=True):
        is_external = tensor.data_location == onnx.TensorProto.EXTERNAL
        holder, place = _external(tensor, opened) if is_external else (data, place)
        if (array := _weight(tensor, holder, place)) is not None:
            weights[tensor.name] = array
        else:
            small.append(tensor if place is None else _embed(tensor, holder, place))
    given = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in given]
    replace(graph.input, [*inputs, *(_described(name, array) for name, array in weights.items())])
    replace(graph.initializer, small)
    return model, weights


def replace(field: Any, items: list[Any]) -> None:
    """Sets a repeated field."""
    del field[:]
    field.extend(items)


def subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [attribute.g for attribute in node.attribute if attribute.HasField("g")]


def all_graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    yield graph
    for node in graph.node:
        for inner in subgraphs(node):
            yield from all_graphs(inner)


def bind_sizes(graph: onnx.GraphProto, params: Mapping[str, object]) -> dict[str, str]:
    """Gives sizes their values. Returns their names, bound or not, by `INPUT_DIMENSION`.

    That is also the name of a size that has none.
    """
    labels = {}
    for value in graph.input:
        for dimension, size in enumerate(_sizes(value)):
            if not size.HasField("dim_value") or size.dim_value < 0:
                place = f"{value.name}_{dimension}"
                labels[place] = size.dim_param or place
    names = _as_parameters(list(dict.fromkeys(labels.values())))
    values = {
        label: size_parameter(name, params[name]) for label, name in names.items() if name in params
    }
    inputs = {value.name for value in graph.input}
    for value in (*graph.input, *graph.value_info, *graph.output):
        for dimension, size in enumerate(_sizes(value)):
            own = labels.get(f"{value.name}_{dimension}") if value.name in inputs else None
            if (label := own or size.dim_param) in values:
                size.dim_value = values[label]
            elif size.dim_value < 0:
                size.ClearField("dim_value")
    return {place: names[label] for place, label in labels.items()}


def _as_parameters(labels: list[str]) -> dict[str, str]:
    """A file may call a size `past + 1`. Each gets a name of its own that a parameter can have."""
    names = {label: label for label in labels if label.isascii() and label.isidentifier()}
    for label in (it for it in labels if it not in names):
        name = "_".join(re.findall(r"\w+", label, re.ASCII))
        name = name if name.isidentifier() else f"size_{name}"
        while name in names.values():
            name += "_"
        names[label] = name
    return names


def _sizes(value: onnx.ValueInfoProto) -> Any:
    return value.type.tensor_type.shape.dim


def _described(name: str, array: NDArray[Any]) -> onnx.ValueInfoProto:
    element = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor_value_info(name, element, array.shape)


def _inner_tensors(graph: onnx.GraphProto) -> Iterator[onnx.TensorProto]:
    for node in graph.node:
        yield from (attribute.t for attribute in node.attribute if attribute.HasField("t"))
        for inner in subgraphs(node):
            yield from inner.initializer
            yield from _inner_tensors(inner)


def _lift_constants(graph: onnx.GraphProto) -> None:
    """Some exporters write weights as `Constant` nodes."""
    others = []
    for node in graph.node:
        if (
            node.op_type == "Constant"
            and node.output
            and [a.name for a in node.attribute] == ["value"]
        ):
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
        else:
            others.append(node)
    replace(graph.node, others)


def _weight(tensor: onnx.TensorProto, data: wire.Data, place: range | None) -> NDArray[Any] | None:
    """None for a tensor that stays in the model."""
    try:
        dtype, shape = helper.tensor_dtype_to_np_dtype(tensor.data_type), list(tensor.dims)
        is_small = dtype in (SMALL_FLOATS | SMALL_INTEGERS).values()
        if dtype.kind == "c" or not (is_small or dtype in DTYPES.values()):
            return None
        if place is None or is_small:  # Several of those may share a byte.
            tensor = tensor if place is None else _embed(tensor, data, place)
            array = np.array(numpy_helper.to_array(tensor))
        elif (needed := math.prod(shape) * dtype.itemsize) == len(place):
            array = view(data, place.start, dtype, shape)
        else:
            cause = f"the weight `{tensor.name}` needs {needed} bytes, and has {len(place)}"
            raise InputError.at("ir", f"{cause}\n{files.GET_AGAIN}")
    except (KeyError, TypeError, ValueError):
        cause = f"the data of the weight `{tensor.name}` does not fit its shape and type"
        raise InputError.at("ir", f"{cause}\n{files.GET_AGAIN}") from None
    # The rules must see that zero points are all zero, to leave out the work on them.
    if array.ndim == dtype.itemsize == 1 and not array.any():
        return None
    return array if is_weight(dtype, array.size) else None


def _embed(tensor: onnx.TensorProto, data: wire.Data, place: range) -> onnx.TensorProto:
    tensor.raw_data = data[place.start : place.stop]
    tensor.ClearField("external_data")
    tensor.ClearField("data_location")
    return tensor


def _external(tensor: onnx.TensorProto, opened: Opener) -> tuple[wire.Data, range]:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    location = entries.get("location", "")
    data = opened(location, tensor.name)
    numbers = entries.get("offset", "0"), entries.get("length", "0")
    if not all(number.isdecimal() for number in numbers):
        cause = f"the weight `{tensor.name}` has no valid place in `{location}`"
        raise InputError.at("ir", f"{cause}\n{files.GET_AGAIN}")
    start, length = map(int, numbers)
    end = start + length if "length" in entries else max(len(data), start)
    if end > len(data):
        cause = f"`{tensor.name}` ends at byte {end}, and the file at {len(data)}"
        raise InputError.at("ir", f"`{location}` is cut short: {cause}\n{files.GET_AGAIN}")
    return data, range(start, end)


def _opener(model: Path) -> Opener:
    mapped, folder = functools.cache(files.mapped), model.parent

    def opened(location: str, tensor: str) -> wire.Data:
        where = f"the weight `{tensor}` is in the external file `{location}`"
        if Path(location).is_absolute() or ".." in Path(location).parts:
            hint = "save the model with its data beside it"
            raise InputError.at("ir", f"{where}, outside the model's folder\n{hint}")
        if not files.are_the_callers_own and folder / location not in files.sent:
            hint = "put it beside the model; over HTTP, send it as `external_data`"
            raise InputError.at("ir", f"{where}, which is missing\n{hint}")
        if "\0" in location or not (folder / location).is_file():
            raise InputError.at("ir", f"{where}, which is missing\nput it beside the model")
        if files.are_the_callers_own:
            check_stays_with(model, location)
        return mapped(folder / location, f"`{location}`")

    return opened

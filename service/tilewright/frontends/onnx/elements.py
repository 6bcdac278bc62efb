"""ONNX's element types as those of MLIR."""

import numpy as np
import onnx
from onnx import helper, numpy_helper

from tilewright.frontends.onnx.reading import all_graphs
from tilewright.ir.declared import DECLARED, as_carried, carrier_of
from tilewright.ir.types import DTYPES

_DTYPES = {
    it: np.dtype(helper.tensor_dtype_to_np_dtype(it)) for it in helper.get_all_tensor_dtypes()
}
_PLAIN = {dtype: name for name, dtype in DTYPES.items() if name != "index"}
_DECLARED = {dtype: name for name, dtype in DECLARED.items() if dtype.kind not in "ic"}
# The types that compiled code holds in another, with the names that a signature declares.
CARRIED = {it: _DECLARED[dtype] for it, dtype in _DTYPES.items() if dtype in _DECLARED}


def mlir_type(element: int) -> str | None:
    """The type that holds it. None if there is none."""
    if element not in _DTYPES:
        return None
    return _PLAIN.get(carrier_of(_DTYPES[element]) if element in CARRIED else _DTYPES[element])


def use_carriers(graph: onnx.GraphProto) -> None:
    for each in all_graphs(graph):
        for value in (*each.input, *each.value_info, *each.output):
            if (type_ := value.type.tensor_type).elem_type in CARRIED:
                carrier = carrier_of(_DTYPES[type_.elem_type])
                type_.elem_type = helper.np_dtype_to_tensor_dtype(carrier)
        attributes = (it.t for node in each.node for it in node.attribute if it.HasField("t"))
        for tensor in (*each.initializer, *attributes):
            if tensor.data_type in CARRIED:
                bits = as_carried(numpy_helper.to_array(tensor))
                tensor.CopyFrom(numpy_helper.from_array(bits, tensor.name))

"""Nodes that the passes would lower to something wrong, or not at all.

Each is replaced by the standard's own definition of the op if there is one, and else refused.
"""

from collections.abc import Callable

import onnx
from onnx import helper

from tilewright.errors import InputError
from tilewright.frontends.importing.refusals import Obstacle, refusal
from tilewright.frontends.onnx.elements import mlir_type
from tilewright.frontends.onnx.folding import names_read
from tilewright.frontends.onnx.nodes import NEWEST_OPSET, OWN_DOMAIN, Known, Node
from tilewright.frontends.onnx.rules.windows import is_lopsided, miscounts_padding

# Newer than the passes, which know the same op of PyTorch.
IN_TORCH = {"Expm1": "torch.aten.expm1", "Log1p": "torch.aten.log1p"}
# These concern only 8-bit floats.
HARMLESS = ("round_mode",)


def _is_default(node: Node, attribute: onnx.defs.OpSchema.Attribute) -> bool:
    default = onnx.helper.get_attribute_value(attribute.default_value)
    return bool(node.attributes[attribute.name] == default)


def _always(_: Node) -> bool:
    return True


def _has_dynamic_padding(node: Node) -> bool:
    """A rule has made it explicit wherever it is static."""
    return node.text("auto_pad", "").startswith("SAME")


def _is_lopsided_and_dynamic(node: Node) -> bool:
    return is_lopsided(node) and None in node.shape(node.input(0))[2:]


def _has_another_size(node: Node) -> bool:
    return "output_shape" in node.attributes and not any(node.attributes.get("output_padding", []))


def _crops_a_dynamic_size(node: Node) -> bool:
    sizes = node.shape(node.input(0))
    return any(sizes[axis] is None for axis in node.attributes.get("axes", range(len(sizes))))


def _crops_and_mirrors(node: Node) -> bool:
    amounts = node.array(node.input(1))
    crops = amounts is not None and amounts.min(initial=0) < 0
    return bool(crops) and node.text("mode", "constant") != "constant"


def _is_misplaced(node: Node) -> bool:
    coordinates = node.text("coordinate_transformation_mode", "half_pixel")
    rounding = node.text("mode", "nearest"), node.text("nearest_mode", "")
    may_precede_the_first = rounding == ("nearest", "floor") and "half_pixel" in coordinates
    keeps_ratio = node.text("keep_aspect_ratio_policy", "stretch") != "stretch"
    return may_precede_the_first or keeps_ratio or coordinates == "half_pixel_symmetric"


# By op: what is not supported, and how to tell.
PITFALLS: dict[str, tuple[str, Callable[[Node], bool]]] = {
    "AveragePool": (
        "this padding, with dilations or dynamic sizes,",
        lambda node: _has_dynamic_padding(node) or miscounts_padding(node),
    ),
    "CenterCropPad": ("cropping a dynamic size", _crops_a_dynamic_size),
    "ConvInteger": ("a dynamic size of the filters or of the padding", _always),
    "ConvTranspose": ("`output_shape` with dynamic sizes", _has_another_size),
    "Det": ("a determinant", _always),
    "Gelu": ("`tanh`", lambda node: node.attributes.get("approximate") == b"tanh"),
    "GridSample": ("sampling integers", _always),
    "HammingWindow": ("this form", _always),
    "LSTM": ("a peephole", lambda node: bool(node.input(7))),
    "MaxPool": (
        "this padding of dynamic sizes",
        lambda node: _has_dynamic_padding(node) or _is_lopsided_and_dynamic(node),
    ),
    "NonMaxSuppression": ("suppressing boxes", _always),
    "Pad": ("a negative amount in this `mode`, with dynamic sizes,", _crops_and_mirrors),
    "QLinearMatMul": ("more than one scale for the result", _always),
    "Resize": (
        "this way to place the samples, on integers or along a dynamic size,",
        _is_misplaced,
    ),
    "Scan": ("a scan that is so long, or of a dynamic length,", _always),
    "SoftmaxCrossEntropyLoss": ("this form", _always),
}


def _pitfall(node: Node) -> str | None:
    if node.is_new and node.proto.op_type not in IN_TORCH:
        return "this form is not supported"
    if onnx.defs.has(node.proto.op_type, NEWEST_OPSET):
        known = onnx.defs.get_schema(node.proto.op_type, NEWEST_OPSET).attributes
        for name, attribute in onnx.defs.get_schema(node.proto.op_type).attributes.items():
            is_given = name not in known and name in node.attributes
            if is_given and name not in HARMLESS and not _is_default(node, attribute):
                return f"`{name}` is not supported"
    what, applies = PITFALLS.get(node.proto.op_type, ("", lambda _: False))
    return f"{what} is not supported" if applies(node) else None


def check_nodes(graph: onnx.GraphProto) -> None:
    types = {value.name: value.type for value in (*graph.input, *graph.value_info, *graph.output)}
    types |= {t.name: helper.make_tensor_type_proto(t.data_type, t.dims) for t in graph.initializer}
    local = {name for node in graph.node for name in node.output} | types.keys()
    faulty = {name: fault for name in local if name and (fault := _fault(types.get(name)))}
    known = Known(types, {tensor.name: tensor for tensor in graph.initializer})
    obstacles = []
    blamed: set[str] = set()
    for node in graph.node:
        read = [name for name in names_read(node) if name in faulty]
        written = [name for name in node.output if name in faulty]
        if node.domain != OWN_DOMAIN and (node.domain or not onnx.defs.has(node.op_type)):
            obstacles.append(Obstacle(node.op_type, node.name, "it is not in ONNX's main domain"))
        elif not read and (cause := _pitfall(Node(node, known))):
            obstacles.append(Obstacle(node.op_type, node.name, cause))
        elif (read or written) and not blamed.intersection(read):
            obstacles.append(Obstacle(node.op_type, node.name, faulty[(read + written)[0]]))
        blamed.update(written)
    if obstacles:
        raise refusal(obstacles)
    for value in (*graph.input, *graph.output):
        if value.name in faulty:
            raise InputError.at("ir", f"`{value.name}` cannot be passed: {faulty[value.name]}")


def is_dense(type_: onnx.TypeProto) -> bool:
    return _fault(type_) is None


def _fault(type_: onnx.TypeProto | None) -> str | None:
    if type_ is not None and type_.WhichOneof("value") not in ("tensor_type", None):
        return "a value is no dense tensor"
    if type_ is None or not type_.tensor_type.HasField("shape"):
        return "the rank of a value is unknown"
    if mlir_type(type_.tensor_type.elem_type) is None:
        name = onnx.TensorProto.DataType.Name(type_.tensor_type.elem_type)
        return f"it needs the type {name.lower()}"
    return None

"""Builds today's ops for the placeholders that stand for defined ops and those of 2021."""

from collections.abc import Mapping

from iree.compiler import ir

from tilewright.frontends.text.defined_ops import (
    BUILT_IN_OPS,
    build_defined_op,
    built_in_definitions,
)
from tilewright.frontends.text.definitions import Definition
from tilewright.frontends.text.parsing import verify_as_input
from tilewright.frontends.text.released_ops import BUILDERS
from tilewright.frontends.text.upgrading import PLACEHOLDER_OP
from tilewright.ir import build
from tilewright.ir.affine import Affine, Map, projection
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.constants import to_numpy
from tilewright.ir.edit import after, attributes_of, before, copy_attributes, erase, replace, walk
from tilewright.ir.entry import functions_by_name, has_body
from tilewright.ir.maps import read_map
from tilewright.ir.ops.externals import EXTERNALS
from tilewright.ir.structured import make_copy, make_fill, make_generic, make_named
from tilewright.ir.tags import error_at, retag, set_tag, tag_of
from tilewright.ir.types import DTYPES, element_type, shape_of

CONVOLUTIONS = {
    3: "linalg.conv_1d_nwc_wcf",
    4: "linalg.conv_2d_nhwc_hwcf",
    5: "linalg.conv_3d_ndhwc_dhwcf",
}


def build_placeholders(module: ir.Module, definitions: Mapping[str, Definition]) -> None:
    for op in [op for op in walk(module.operation) if op.name == PLACEHOLDER_OP]:
        name = tag_of(op).written_name or ""
        with before(op):
            if name in definitions or name in BUILT_IN_OPS:
                definition = definitions.get(name) or built_in_definitions()[name]
                _take_place(op, build_defined_op(definition, op))
            elif name == "linalg.copy":
                _take_place(op, _copy(op))
            elif name == "linalg.conv":
                _take_place(op, _convolution(op))
            elif name in BUILDERS:
                _take_place(op, BUILDERS[name](op))


def rename_old_externals(module: ir.Module) -> None:
    """The runner's `print_memref_f32` is now `printMemrefF32`, and so on."""
    declared = functions_by_name(module)
    for name, function in declared.items():
        first, *rest = name.split("_")
        new = first + "".join(word.capitalize() for word in rest)
        if new in EXTERNALS and new not in declared and not has_body(function):
            ir.SymbolTable.replace_all_symbol_uses(name, new, module.operation)
            ir.SymbolTable.set_symbol_name(function, new)


def _take_place(placeholder: ir.Operation, op: ir.Operation) -> None:
    set_tag(op, tag_of(placeholder))
    copy_attributes(placeholder, op, skip=attributes_of(op))
    verify_as_input(op)
    written = [result.type for result in placeholder.results]
    if not op.results and written == [ir.NoneType.get()] and not list(placeholder.result.uses):
        erase(placeholder)
    elif written == [result.type for result in op.results]:
        replace(placeholder, list(op.results))
    else:
        message = "the result does not fit the output\nend the op with `-> TYPE` of a tensor output"
        raise error_at(op, message + ", and with nothing for a memref")


def _take_attribute(op: ir.Operation, name: str) -> ir.Attribute | None:
    if name not in op.attributes:
        return None
    attribute = op.attributes[name]
    del op.attributes[name]
    return attribute


def _common_rank(op: ir.Operation) -> int:
    types = [operand.type for operand in op.operands]
    if all(isinstance(type_, ir.MemRefType) for type_ in types):
        kinds = {(len(shape_of(type_)), str(element_type(type_))) for type_ in types}
        if len(kinds) == 1 and str(element_type(types[0])) in DTYPES:
            return len(shape_of(types[0]))
    cause = f"the operands of `{tag_of(op).written_name}` do not fit each other"
    raise error_at(op, f"{cause}\npass memrefs of one rank and one scalar element type")


def _copy(op: ir.Operation) -> ir.Operation:
    rank = _common_rank(op)
    maps = [_permutation(op, f"{side}Permutation", rank) for side in ("input", "output")]
    source, target = op.operands
    if maps == [projection(range(rank))] * 2:
        return make_copy(source, target)
    return make_generic([source], [target], maps, rank, [], lambda arguments: arguments[:1])


def _permutation(op: ir.Operation, name: str, rank: int) -> Map:
    attribute = _take_attribute(op, name)
    if attribute is None:
        return projection(range(rank))
    if isinstance(attribute, ir.AffineMapAttr):
        affine_map = attribute.value
        if affine_map.n_inputs == affine_map.n_dims == rank and affine_map.is_permutation:
            return read_map(attribute)
    hint = "write it as in `affine_map<(i, j) -> (j, i)>`"
    raise error_at(op, f"`{name}` is no permutation of {rank} dimensions\n{hint}")


def _convolution(op: ir.Operation) -> ir.Operation:
    rank = _common_rank(op)
    if rank not in CONVOLUTIONS:
        hint = "give them a batch, one to three window dimensions and channels"
        raise error_at(op, f"the operands of `linalg.conv` have rank {rank}\n{hint}")
    window, image, output = op.operands
    steps = {name: _steps(op, name, rank - 2) for name in ("strides", "dilations")}
    if padding := _take_attribute(op, "padding"):
        image = _padded(op, image, _margins(op, padding, rank - 2))
    return make_named(CONVOLUTIONS[rank], [image, window], [output], **steps)


def _steps(op: ir.Operation, name: str, count: int) -> ir.Attribute:
    attribute = _take_attribute(op, name)
    items = list(attribute) if isinstance(attribute, ir.ArrayAttr) else []
    numbers = [item.value for item in items if isinstance(item, ir.IntegerAttr) and item.value > 0]
    if attribute is not None and not len(items) == len(numbers) == count:
        hint = f"write {count} positive numbers, as in `{name} = {[1] * count}`"
        raise error_at(op, f"`{name}` does not fit the window\n{hint}")
    return ir.Attribute.parse(f"dense<{numbers or 1}> : tensor<{count}xi64>")


def _margins(op: ir.Operation, padding: ir.Attribute, count: int) -> list[list[int]]:
    form = f"tensor<{count}x2xi64>"
    if isinstance(padding, ir.DenseIntElementsAttr) and str(padding.type) == form:
        margins = to_numpy(padding)
        if margins.min() >= 0 and margins.max() < 2**31:
            return [[0, 0], *margins.tolist(), [0, 0]]
    hint = f"write `dense<[[low, high], ...]> : {form}`, without negative numbers"
    raise error_at(op, f"`padding` does not fit the window\n{hint}")


def _padded(op: ir.Operation, image: ir.Value, margins: list[list[int]]) -> ir.Value:
    """A copy of the image with zeros around it, which lives until `op` has run."""
    element = element_type(image.type)
    sizes: list[Affine] = [Bounds().size(image, d) for d in range(len(margins))]
    outer = [size + sum(margin) for size, margin in zip(sizes, margins, strict=True)]
    padded = build.alloc(outer, element)
    retag(make_fill(build.constant(0, element), padded), helper=True)
    middle = build.subview(padded, [low for low, _ in margins], sizes)
    retag(make_copy(image, middle), helper=True)
    with after(op):
        build.dealloc(padded)
    return padded

"""Lowers views with several dynamic sizes. The passes guess which of those sizes are 1."""

import functools

from iree.compiler import ir

from tilewright.ir import build
from tilewright.ir.affine import Affine, Extent
from tilewright.ir.edit import before, create, defining_op, replace, walk
from tilewright.ir.storage import cast
from tilewright.ir.types import shape_of


def lower_dynamic_views(module: ir.Module) -> None:
    """In a module of the `torch` dialect."""
    for op in [op for op in walk(module.operation) if op.name == "torch.aten.view"]:
        sizes = defining_op(op.operands[1])
        types = [str(value.type) for value in (op.operands[0], op.result)]
        is_listed = sizes is not None and sizes.name == "torch.prim.ListConstruct"
        is_ranked = all("[" in type_ for type_ in types)
        if sizes is not None and is_listed and is_ranked and max(it.count("?") for it in types) > 1:
            with module.context, before(op):
                replace(op, [_reshaped(op.operands[0], list(sizes.operands), op.result.type)])


def _reshaped(value: ir.Value, sizes: list[ir.Value], type_: ir.Type) -> ir.Value:
    source = to_builtin(value)
    given = [_index(size) for size in sizes]
    own = [
        build.index(Affine.of(Extent(source, dimension)) if size is None else size)
        for dimension, size in enumerate(shape_of(source.type))
    ]
    # One size may be -1, which stands for what is left. The product is then negative.
    others = build.binary("arith.subi", build.index(0), _product(given))
    divisor = build.binary("arith.maxsi", others, build.index(1))
    rest = build.binary("arith.divsi", _product(own), divisor)
    actual = [
        create("arith.select", [build.compare("slt", size, 0), rest, size], [size.type]).result
        for size in given
    ]
    shape_type = ir.RankedTensorType.get([len(actual)], ir.IndexType.get())
    shape = create("tensor.from_elements", actual, [shape_type]).result
    result = create("tensor.reshape", [source, shape], [_builtin(type_)]).result
    return from_builtin(result, type_)


def to_builtin(value: ir.Value) -> ir.Value:
    return create("torch_c.to_builtin_tensor", [value], [_builtin(value.type)]).result


def from_builtin(tensor: ir.Value, type_: ir.Type) -> ir.Value:
    return create("torch_c.from_builtin_tensor", [cast(tensor, _builtin(type_))], [type_]).result


def _index(size: ir.Value) -> ir.Value:
    number = create("torch_c.to_i64", [size], [ir.IntegerType.get_signless(64)]).result
    return create("arith.index_cast", [number], [ir.IndexType.get()]).result


def _product(factors: list[ir.Value]) -> ir.Value:
    return functools.reduce(functools.partial(build.binary, "arith.muli"), factors, build.index(1))


def _builtin(type_: ir.Type) -> ir.Type:
    """`!torch.vtensor<[?,4],si64>` is `tensor<?x4xi64>`."""
    sizes, _, element = str(type_).partition("[")[2].removesuffix(">").partition("],")
    signless = element[1:] if element.startswith(("si", "ui")) else element
    return ir.Type.parse(f"tensor<{'x'.join([*filter(None, sizes.split(',')), signless])}>")

"""IREE's layout encodings of 2022, as `linalg.pack`, `linalg.mmt4d` and `linalg.unpack`."""

import dataclasses
from dataclasses import dataclass

from iree.compiler import ir

from tilewright.errors import suggestion
from tilewright.frontends.text.upgrading import PLACEHOLDER_OP
from tilewright.ir import storage
from tilewright.ir.affine import projection
from tilewright.ir.context import clone_module
from tilewright.ir.edit import arguments_of, before, create, erase, replace, walk
from tilewright.ir.ops.packing import Tiling, make_pack, make_unpack
from tilewright.ir.ops.shape_checks import assert_sizes_agree
from tilewright.ir.structured import make_copy, make_named, structured
from tilewright.ir.tags import error_at, set_tag, tag_of, written_name
from tilewright.ir.types import element_type, shape_of
from tilewright.targets import Target

SET, UNSET = "iree_linalg_ext.set_encoding", "iree_linalg_ext.unset_encoding"
# For each role: how its matrix is stored, and which of m0, n0 and k0 its tiles are.
ROLES = {
    "LHS": (Tiling([0, 1], [0, 1]), (0, 2)),
    "RHS": (Tiling([0, 1], [0, 1]), (2, 1)),
    "RHS_TRANSPOSE": (Tiling([1, 0], [1, 0]), (1, 2)),
    "RESULT": (Tiling([0, 1], [0, 1]), (0, 1)),
}
# For each family: the inputs' and the result's type, and k0. Four bytes make one dot product.
FAMILIES = {"F32F32F32": ("f32", "f32", 1), "I8I8I32": ("i8", "i32", 4)}
MATMUL_MAPS = [projection(loops) for loops in ((0, 2), (2, 1), (0, 1))]


@dataclass(frozen=True)
class Encoding:
    family: str
    role: str

    @property
    def element(self) -> str:
        inputs, result, _ = FAMILIES[self.family]
        return result if self.role == "RESULT" else inputs

    @property
    def tiling(self) -> Tiling:
        return ROLES[self.role][0]

    def tiles(self, target: Target) -> list[int]:
        sizes = (*target.register_tile, FAMILIES[self.family][2])
        return [sizes[n] for n in ROLES[self.role][1]]


ENCODINGS = {f"MATMUL_{f}_{role}": Encoding(f, role) for f in FAMILIES for role in ROLES}


def without_encodings(module: ir.Module) -> ir.Module | None:
    """If the module has encodings: checks them, and returns a copy that simply lacks them."""
    ops = _encoded_ops(module)
    if not ops:
        return None
    for op in ops:
        _check(op)
    plain = clone_module(module)
    _strip(plain)
    return plain


def materialize(module: ir.Module, target: Target) -> None:
    _Materializer(target).run(_encoded_ops(module))


def _encoding_name(type_: ir.Type) -> str | None:
    encoding = type_.encoding if isinstance(type_, ir.RankedTensorType) else None
    return str(encoding).strip('"') if isinstance(encoding, ir.StringAttr) else None


def _encoding(value: ir.Value) -> Encoding:
    return ENCODINGS[_encoding_name(value.type) or ""]


def _encoded_ops(module: ir.Module) -> list[ir.Operation]:
    """In program order. Whatever else holds an encoded tensor is refused on the way."""
    found = []
    encoded: set[ir.Value] = set()
    for op in walk(module.operation):
        if any(_encoding_name(argument.type) for argument in arguments_of(op)):
            hint = "pass the plain tensor, and call `set_encoding` inside"
            raise error_at(op, f"`{op.name}` takes an encoded tensor as an argument\n{hint}")
        results = [result for result in op.results if _encoding_name(result.type)]
        is_cast = op.name == PLACEHOLDER_OP and written_name(op) in (SET, UNSET)
        if results or is_cast or (encoded and not encoded.isdisjoint(op.operands)):
            encoded.update(results)
            found.append(op)
    return found


def _check(op: ir.Operation) -> None:
    for result in op.results:
        if name := _encoding_name(result.type):
            _check_type(op, name, result.type)
    if written_name(op) in (SET, UNSET):
        _check_cast(op)
    elif op.name == "linalg.matmul":
        _check_matmul(op)
    elif op.name not in ("tensor.empty", "linalg.fill", "tensor.dim"):
        hint = "only `linalg.matmul`, `linalg.fill`, `tensor.empty` and `tensor.dim` can"
        cause = f"`{written_name(op)}` cannot work on an encoded tensor"
        raise error_at(op, f"{cause}\n{hint}; call `unset_encoding` first")


def _check_type(op: ir.Operation, name: str, type_: ir.Type) -> None:
    if name not in ENCODINGS:
        raise error_at(op, f"unknown encoding `{name}`\n{suggestion(name, ENCODINGS)}")
    element = ENCODINGS[name].element
    if len(shape_of(type_)) != 2 or str(element_type(type_)) != element:
        hint = f"it is for matrices of {element}"
        raise error_at(op, f"the encoding `{name}` does not fit {_plain(type_)}\n{hint}")


def _check_cast(op: ir.Operation) -> None:
    plain, encoded = op.operands[0].type, op.result.type
    if written_name(op) == UNSET:
        plain, encoded = encoded, plain
    if not _encoding_name(encoded) or _plain(encoded) != plain:
        change = "adds an encoding to" if written_name(op) == SET else "takes the encoding from"
        cause = f"`{written_name(op)}` cannot turn {op.operands[0].type} into {op.result.type}"
        raise error_at(op, f"{cause}\nit {change} a tensor, and keeps its shape and element type")


def _check_matmul(op: ir.Operation) -> None:
    names = [_encoding_name(operand.type) or "no encoding" for operand in op.operands]
    fitting = [
        [f"MATMUL_{family}_{role}" for role in ("LHS", right, "RESULT")]
        for family in FAMILIES
        for right in ("RHS", "RHS_TRANSPOSE")
    ]
    if names not in fitting:
        hint = "give them the roles LHS, RHS or RHS_TRANSPOSE, and RESULT, of one family of types"
        raise error_at(op, f"the operands of `linalg.matmul` have {', '.join(names)}\n{hint}")
    view = structured(op)
    is_unsigned = any(nested.name == "arith.extui" for nested in walk(op))
    if view is None or view.maps != MATMUL_MAPS or is_unsigned:
        hint = "leave out `indexing_maps` and `cast`, or the encodings"
        raise error_at(op, f"encodings describe a plain, signed `linalg.matmul` only\n{hint}")


def _plain(type_: ir.Type) -> ir.Type:
    tensor = ir.RankedTensorType(type_)
    return ir.RankedTensorType.get(tensor.shape, tensor.element_type)


def _strip(module: ir.Module) -> None:
    for op in _encoded_ops(module):
        if op.name == PLACEHOLDER_OP:
            replace(op, [op.operands[0]])
        elif _encoding_name(op.result.type):
            op.result.set_type(_plain(op.result.type))


@dataclass(frozen=True)
class _Packed:
    tiles: ir.Value
    # An empty tensor of the plain type, which remembers the sizes.
    plain: ir.Value


class _Materializer:
    def __init__(self, target: Target) -> None:
        self._target = target
        self._packed: dict[ir.Value, _Packed] = {}

    def run(self, ops: list[ir.Operation]) -> None:
        for op in ops:
            with before(op):
                if _encoding_name(op.result.type):
                    self._packed[op.result] = self._produce(op)
                else:
                    op.result.replace_all_uses_with(self._consume(op))
        for op in reversed(ops):
            erase(op)

    def _produce(self, op: ir.Operation) -> _Packed:
        encoding = _encoding(op.result)
        if op.name == "linalg.matmul":
            return self._multiply(op)
        if op.name == "tensor.empty":
            plain: ir.Value = create(
                "tensor.empty", list(op.operands), [_plain(op.result.type)]
            ).result
            sizes = encoding.tiling.packed_sizes(
                storage.sizes_of(plain), encoding.tiles(self._target)
            )
            return _Packed(storage.empty(sizes, element_type(plain.type)), plain)
        if op.name == "linalg.fill":
            return self._fill(op, encoding)
        source = op.operands[0]
        plain = storage.empty(storage.sizes_of(source), element_type(source.type))
        return _Packed(
            make_pack(source, encoding.tiling, encoding.tiles(self._target)),
            storage.cast(plain, source.type),
        )

    def _fill(self, op: ir.Operation, encoding: Encoding) -> _Packed:
        """The padding of an input must stay zero, so only a result is filled in its tiles."""
        target = self._packed[op.operands[1]]
        is_result = encoding.role == "RESULT"
        fill = make_named(
            "linalg.fill", [op.operands[0]], [target.tiles if is_result else target.plain]
        )
        set_tag(fill, tag_of(op))
        if is_result:
            return _Packed(fill.result, target.plain)
        return _Packed(
            make_pack(fill.result, encoding.tiling, encoding.tiles(self._target)), target.plain
        )

    def _multiply(self, op: ir.Operation) -> _Packed:
        left, right, result = (self._packed[operand] for operand in op.operands)
        # Sizes that differ may still make the same number of tiles.
        unpacked = make_named("linalg.matmul", [left.plain, right.plain], [result.plain])
        assert_sizes_agree(unpacked)
        erase(unpacked)
        columns = right.tiles
        if _encoding(op.operands[1]).role == "RHS":
            swap = (1, 0, 3, 2)
            sizes = storage.sizes_of(columns)
            target = storage.empty([sizes[d] for d in swap], element_type(columns.type))
            columns = storage.helper(make_copy(columns, target, projection(swap))).result
        product = make_named("linalg.mmt4d", [left.tiles, columns], [result.tiles])
        set_tag(product, dataclasses.replace(tag_of(op), written_name=op.name))
        return _Packed(product.result, result.plain)

    def _consume(self, op: ir.Operation) -> ir.Value:
        source, encoding = self._packed[op.operands[0]], _encoding(op.operands[0])
        if op.name == "tensor.dim":
            return create(op.name, [source.plain, op.operands[1]], [op.result.type]).result
        return make_unpack(
            source.tiles, source.plain, encoding.tiling, encoding.tiles(self._target)
        )

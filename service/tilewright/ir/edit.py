"""Finding, making and erasing ops. Ops are always `Operation`, never a dialect's view of one."""

import ctypes
import itertools
from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from iree.compiler import ir

from tilewright.errors import InternalError
from tilewright.ir.tags import source_location

_erased: ContextVar[set[int] | None] = ContextVar("erased", default=None)
_capsule_pointer = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def address(op: ir.Operation) -> int:
    """What identifies an op while it changes. Its `hash` is of its operands, attributes and tag."""
    return int(_capsule_pointer(op._CAPIPtr, b"iree.compiler.ir.Operation._CAPIPtr"))


def walk(root: ir.Operation) -> list[ir.Operation]:
    """The op and all that is inside it, in program order."""
    found: list[ir.Operation] = []

    def visit(op: ir.Operation) -> ir.WalkResult:
        found.append(op)
        return ir.WalkResult.ADVANCE

    root.walk(visit, ir.WalkOrder.PRE_ORDER)
    return found


def operations(block: ir.Block) -> list[ir.Operation]:
    return [op.operation for op in block.operations]


def blocks_of(op: ir.Operation) -> list[ir.Block]:
    return [block for region in op.regions for block in region.blocks]


def children(op: ir.Operation) -> list[ir.Operation]:
    """The ops of its own blocks, without those inside them."""
    return [it for block in blocks_of(op) for it in operations(block)]


def arguments_of(op: ir.Operation) -> list[ir.BlockArgument]:
    return [argument for block in blocks_of(op) for argument in block.arguments]


def free_values(op: ir.Operation) -> list[ir.Value]:
    """Its operands, and the values from outside that its regions use. Each is there once."""
    ops = walk(op) if len(op.regions) else [op]
    own = {value for inner in ops for value in (*inner.results, *arguments_of(inner))}
    return list(dict.fromkeys(it for inner in ops for it in inner.operands if it not in own))


def body(op: ir.Operation, region: int = 0) -> ir.Block:
    return op.regions[region].blocks[0]


def terminator(block: ir.Block) -> ir.Operation:
    return block.operations[len(block.operations) - 1].operation


def functions(module: ir.Module) -> list[ir.Operation]:
    """The functions that have a body."""
    return [
        op
        for op in operations(module.body)
        if op.name == "func.func" and len(op.regions[0].blocks) > 0
    ]


def symbol_name(op: ir.Operation) -> str:
    return ir.StringAttr(op.attributes["sym_name"]).value


def defining_op(value: ir.Value) -> ir.Operation | None:
    owner = value.owner
    return None if isinstance(owner, ir.Block) else owner.operation


def made_by(value: ir.Value, *names: str) -> ir.Operation | None:
    """The op that makes the value, if it has one of the names."""
    op = defining_op(value)
    return op if op and op.name in names else None


def behind(value: ir.Value, names: Collection[str]) -> ir.Value:
    """Follows first operands back through the ops of these names."""
    while (op := defining_op(value)) and op.name in names:
        value = op.operands[0]
    return value


def owner_op(value: ir.Value) -> ir.Operation:
    """The op that makes the value, or whose block has it as an argument."""
    owner = value.owner
    return owner.owner.operation if isinstance(owner, ir.Block) else owner.operation


def literal_of(value: ir.Value) -> ir.Attribute | None:
    """The attribute of the `arith.constant` that makes the value, if one does."""
    return op.attributes["value"] if (op := made_by(value, "arith.constant")) else None


def is_zero(value: ir.Value) -> bool:
    """Whether it is a scalar constant of zero."""
    return getattr(literal_of(value), "value", None) == 0


def users(value: ir.Value) -> list[ir.Operation]:
    """One entry for each use."""
    return list(each_user(value))


def uses_of(value: ir.Value) -> list[tuple[ir.Operation, int]]:
    return [(use.owner.operation, use.operand_number) for use in value.uses]


def each_user(value: ir.Value) -> Iterator[ir.Operation]:
    """For a search that may stop early. The uses must not change meanwhile."""
    return (use.owner.operation for use in value.uses)


def ops_after(op: ir.Operation) -> Iterator[ir.Operation]:
    """The rest of its block."""
    while (following := ir.InsertionPoint.after(op).ref_operation) is not None:
        op = following.operation
        yield op


def ops_between(first: ir.Operation, last: ir.Operation) -> list[ir.Operation]:
    """Those after `first` and before `last`, which follows it in one block."""
    return list(itertools.takewhile(lambda op: op != last, ops_after(first)))


def ancestors(op: ir.Operation) -> Iterator[ir.Operation]:
    """The ops around this one, innermost first."""
    parent = op.parent
    while parent is not None:
        yield parent
        parent = parent.parent


def holder_in(block: ir.Block, op: ir.Operation) -> ir.Operation | None:
    """The op of the block that is or holds this one."""
    chain = itertools.chain([op], ancestors(op))
    return next((it for it in chain if it.parent and it.block == block), None)


def enclosing_function(op: ir.Operation) -> ir.Operation:
    return next(around for around in (op, *ancestors(op)) if around.name == "func.func")


def is_defined_inside(value: ir.Value, op: ir.Operation) -> bool:
    owner = owner_op(value)
    if owner == op:
        return defining_op(value) is None
    return op in ancestors(owner)


def integers(op: ir.Operation, name: str) -> list[int]:
    """An attribute that is a dense array, an array or a tensor of integers."""
    attribute = op.attributes[name]
    if isinstance(attribute, ir.ArrayAttr):
        return [ir.IntegerAttr(element).value for element in attribute]
    return [int(element) for element in attribute]  # type: ignore[attr-defined]


def predicate_of(comparison: ir.Operation) -> int:
    return ir.IntegerAttr(comparison.attributes["predicate"]).value


def attributes_of(op: ir.Operation) -> dict[str, ir.Attribute]:
    return dict(op.attributes.items())


def copy_attributes(source: ir.Operation, target: ir.Operation, skip: Container[str] = ()) -> None:
    for name, attribute in attributes_of(source).items():
        if name not in skip:
            target.attributes[name] = attribute


def operand_groups(op: ir.Operation) -> list[list[ir.Value]]:
    """The operands of an op with `operandSegmentSizes`, one list for each segment."""
    remaining = iter(op.operands)
    return [[next(remaining) for _ in range(size)] for size in integers(op, "operandSegmentSizes")]


@contextmanager
def before(op: ir.Operation) -> Iterator[None]:
    """New ops go before `op` and take its source location."""
    with ir.InsertionPoint(op), source_location(op):
        yield


@contextmanager
def after(op: ir.Operation) -> Iterator[None]:
    """New ops go after `op`, in the order of their making, and take its source location."""
    with ir.InsertionPoint.after(op), source_location(op):
        yield


@contextmanager
def inside(block: ir.Block) -> Iterator[None]:
    """New ops go at the block's end, but before its terminator if it has one."""
    try:
        point = ir.InsertionPoint.at_block_terminator(block)
    except ValueError:
        point = ir.InsertionPoint(block)
    with point, source_location(block.owner.operation):
        yield


def create(
    name: str,
    operands: Sequence[ir.Value] = (),
    result_types: Sequence[ir.Type] = (),
    regions: int = 0,
    **attributes: ir.Attribute,
) -> ir.Operation:
    """A new op at the current insertion point."""
    if name.startswith(("llvm.", "nvvm.")):  # Rare, and as slow to load as all the others together.
        ir.Context.current.get_dialect_descriptor(name.partition(".")[0])
    return ir.Operation.create(
        name, list(result_types), list(operands), attributes, regions=regions
    ).operation


def segments(*sizes: int) -> ir.Attribute:
    """The value for `operandSegmentSizes`."""
    return ir.DenseI32ArrayAttr.get(list(sizes))


def add_block(op: ir.Operation, argument_types: Sequence[ir.Type], region: int = 0) -> ir.Block:
    locations = [source_location(op)] * len(argument_types)
    return ir.Block.create_at_start(op.regions[region], list(argument_types), locations)


def clone(op: ir.Operation, mapping: dict[ir.Value, ir.Value]) -> ir.Operation:
    """Copies the op, tags included, with values replaced. Its results join `mapping`."""
    copy = op.clone().operation
    for nested in walk(copy) if len(copy.regions) else [copy]:
        remap_operands(nested, mapping)
    mapping.update(zip(op.results, copy.results, strict=True))
    return copy


def remap_operands(op: ir.Operation, mapping: Mapping[ir.Value, ir.Value]) -> None:
    for index, operand in enumerate(op.operands):
        if operand in mapping:
            op.operands[index] = mapping[operand]


def clone_body(block: ir.Block, mapping: dict[ir.Value, ir.Value]) -> list[ir.Value]:
    """Copies a block's ops but its terminator, and returns the values that the copy yields."""
    *ops, last = operations(block)
    for op in ops:
        clone(op, mapping)
    return [mapping.get(value, value) for value in last.operands]


def applied(block: ir.Block, *arguments: ir.Value) -> list[ir.Value]:
    """What a copy of the block makes of the arguments."""
    return clone_body(block, dict(zip(block.arguments, arguments, strict=True)))


def redirect(olds: Iterable[ir.Value], news: Iterable[ir.Value]) -> None:
    for old, new in zip(olds, news, strict=True):
        old.replace_all_uses_with(new)


def replace(op: ir.Operation, values: Sequence[ir.Value]) -> None:
    redirect(op.results, values)
    erase(op)


def erase(op: ir.Operation) -> None:
    """The only way to erase: MLIR itself kills the process if the op is still used."""
    if any(users(result) for result in op.results):
        raise InternalError(f"{op.name} was to be erased while its result is still used")
    if (erased := _erased.get()) is not None:
        erased.update(map(address, walk(op)))
    op.erase()


@contextmanager
def recording_erasures() -> Iterator[set[int]]:
    """Collects the addresses of erased ops. Take a handle's address while its op is alive."""
    erased: set[int] = set()
    token = _erased.set(erased)
    try:
        yield erased
    finally:
        _erased.reset(token)

"""Splits each complex value into its real and its imaginary part, which vectorize as they are.

Only a function's signature and a weight have the two side by side, along a further dimension.
"""

from iree.compiler import ir

from tilewright.frontends.expansion import scalars
from tilewright.frontends.expansion.retyping import (
    carried_constant,
    generalize_where,
    mark_declared,
    with_element,
)
from tilewright.frontends.expansion.scalars import Values
from tilewright.ir import build, storage
from tilewright.ir.affine import Affine, projection
from tilewright.ir.analysis.alias import own_accesses
from tilewright.ir.constants import complex_literal, from_numpy, printed_elements, resource_name
from tilewright.ir.context import run_passes
from tilewright.ir.declared import COMPLEX
from tilewright.ir.edit import (
    arguments_of,
    attributes_of,
    before,
    blocks_of,
    body,
    clone,
    create,
    erase,
    functions,
    operand_groups,
    operations,
    segments,
    users,
    walk,
)
from tilewright.ir.entry import function_type
from tilewright.ir.structured import (
    Structured,
    generic_attributes,
    make_copy,
    make_generic,
    require_structured,
)
from tilewright.ir.tags import error_at, set_tag, tag_of, written_name
from tilewright.ir.traits import CARRYING, CHOOSING, DESCRIBING, SIZE_QUERIES, VIEWS
from tilewright.ir.types import element_type, is_memref, is_tensor, shape_of

# Their lists of operands, results and block arguments may be of any length.
HANDING_ON = CARRYING | CHOOSING | {"cf.br", "cf.cond_br", "linalg.yield"}
MOVING = ("affine.", "bufferization.", "linalg.", "memref.", "tensor.", "arith.select", "ub.poison")
NOT_MOVING = (
    "memref.view",
    "memref.get_global",
    "memref.extract_strided_metadata",
    "tensor.bitcast",
)


def is_complex(type_: ir.Type) -> bool:
    return str(element_type(type_)) in COMPLEX


def expand(module: ir.Module) -> None:
    generalize_where(module, _touches_complex)
    calls = (op for op in walk(module.operation) if op.name == "func.call")
    inlining = "inline," * any(map(_touches_complex, calls))
    run_passes(module.operation, f"{inlining}convert-complex-to-standard")
    for function in functions(module):
        _Splitter(function).run()


def _touches_complex(op: ir.Operation) -> bool:
    return any(is_complex(value.type) for value in (*op.operands, *op.results))


def _part(type_: ir.Type, more: tuple[int, ...] = ()) -> ir.Type:
    return with_element(type_, ir.ComplexType(element_type(type_)).element_type, more)


def _split_types(types: list[ir.Type]) -> list[ir.Type]:
    return [each for it in types for each in ([_part(it)] * 2 if is_complex(it) else [it])]


class _Splitter:
    def __init__(self, function: ir.Operation) -> None:
        self._function = function
        self._parts: dict[ir.Value, Values] = {}
        self._replaced: list[ir.Operation] = []
        # Blocks with how many of their first arguments are the old ones.
        self._blocks: list[tuple[ir.Block, int]] = []
        # Memref arguments, and whether the function writes them.
        self._buffers: list[tuple[ir.Value, bool]] = []

    def run(self) -> None:
        function, old = self._function, function_type(self._function)
        for type_ in filter(is_complex, (*old.inputs, *old.results)):
            if isinstance(type_, ir.ShapedType) and not (type_.has_rank and _is_dense(type_)):
                hint = "give it a rank, and the default layout"
                raise error_at(function, f"a function cannot take or return {type_}\n{hint}")
        ops = operations(body(function))
        with before(ops[0]):
            for argument in [it for it in body(function).arguments if is_complex(it.type)]:
                self._take(argument)
        self._visit(function, ops)
        for op in reversed(self._replaced):
            erase(op)
        for block, count in self._blocks:
            for _ in range(count):
                block.erase_argument(0)
        mark_declared(function, is_complex)
        lists = (
            [_part(it, (2,)) if is_complex(it) else it for it in each]
            for each in (old.inputs, old.results)
        )
        function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(*lists))

    def _take(self, argument: ir.Value) -> None:
        if is_memref(argument):
            self._buffers.append((argument, _may_be_written(argument)))
        is_scalar = not isinstance(argument.type, ir.ShapedType)
        argument.set_type(_part(argument.type, (2,)))
        self._parts[argument] = (
            [scalars.extract(argument, [build.index(n)]) for n in (0, 1)]
            if is_scalar
            else _apart(argument)
        )

    def _visit(self, holder: ir.Operation, first: list[ir.Operation] | None = None) -> None:
        blocks = blocks_of(holder)
        for block in blocks:
            if any(is_complex(it) for it in block.arguments.types):
                old: Values = list(block.arguments)
                types = _split_types(list(block.arguments.types))
                self._bind(old, [block.add_argument(it, holder.location) for it in types])
                self._blocks.append((block, len(old)))
        for number, block in enumerate(blocks):
            for op in first if first and number == 0 else operations(block):
                with before(op):
                    self._split(op)

    def _bind(self, old: Values, new: Values) -> None:
        remaining = iter(new)
        for value in old:
            if is_complex(value.type):
                self._parts[value] = [next(remaining), next(remaining)]
            else:
                value.replace_all_uses_with(next(remaining))

    def _flat(self, values: Values) -> Values:
        return [part for value in values for part in self._parts.get(value, [value])]

    def _split(self, op: ir.Operation) -> None:
        is_leaving = op.name == "func.return"
        if not (is_leaving or _touches_complex(op) or any(it in self._parts for it in op.operands)):
            self._visit(op)
            return
        self._replaced.append(op)
        is_empty = all(len(it.operations) == 1 for it in blocks_of(op))
        if is_leaving:
            self._leave(op)
        elif op.name.startswith("complex.") or op.name == "arith.constant":
            self._bind(list(op.results), self._primitive(op))
        elif op.name in HANDING_ON:
            self._rebuild(op, attributes_of(op))
        elif op.name == "linalg.generic":
            self._generic(require_structured(op))
        elif op.name.startswith(MOVING) and op.name not in NOT_MOVING and is_empty:
            self._for_each_part(op)
        else:
            raise _refusal(op)

    def _primitive(self, op: ir.Operation) -> Values:
        if op.name in ("complex.create", "complex.re", "complex.im"):
            both = self._flat(list(op.operands))
            return {"complex.re": both[:1], "complex.im": both[1:]}.get(op.name, both)
        type_ = _part(op.result.type)
        if literal := complex_literal(op):
            array = printed_elements(literal, ir.ShapedType(op.result.type))
            halves = [from_numpy(it, type_) for it in (array.real, array.imag)]
        elif op.name == "complex.constant":
            halves = list(ir.ArrayAttr(op.attributes["value"]))
        elif op.name == "arith.constant" and resource_name(op.attributes["value"]):
            whole = _part(op.result.type, (2,))
            value = carried_constant(op.attributes["value"], whole)
            return _apart(create("arith.constant", [], [whole], value=value).result)
        else:
            raise _refusal(op)
        return [create("arith.constant", [], [type_], value=half).result for half in halves]

    def _generic(self, view: Structured) -> None:
        counts = [len(self._flat([value])) for value in view.operands]
        maps = [each for each, count in zip(view.maps, counts, strict=True) for _ in range(count)]
        attributes = generic_attributes(maps, view.loop_count, view.reduction_loops)
        self._rebuild(view.op, attributes_of(view.op) | attributes)

    def _rebuild(self, op: ir.Operation, attributes: dict[str, ir.Attribute]) -> None:
        """With both parts in the place of each complex value. It takes over the regions."""
        if "operandSegmentSizes" in attributes:
            sizes = (len(self._flat(group)) for group in operand_groups(op))
            attributes["operandSegmentSizes"] = segments(*sizes)
        new = ir.Operation.create(
            op.name,
            _split_types(list(op.results.types)),
            self._flat(list(op.operands)),
            attributes,
            list(op.successors),
            len(op.regions),
        ).operation
        set_tag(new, tag_of(op))
        for old_region, region in zip(op.regions, new.regions, strict=True):
            for block in list(old_region.blocks):
                block.append_to(region)
        self._bind(list(op.results), list(new.results))
        self._visit(new)

    def _for_each_part(self, op: ir.Operation) -> None:
        copies = []
        read = [value for inner in walk(op) for value in inner.operands if value in self._parts]
        for number in (0,) if op.name in SIZE_QUERIES | DESCRIBING | {"tensor.rank"} else (0, 1):
            copies.append(copy := clone(op, {it: self._parts[it][number] for it in read}))
            for value in (*copy.results, *arguments_of(copy)):
                value.set_type(_part(value.type) if is_complex(value.type) else value.type)
        self._bind(list(op.results), [value for copy in copies for value in copy.results])

    def _leave(self, op: ir.Operation) -> None:
        results = [_joined(self._parts[it]) if it in self._parts else it for it in op.operands]
        for argument, is_written in self._buffers:
            if is_written:
                _joined(self._parts[argument], argument)
            for part in self._parts[argument]:
                build.dealloc(part)
        create("func.return", results)


def _refusal(op: ir.Operation) -> Exception:
    hint = "apply it to the parts, which `complex.re` and `complex.im` give"
    return error_at(op, f"this `{written_name(op)}` cannot work on complex numbers\n{hint}")


def _may_be_written(buffer: ir.Value) -> bool:
    for user in users(buffer):
        if user.name in HANDING_ON | {"arith.select"}:
            return True
        if user.name in VIEWS and _may_be_written(user.results[0]):
            return True
        if any(access.writes and access.buffer == buffer for access in own_accesses(user)):
            return True
    return False


def _is_dense(type_: ir.ShapedType) -> bool:
    is_memory = isinstance(type_, ir.MemRefType)
    return not is_memory or ir.MemRefType(type_).affine_map == ir.AffineMap.get_identity(type_.rank)


def _apart(both: ir.Value) -> Values:
    sizes, scratch = storage.sizes_of(both)[:-1], storage.Scratch(is_tensor(both))
    maps = [(*projection(range(len(sizes))), Affine.of(number)) for number in (0, 1)]
    element = element_type(both.type)
    return [storage.written(make_copy(both, scratch.new(sizes, element), it)) for it in maps]


def _joined(parts: Values, output: ir.Value | None = None) -> ir.Value:
    rank = len(shape_of(parts[0].type))
    if output is None:
        scratch = storage.Scratch(not is_memref(parts[0]))
        output = scratch.new([*storage.sizes_of(parts[0]), 2], element_type(parts[0].type))

    def element(both: Values) -> Values:
        return [scalars.select(scalars.compare("eq", scalars.indices(rank + 1)[-1], 0), *both[:2])]

    maps = [projection(range(rank))] * 2 + [projection(range(rank + 1))]
    return storage.written(make_generic(parts, [output], maps, rank + 1, [], element))

"""A typed view of a structured op: operands, indexing maps and a scalar body."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

from iree.compiler import ir
from iree.compiler.dialects import linalg

from tilewright.errors import Refusal
from tilewright.ir import build
from tilewright.ir.affine import Affine, Map, Quotient, loop_index, projection, renumbered
from tilewright.ir.analysis.bounds import Bounds
from tilewright.ir.edit import add_block, applied, body, create, inside, segments, terminator, walk
from tilewright.ir.maps import read_map, write_map
from tilewright.ir.types import element_type, is_tensor, shape_of

# Takes the block's arguments and returns the values to yield.
BodyBuilder = Callable[[list[ir.Value]], Sequence[ir.Value]]


@dataclass(frozen=True)
class Structured:
    op: ir.Operation
    inputs: list[ir.Value]
    outputs: list[ir.Value]
    # One for each operand: inputs, then outputs.
    maps: list[Map]
    loop_count: int

    @property
    def operands(self) -> list[ir.Value]:
        return self.inputs + self.outputs

    @property
    def output_maps(self) -> list[Map]:
        return self.maps[len(self.inputs) :]

    @property
    def loops(self) -> range:
        return range(self.loop_count)

    @cached_property
    def reduction_loops(self) -> list[int]:
        """The loops that the op calls reductions."""
        if self.op.name == "linalg.generic":
            kinds = ir.ArrayAttr(self.op.attributes["iterator_types"])
            return [loop for loop, kind in enumerate(kinds) if "reduction" in str(kind)]
        return self.carried_loops

    @cached_property
    def carried_loops(self) -> list[int]:
        """The loops along which an output element may be updated twice, whatever their kind."""
        return [
            loop
            for loop in self.loops
            if not all(_determines(results, loop) for results in self.output_maps)
        ]

    @property
    def parallel_loops(self) -> list[int]:
        """The loops whose iterations are independent."""
        serial = {*self.reduction_loops, *self.carried_loops}
        return [loop for loop in self.loops if loop not in serial]

    @property
    def body(self) -> ir.Block:
        return body(self.op)

    @property
    def arguments(self) -> list[ir.Value]:
        """The body's arguments, one for each operand."""
        return list(self.body.arguments)

    @property
    def yielded(self) -> list[ir.Value]:
        return list(terminator(self.body).operands)

    @property
    def on_tensors(self) -> bool:
        return any(map(is_tensor, self.operands))

    @property
    def is_empty(self) -> bool:
        """Whether an operand's type shows that there is no iteration."""
        return any(0 in shape_of(operand.type) for operand in self.operands)

    @property
    def has_plain_indices(self) -> bool:
        """Whether each index is just one loop's."""
        return all(result.loop is not None for results in self.maps for result in results)

    def writes_once(self, output: int) -> bool:
        """Whether no two iterations share an element of this output, counted from 0."""
        return all(_determines(self.output_maps[output], loop) for loop in self.loops)

    def is_read(self, operand: int) -> bool:
        return any(True for _ in self.arguments[operand].uses)

    def unread_outputs(self) -> list[int]:
        """Their numbers among the operands."""
        return [n for n in range(len(self.inputs), len(self.maps)) if not self.is_read(n)]

    def loops_of(self, operand: int) -> set[int]:
        """The loops that index the operand."""
        return {loop for result in self.maps[operand] for loop in result.loops}

    def index_ops(self) -> list[ir.Operation]:
        return [op for op in walk(self.op) if op.name == "linalg.index"]

    def dimensions_of(self, loop: int) -> list[tuple[int, int]]:
        """The (operand, dimension) pairs that this loop alone indexes, which give its size."""
        return [
            (operand, dimension)
            for operand, results in enumerate(self.maps)
            for dimension, result in enumerate(results)
            if result.loop == loop
        ]

    def sizes(self, bounds: Bounds) -> list[Affine]:
        """Each loop's size, from the operand about which most is known."""

        def vagueness(size: Affine) -> tuple[bool, bool]:
            return size.constant is None, bounds.most(size) is None

        operands = self.operands
        return [
            min((bounds.size(operands[n], d) for n, d in self.dimensions_of(loop)), key=vagueness)
            for loop in self.loops
        ]

    def most_sizes(self, bounds: Bounds) -> list[int | None]:
        """A constant bound on each loop's size, if it has one."""
        return [bounds.most(size) for size in self.sizes(bounds)]

    def static_sizes(self) -> list[int | None]:
        shapes = [shape_of(operand.type) for operand in self.operands]
        known = ([shapes[n][d] for n, d in self.dimensions_of(loop)] for loop in self.loops)
        return [next((size for size in sizes if size is not None), None) for sizes in known]


def _determines(results: Map, loop: int) -> bool:
    """Whether the loop's index can be told from the element that a map picks."""
    index = loop_index(loop)
    if any(result.is_linear and result.loops == {loop} for result in results):
        return True
    panels = [result.atom.divisor for result in results if isinstance(result.atom, Quotient)]
    return any(index // size in results and index % size in results for size in panels)


def structured(op: ir.Operation) -> Structured | None:
    """None for other ops, among them `linalg.softmax`, `linalg.pack` and `linalg.unpack`."""
    if not is_structured(op):
        return None
    attributes = list(linalg.get_indexing_maps(op))
    operands = list(op.operands)
    output_count = len(terminator(body(op)).operands)
    return Structured(
        op,
        operands[: len(operands) - output_count],
        operands[len(operands) - output_count :],
        [read_map(attribute) for attribute in attributes],
        ir.AffineMapAttr(attributes[0]).value.n_dims if attributes else 0,
    )


def is_structured(op: ir.Operation) -> bool:
    return op.name.startswith("linalg.") and len(op.regions) == 1


def require_structured(op: ir.Operation) -> Structured:
    if view := structured(op):
        return view
    if op.name == "linalg.softmax":
        raise Refusal("it has no loops of its own", "split it into its parts first: `decompose`")
    if op.name.startswith("vector."):
        raise Refusal("it is vectorized already", "put this step before `vectorize`")
    raise Refusal(
        "it is not a structured op, so it has no loops and maps to work on",
        "match a linalg op, for example `match: {interface: linalg}`",
    )


def index_dimension(op: ir.Operation) -> int:
    """The loop that a `linalg.index` reads."""
    return ir.IntegerAttr(op.attributes["dim"]).value


def make_generic(
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Value],
    maps: Sequence[Map],
    loop_count: int,
    reduction_loops: Sequence[int],
    build_body: BodyBuilder,
) -> ir.Operation:
    attributes = generic_attributes(maps, loop_count, reduction_loops)
    return _make("linalg.generic", inputs, outputs, build_body, **attributes)


def generic_attributes(
    maps: Sequence[Map], loop_count: int, reduction_loops: Sequence[int], dialect: str = "linalg"
) -> dict[str, ir.Attribute]:
    kinds = ["reduction" if loop in reduction_loops else "parallel" for loop in range(loop_count)]
    return {
        "indexing_maps": ir.ArrayAttr.get([write_map(results, loop_count) for results in maps]),
        "iterator_types": ir.ArrayAttr.get(
            [ir.Attribute.parse(f"#{dialect}.iterator_type<{kind}>") for kind in kinds]
        ),
    }


def body_of(view: Structured) -> BodyBuilder:
    """For `make_generic`: the same computation as that of `view`."""
    return lambda arguments: applied(view.body, *arguments)


def generic_like(
    view: Structured, operands: Sequence[ir.Value], maps: Sequence[Map], order: Sequence[int]
) -> ir.Operation:
    """The same computation on these operands. Its loop n is the old loop `order[n]`."""
    made = make_generic(
        operands[: len(view.inputs)],
        operands[len(view.inputs) :],
        [renumbered(results, order) for results in maps],
        view.loop_count,
        [order.index(loop) for loop in view.reduction_loops],
        body_of(view),
    )
    for op in walk(made):
        if op.name == "linalg.index":
            op.attributes["dim"] = build.integer_attribute(order.index(index_dimension(op)))
    return made


def make_fill(value: ir.Value, output: ir.Value) -> ir.Operation:
    return _make("linalg.fill", [value], [output], lambda arguments: arguments[:1])


def make_copy(source: ir.Value, output: ir.Value, source_map: Map | None = None) -> ir.Operation:
    """A `linalg.copy` or, with a map from the output's dimensions to the source's, a generic."""
    rank = len(shape_of(output.type))
    identity = projection(range(rank))
    if source_map is None or source_map == identity:
        return _make("linalg.copy", [source], [output], lambda arguments: arguments[:1])
    maps = [source_map, identity]
    return make_generic([source], [output], maps, rank, [], lambda arguments: arguments[:1])


def make_named(
    name: str, inputs: Sequence[ir.Value], outputs: Sequence[ir.Value], **attributes: ir.Attribute
) -> ir.Operation:
    """A named op with the body that MLIR gives it. Its element types must be scalars."""
    results = [output.type for output in outputs if is_tensor(output)]
    sizes = segments(len(inputs), len(outputs))
    op = create(name, [*inputs, *outputs], results, 1, operandSegmentSizes=sizes, **attributes)
    linalg.fill_builtin_region(op)
    for nested in walk(op):
        nested.location = op.location
    return op


def _make(
    name: str,
    inputs: Sequence[ir.Value],
    outputs: Sequence[ir.Value],
    build_body: BodyBuilder,
    **attributes: ir.Attribute,
) -> ir.Operation:
    operands = [*inputs, *outputs]
    results = [output.type for output in outputs if is_tensor(output)]
    sizes = segments(len(inputs), len(outputs))
    op = create(name, operands, results, 1, operandSegmentSizes=sizes, **attributes)
    block = add_block(op, [element_type(operand.type) for operand in operands])
    with inside(block):
        create("linalg.yield", build_body(list(block.arguments)))
    return op

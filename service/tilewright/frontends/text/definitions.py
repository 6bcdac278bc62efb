"""The strategy's `ops`: text in tensor-comprehension notation to checked definitions."""

import functools
from dataclasses import dataclass
from importlib import resources

import lark

from tilewright.errors import InputError, suggestion
from tilewright.settings import limits

Node = lark.Tree[lark.Token] | lark.Token
Position = tuple[int, int]
# A sum of loop indices: the factor of each, and under "" the constant.
Index = dict[str, int]
EXAMPLE = "def NAME(A: f32(M, K), ...) -> (C: f32(M)) { C(m) = addf<k>(A(m, k)); }"
TOKEN_NAMES = {"NAME": "a name", "INT": "a number", "$END": "the end", "_ODS_DEF": "`ods_def`"}


@dataclass
class Tensor:
    name: str
    element_type: str
    rank: int
    position: Position
    indices: list[Index] | None = None


@dataclass(frozen=True)
class Call:
    function: str
    arguments: list["Call | Tensor"]
    position: Position


@dataclass(frozen=True)
class Definition:
    name: str
    tensors: list[Tensor]  # The inputs, then the output.
    parallel: list[str]
    reduced: list[str]
    value: Call | Tensor


def definition_error(position: Position, message: str) -> InputError:
    return InputError.at("strategy", message, *position)


@functools.cache
def _parser() -> lark.Lark:
    grammar = resources.files(__package__).joinpath("definitions.lark").read_text()
    return lark.Lark(grammar, parser="lalr", propagate_positions=True)


def parse_definitions(text: str, origin: Position) -> dict[str, Definition]:
    """By op name. `origin` is where the text starts in the strategy."""
    try:
        tree = _parser().parse(text)
    except (lark.UnexpectedToken, lark.UnexpectedCharacters) as error:
        raise _syntax_error(error, origin) from None
    definitions = {}
    for node in tree.children:
        reader = _DefinitionReader(origin)
        definition = reader.read(*_children(node))
        if definition.name in definitions:
            raise reader.error(node, f"`{definition.name}` is defined twice\nremove or rename one")
        definitions[definition.name] = definition
    return definitions


def _syntax_error(
    error: lark.UnexpectedToken | lark.UnexpectedCharacters, origin: Position
) -> InputError:
    if isinstance(error, lark.UnexpectedCharacters):
        cause = f"unexpected `{error.char}`"
    else:
        choices = sorted(_token_name(name) for name in error.accepts or error.expected)
        found = f"`{error.token}`" if error.token else "the end"
        cause = f"expected {' or '.join(choices)}, but found {found}"
    position = (origin[0] + error.line - 1, origin[1] + error.column - 1)
    return definition_error(position, f"{cause} in `ops`\nthe form is `{EXAMPLE}`")


def _token_name(name: str) -> str:
    return TOKEN_NAMES.get(name) or f"`{_parser().get_terminal(name).pattern.value}`"


def _children(node: Node) -> list[Node]:
    return list(node.children) if isinstance(node, lark.Tree) else []


def _is_call(node: Node) -> bool:
    return isinstance(node, lark.Tree) and node.data == "call"


class _DefinitionReader:
    def __init__(self, origin: Position) -> None:
        self.origin = origin
        self.tensors: dict[str, Tensor] = {}
        self.loops: dict[str, Node] = {}

    def position(self, node: Node) -> Position:
        place = node.meta if isinstance(node, lark.Tree) else node
        return self.origin[0] + (place.line or 1) - 1, self.origin[1] + (place.column or 1) - 1

    def error(self, node: Node, message: str) -> InputError:
        return definition_error(self.position(node), message)

    def read(self, name: Node, inputs: Node, output: Node, target: Node, value: Node) -> Definition:
        for node in [*_children(inputs), output]:
            self._declare(node)
        result = list(self.tensors.values())[-1]
        written, _, indices = _children(target)
        if written != result.name:
            raise self.error(target, f"`{written}` is not the output\nassign to `{result.name}`")
        parallel = self._add_loops(_children(indices))
        reduced = self._add_loops(_children(_children(value)[1]) if _is_call(value) else [])
        self._access(target, depth=0)
        computed = self._value(value, depth=0)
        if reduced and isinstance(computed, Call) and len(computed.arguments) == 1:
            computed.arguments.insert(0, result)
        self._check_everything_is_used()
        return Definition(f"linalg.{name}", [*self.tensors.values()], parallel, reduced, computed)

    def _declare(self, node: Node) -> None:
        name, element_type, sizes = _children(node)
        if name in self.tensors:
            raise self.error(name, f"two tensors are named `{name}`\nrename one")
        rank = len(_children(sizes))
        self.tensors[str(name)] = Tensor(str(name), str(element_type), rank, self.position(node))

    def _add_loops(self, nodes: list[Node]) -> list[str]:
        for node in nodes:
            if not isinstance(node, lark.Token) or node.type != "NAME":
                raise self.error(
                    node, "the output's indices must be names\nsum on the inputs' side"
                )
            if node in self.loops:
                raise self.error(node, f"index `{node}` is introduced twice\nrename one")
            self.loops[str(node)] = node
        return [str(node) for node in nodes]

    def _value(self, node: Node, depth: int) -> Call | Tensor:
        self._check_depth(node, depth)
        if not _is_call(node):
            message = "expected an element or a function\nwrite them as in `addf(A(m), B(m))`"
            raise self.error(node, message)
        name, reduced, arguments = _children(node)
        if _children(reduced) and (depth or name in self.tensors):
            message = "only the outermost function can reduce\nlist all reduced indices there"
            raise self.error(node, message)
        if name in self.tensors:
            return self._access(node, depth)
        if any(argument in self.loops for argument in _children(arguments)):
            raise self.error(
                node, f"unknown tensor `{name}`\n{suggestion(str(name), self.tensors)}"
            )
        values = [self._value(argument, depth + 1) for argument in _children(arguments)]
        return Call(str(name), values, self.position(node))

    def _access(self, node: Node, depth: int) -> Tensor:
        name, _, arguments = _children(node)
        tensor = self.tensors[str(name)]
        indices = [self._index(argument, depth + 1) for argument in _children(arguments)]
        if len(indices) != tensor.rank:
            cause = f"`{name}` has {tensor.rank} dimensions, but {len(indices)} indices"
            raise self.error(node, f"{cause}\ngive one index for each dimension")
        if tensor.indices not in (None, indices):
            cause = f"`{name}` is read at two different places"
            raise self.error(node, f"{cause}\ndeclare a second input and pass the operand twice")
        tensor.indices = indices
        return tensor

    def _index(self, node: Node, depth: int) -> Index:
        self._check_depth(node, depth)
        if isinstance(node, lark.Token):
            if node.type == "INT":
                return {"": int(node)}
            if node not in self.loops:
                hint = f"index the output with it, or reduce it as in `addf<{node}>(...)`"
                raise self.error(node, f"index `{node}` belongs to no loop\n{hint}")
            return {str(node): 1}
        if not _is_call(node):
            left, right = (self._index(child, depth + 1) for child in _children(node))
            if node.data == "sum":
                return {name: left.get(name, 0) + right.get(name, 0) for name in left | right}
            for factor, other in ((left, right), (right, left)):
                if set(factor) == {""} and all(factor[""] * n < 2**31 for n in other.values()):
                    return {name: factor[""] * n for name, n in other.items()}
        raise self.error(node, "this index is not affine\nwrite a sum such as `2 * w + kw`")

    def _check_depth(self, node: Node, depth: int) -> None:
        if depth > limits().max_nesting:
            cause = f"the expression nests deeper than {limits().describe('max_nesting')}"
            raise self.error(node, f"{cause}\nsplit it into several ops")

    def _check_everything_is_used(self) -> None:
        for tensor in self.tensors.values():
            if tensor.indices is None:
                message = f"input `{tensor.name}` is never read\nuse it or remove it"
                raise definition_error(tensor.position, message)
        indices = [index for tensor in self.tensors.values() for index in tensor.indices or []]
        for name, node in self.loops.items():
            if {name: 1} not in indices:
                cause = f"nothing gives the size of loop `{name}`"
                raise self.error(node, f"{cause}\nindex a dimension with `{name}` alone")

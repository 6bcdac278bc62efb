"""Rewrites the syntax of 2021 as today's, in code whose comments and strings are hidden."""

import re
from collections.abc import Callable, Iterator

from tilewright.frontends.text.literals import Literals
from tilewright.frontends.text.scanner import WORD_START, Scanner, split_at_commas
from tilewright.frontends.text.source import Edit, Source
from tilewright.frontends.text.standard_ops import OPS_WITH_RESULTS, OPS_WITHOUT_RESULTS
from tilewright.frontends.text.upgrading import VALUE, Rewriter

RESULT = r"%[\w.$-]+(?::\d+)?\s*=\s*"

SPELLINGS = {
    r"(?:builtin\.)?func(?=\s+(?:\w+\s+)?@)": "func.func",
    r"(?:std\.)?call(?=\s+@)": "func.call",
    r"std\.return\b": "func.return",
    r"(![\w.$]+\s*=\s*)type\s": r"\1",
    r"offset\s*:\s*([\d?]+)\s*,\s*strides\s*:\s*(\[[\d?,\s]*\])": r"strided<\2, offset: \1>",
}
OP_WITH_RESULT = re.compile(rf"{RESULT}((?:std\.)?([a-z][\w.]*))")
OP_WITHOUT_RESULT = re.compile(
    rf'{WORD_START}((?:std\.)?({"|".join(OPS_WITHOUT_RESULTS)}))(?=\s+[%^@"])'
)
LINALG_OP = re.compile(r"linalg\.\w+|iree_linalg_ext\.(?:un)?set_encoding\b")
ENCODING = re.compile(r"#iree_linalg_ext\.encoding\s*<\s*(\w+)\s*>")
# Named ops that MLIR has replaced by `indexing_maps`: today's op, its loops and its maps.
TRANSPOSED_MATMULS = {
    "linalg.matmul_transpose_a": ("linalg.matmul", "m,n,k", ("k,m", "k,n", "m,n")),
    "linalg.matmul_transpose_b": ("linalg.matmul", "m,n,k", ("m,k", "n,k", "m,n")),
    "linalg.batch_matmul_transpose_a": (
        *("linalg.batch_matmul", "b,m,n,k"),
        ("b,k,m", "b,k,n", "b,m,n"),
    ),
    "linalg.batch_matmul_transpose_b": (
        *("linalg.batch_matmul", "b,m,n,k"),
        ("b,m,k", "b,n,k", "b,m,n"),
    ),
}
IS_WORD_START = re.compile(WORD_START)


class Upgrade(Rewriter):
    def __init__(self, source: Source, literals: Literals, defined_ops: set[str]) -> None:
        super().__init__(source, literals)
        self.defined_ops = defined_ops

    def run(self) -> None:
        self.respell(SPELLINGS)
        self.source.substitute(ENCODING, lambda found: self.literals.quote(found[1]))
        self.source.apply(self._standard_op_edits())
        self.source.apply(self._linalg_op_edits())

    def _standard_op_edits(self) -> Iterator[Edit]:
        for found in OP_WITH_RESULT.finditer(self.source.text):
            name = self._dim(found.end()) if found[2] == "dim" else OPS_WITH_RESULTS.get(found[2])
            if name:
                yield self._renamed(found, name)
        for found in OP_WITHOUT_RESULT.finditer(self.source.text):
            yield self._renamed(found, OPS_WITHOUT_RESULTS[found[2]])

    def _renamed(self, found: re.Match[str], name: str) -> Edit:
        self.written[self.source.position(found.start(1))] = found[1]
        return Edit(*found.span(1), name)

    def _dim(self, offset: int) -> str:
        scanner = Scanner(self.source, offset, "dim %source, %index : type")
        scanner.offset = max(offset, self.source.text.find(":", offset))
        scanner.expect(":")
        return "tensor.dim" if self.aliases.kind(scanner.type()) == "tensor" else "memref.dim"

    def _linalg_op_edits(self) -> Iterator[Edit]:
        done = 0
        for found in LINALG_OP.finditer(self.source.text):
            if found.start() < done or not IS_WORD_START.match(self.source.text, found.start()):
                continue
            scanner = Scanner(self.source, found.end(), found[0])
            if rewrite := self._rewrite_for(found[0], scanner):
                self.written[self.source.position(found.start())] = found[0]
                yield from rewrite(scanner, found.start())
                done = scanner.offset

    def _rewrite_for(
        self, name: str, scanner: Scanner
    ) -> Callable[[Scanner, int], list[Edit]] | None:
        if name in self.defined_ops:
            return self._defined_op
        if scanner.at("(") and name == "linalg.fill":
            return self._fill
        if scanner.at("(") and name in ("linalg.copy", "linalg.conv"):
            return self._positional_op
        if name.endswith("set_encoding") and name.startswith("iree_linalg_ext."):
            return self._encoding_op
        if name in TRANSPOSED_MATMULS:
            return _transposed_matmul
        rewrites = {"linalg.init_tensor": _init_tensor, "linalg.indexed_generic": _indexed_generic}
        return rewrites.get(name)

    def _fill(self, scanner: Scanner, start: int) -> list[Edit]:
        scanner.form = "linalg.fill(%value, %output) : f32, memref<...>"
        values, attributes, types = _positional_operands(scanner, start, count=2)
        operands = [f"{value} : {type_}" for value, type_ in zip(values, types, strict=True)]
        if self.aliases.kind(types[0]) in ("memref", "tensor"):
            operands.reverse()
        text = f"linalg.fill {{{attributes}}} ins({operands[0]}) outs({operands[1]})"
        return [Edit(start, scanner.offset, text)]

    def _positional_op(self, scanner: Scanner, start: int) -> list[Edit]:
        is_copy = scanner.form == "linalg.copy"
        scanner.form += "(%input, %output)" if is_copy else "(%filter, %input, %output)"
        scanner.form += " {attributes} : types"
        values, attributes, types = _positional_operands(scanner, start, count=2 if is_copy else 3)
        return [Edit(start, scanner.offset, self.placeholder(values, attributes, types, []))]

    def _defined_op(self, scanner: Scanner, start: int) -> list[Edit]:
        text = self.structured_placeholder(scanner)
        return [Edit(start, scanner.offset, text)]

    def _encoding_op(self, scanner: Scanner, start: int) -> list[Edit]:
        scanner.form += " %value : tensor<...> -> tensor<...>"
        value = scanner.match(VALUE, "a value")
        attributes = scanner.optional_group("{")
        scanner.expect(":")
        source_type = scanner.type()
        scanner.expect("->")
        text = self.placeholder([value], attributes, [source_type], [scanner.type()])
        return [Edit(start, scanner.offset, text)]


def _positional_operands(
    scanner: Scanner, start: int, count: int
) -> tuple[list[str], str, list[str]]:
    values = split_at_commas(scanner.group("("))
    attributes = scanner.optional_group("{")
    scanner.expect(":")
    types = scanner.types()
    if not len(values) == len(types) == count:
        message = f"expected {count} operands and their types\nthe form is `{scanner.form}`"
        raise scanner.source.error(start, message)
    return values, attributes, types


def _transposed_matmul(scanner: Scanner, start: int) -> list[Edit]:
    name, loops, indices = TRANSPOSED_MATMULS[scanner.form]
    maps = ", ".join(f"affine_map<({loops}) -> ({results})>" for results in indices)
    return [Edit(start, scanner.offset, f"{name} indexing_maps = [{maps}]")]


def _init_tensor(scanner: Scanner, start: int) -> list[Edit]:
    scanner.form += " [sizes] : tensor<...>"
    dynamic = [size for size in split_at_commas(scanner.group("[")) if size.startswith("%")]
    return [Edit(start, scanner.offset, f"tensor.empty({', '.join(dynamic)})")]


BLOCK_LABEL = re.compile(r"\{\s*\^[\w.$]+")
OPERANDS_START = re.compile(r"\b(?:ins|outs)\s*\(")


def _indexed_generic(scanner: Scanner, start: int) -> list[Edit]:
    """The block's leading arguments, one per loop, become `linalg.index` ops."""
    renaming = Edit(start, scanner.offset, "linalg.generic")
    scanner.form += " {...} ins(...) outs(...) { ^bb0(%i: index, ..., %element: f32, ...): ... }"
    _skip_to(scanner, OPERANDS_START, keep=True)
    operand_count = len(scanner.operands("ins")[0] + scanner.operands("outs")[0])
    _skip_to(scanner, BLOCK_LABEL, keep=False)
    arguments_start = scanner.offset
    arguments = split_at_commas(scanner.group("("))
    scanner.expect(":")
    loop_count = max(len(arguments) - operand_count, 0)
    indices = "".join(
        f" {argument.partition(':')[0]} = linalg.index {loop} : {argument.partition(':')[2]} "
        for loop, argument in enumerate(arguments[:loop_count])
    )
    header = f"({', '.join(arguments[loop_count:])}):{indices}"
    return [renaming, Edit(arguments_start, scanner.offset, header)]


def _skip_to(scanner: Scanner, pattern: re.Pattern[str], *, keep: bool) -> None:
    found = pattern.search(scanner.source.text, scanner.offset)
    if found is None:
        message = f"this op is incomplete\nthe form is `{scanner.form}`"
        raise scanner.source.error(scanner.offset, message)
    scanner.offset = found.start() if keep else found.end()

"""Rewrites the syntax of LLVM 15 to 21, and of the releases after 22, as that of 22."""

import re
from collections.abc import Callable, Iterator

from tilewright.frontends.text.scanner import WORD_START, Scanner, split_at_commas
from tilewright.frontends.text.source import Edit
from tilewright.frontends.text.upgrading import VALUE, Rewriter

_NAMED = r"\w+ = (?:\[[^\]]*\]|\w+)"
SPELLINGS = {
    r"operand_segment_sizes(?=\s*=\s*array)": "operandSegmentSizes",
    r"(vector\.(?:(?:multi_)?reduction\s*|scan\s*)<(?:max|min))f>": r"\1numf>",
    r"(#vector\.kind<(?:max|min))f>": r"\1numf>",
    r"(memref\.atomic_rmw\s+(?:max|min))f\b": r"\1imumf",
    r"(linalg\.winograd_\w+)\s+m\((\d+)\)\s*r\((\d+)\)": r"\1 fmr(F_\2_\3)",
    r"thread_dim_mapping\b": "mapping",
    r"llvm\.intr\.(max|min)num\(([^()]*)\)\s*:\s*\([^()]*\)\s*->": r"arith.\1numf \2 :",
    # What torch-mlir has left in each of its exports.
    r"ml_program\.global\s+private\s+mutable\s+@global_seed\([^)]*\)\s*:\s*tensor<i64>": "",
    # Since LLVM 23, an op's own attributes stand outside the braces.
    r"(memref\.(?:alloca?|realloc|global)\b[^{}\n]*?) alignment = (\d+)": r"\1 {alignment = \2}",
    r"(vector\.\w+ %[^{}:\n]*?) alignment = (\d+)(?= :)": r"\1 {alignment = \2}",
    r"(memref\.(?:load|store) %[^{}:\n]*\])(?: (?:alignment|nontemporal|invariant)\(\w+\))+": r"\1",
    rf"(vector\.(?:\w+_strided_slice|scan) [^{{}}:=\n]*?) ({_NAMED}(?:, {_NAMED})*)": r"\1 {\2}",
    r"(bufferization\.alloc_tensor\b[^:{\n]*)<(\{[^{}]*\})>": r"\1\2",
    r"((?:func\.)?call @[^(\n]*\([^)\n]*\)) <no_inline>": r"\1",
    r"linalg\.elementwise\s*<(\w+)>": r"linalg.elementwise kind=#linalg.elementwise_kind<\1>",
    r"fastmath = #arith\.fastmath<none>, (?=indexing_maps|kind)": "",
}
RENAMED = {
    "arith.addui_carry": "arith.addui_extended",
    "arith.maximumnumf": "arith.maxnumf",
    "arith.minimumnumf": "arith.minnumf",
    "linalg.matmul_unsigned": "linalg.matmul {cast = #linalg.type_fn<cast_unsigned>}",
    "scf.foreach_thread": "scf.forall",
    "scf.foreach_thread.perform_concurrently": "scf.forall.in_parallel",
}
# The functions that `linalg.elementwise` has gained since.
NEWER_FUNCTIONS = (
    *("sin", "cos", "tan", "acos", "acosh", "asin", "asinh", "atan", "atanh"),
    *("log10", "log1p", "log2"),
)
OP = re.compile(
    rf"{WORD_START}(?:arith|bufferization|linalg|llvm|memref|scf|tensor|vector)\.[\w.]+"
)
KIND = re.compile(r"\s*kind\s*=\s*#linalg\.elementwise_kind<(\w+)>")
WORDS = re.compile(r"(?:(?:read_only|restrict|writable)\b\s*)*")
NUMBERS = re.compile(r"(?:, \w+ = \d+)+")
OLD_REDUCTION = re.compile(rf"{WORD_START}scf\.reduce\s*\(\s*({VALUE.pattern})\s*\)\s*:")
LAST_YIELD = re.compile(r"scf\.yield\s*\Z")


class Releases(Rewriter):
    def run(self) -> None:
        self.respell(SPELLINGS)
        self.source.apply(list(self._op_edits()))
        self.source.apply(self._parallel_loop_edits())

    def _op_edits(self) -> Iterator[Edit]:
        rewrites: dict[str, Callable[[Scanner], str | None]] = {
            **{name: lambda scanner: RENAMED[scanner.form] for name in RENAMED},
            **dict.fromkeys(("arith.convertf", "arith.flush_denormals"), self._conversion),
            **dict.fromkeys(
                ("linalg.elemwise_binary", "linalg.elemwise_unary"), self.structured_placeholder
            ),
            **dict.fromkeys(("memref.expand_shape", "tensor.expand_shape"), self._expand_shape),
            **dict.fromkeys(("vector.extractelement", "vector.insertelement"), self._one_lane),
            **{f"llvm.intr.matrix.{it}": self._matrix_sizes for it in ("multiply", "transpose")},
            "bufferization.to_memref": self._to_buffer,
            "bufferization.to_tensor": self._to_tensor,
            "linalg.elementwise": self._newer_function,
            "memref.tensor_store": self._tensor_store,
            "vector.extract": self._extract,
            "vector.flat_transpose": self._flat_transpose,
            "vector.matrix_multiply": lambda _: "llvm.intr.matrix.multiply",
            "vector.splat": self._splat,
        }
        for found in OP.finditer(self.source.text):
            if rewrite := rewrites.get(found[0]):
                scanner = Scanner(self.source, found.end(), found[0])
                if (text := rewrite(scanner)) is not None:
                    self.written[self.source.position(found.start())] = found[0]
                    yield Edit(found.start(), scanner.offset, text)

    def _head(self, scanner: Scanner) -> tuple[str, str, str]:
        """In `%value WORDS {attributes} : type`: the value, what follows it, and the type."""
        value, start = scanner.match(VALUE, "a value"), scanner.offset
        scanner.match(WORDS, "")
        scanner.optional_group("{")
        rest = self.source.text[start : scanner.offset]
        scanner.expect(":")
        return value, rest, scanner.type()

    def _parts(self, type_: str) -> list[str]:
        """The sizes and the element type."""
        first = split_at_commas(self.aliases.resolved(type_).partition("<")[2][:-1]) or [""]
        return re.split(r"(?<=[\d?*])\s*x\s*", first[0])

    def _tensor_like(self, memref: str) -> str:
        return f"tensor<{'x'.join(self._parts(memref))}>"

    def _to_buffer(self, scanner: Scanner) -> str:
        value, rest, type_ = self._head(scanner)
        types = type_ if _has_word(scanner, "to") else f"{self._tensor_like(type_)} to {type_}"
        return f"bufferization.to_buffer {value}{rest} : {types}"

    def _to_tensor(self, scanner: Scanner) -> str | None:
        value, rest, type_ = self._head(scanner)
        if _has_word(scanner, "to"):
            return None
        return f"{scanner.form} {value}{rest} : {type_} to {self._tensor_like(type_)}"

    def _tensor_store(self, scanner: Scanner) -> str:
        tensor = scanner.match(VALUE, "a value")
        scanner.expect(",")
        memref, _, type_ = self._head(scanner)
        operands, types = f"{tensor} in writable {memref}", f"{self._tensor_like(type_)}, {type_}"
        return f"bufferization.materialize_in_destination {operands} : ({types}) -> ()"

    def _splat(self, scanner: Scanner) -> str:
        value, rest, type_ = self._head(scanner)
        return f"vector.broadcast {value}{rest} : {self._parts(type_)[-1]} to {type_}"

    def _extract(self, scanner: Scanner) -> str | None:
        value, position = scanner.match(VALUE, "a value"), scanner.group("[")
        scanner.optional_group("{")
        scanner.expect(":")
        type_ = scanner.type()
        if _has_word(scanner, "from") or self.aliases.kind(type_) != "vector":
            return None
        position = re.sub(r":\s*i\d+", "", position)
        rest = self._parts(type_)[len(split_at_commas(position)) :]
        part = f"vector<{'x'.join(rest)}>" if len(rest) > 1 else self._parts(type_)[-1]
        return f"vector.extract {value}[{position}] : {part} from {type_}"

    def _one_lane(self, scanner: Scanner) -> str:
        inserts, values = scanner.form == "vector.insertelement", [scanner.match(VALUE, "a value")]
        if inserts:
            scanner.expect(",")
            values.append(scanner.match(VALUE, "a value"))
        index, _, index_type = scanner.group("[").partition(":")
        scanner.expect(":")
        vector = scanner.type()
        element = self._parts(vector)[-1]
        types = [element] * inserts + [vector] + [index_type] * bool(index_type)
        values += [index] * bool(index_type)
        return self.placeholder(values, "", types, [vector if inserts else element])

    def _flat_transpose(self, scanner: Scanner) -> str:
        value, rest, type_ = self._head(scanner)
        scanner.expect("->")
        return f"llvm.intr.matrix.transpose {value}{rest} : {type_} into "

    def _matrix_sizes(self, scanner: Scanner) -> str | None:
        end = self.source.text.find(":", scanner.offset)
        if (found := NUMBERS.search(self.source.text, scanner.offset, max(end, 0))) is None:
            return None
        operands, scanner.offset = self.source.text[scanner.offset : found.start()], found.end()
        sizes = ", ".join(f"{size} : i32" for size in split_at_commas(found[0][1:]))
        return f"{scanner.form}{operands} {{{sizes}}}"

    def _expand_shape(self, scanner: Scanner) -> str | None:
        value, groups = scanner.match(VALUE, "a value"), scanner.group("[")
        if scanner.at("output_shape"):
            return None
        scanner.optional_group("{")
        scanner.expect(":")
        source = scanner.type()
        scanner.expect("into")
        return self.placeholder([value], f"reassociation = [{groups}]", [source], [scanner.type()])

    def _conversion(self, scanner: Scanner) -> str:
        value, _, source = self._head(scanner)
        result = scanner.type() if _has_word(scanner, "to") and scanner.take("to") else source
        return self.placeholder([value], "", [source], [result])

    def _newer_function(self, scanner: Scanner) -> str | None:
        found = KIND.match(self.source.text, scanner.offset)
        if found is None or found[1] not in NEWER_FUNCTIONS:
            return None
        scanner.offset = found.end()
        attributes = [f"fun = {self.literals.quote(found[1])}"]
        if scanner.take("indexing_maps") and scanner.take("="):
            attributes.append(f"indexing_maps = [{scanner.group('[')}]")
        return self.structured_placeholder(scanner, attributes)

    def _parallel_loop_edits(self) -> list[Edit]:
        """Each result had an `scf.reduce` of its own, anywhere in a body that `scf.yield` ended."""
        text, edits = self.source.text, []
        reductions = list(OLD_REDUCTION.finditer(text))
        for loop in reversed(list(re.finditer(rf"{WORD_START}scf\.parallel\s*\(", text))):
            start = max(text.find("{", loop.end()), loop.end())
            scanner = Scanner(self.source, start, "scf.parallel (...) = ... {...}")
            scanner.group("{")
            end, own = scanner.offset - 1, []
            for found in [it for it in reductions if start < it.start() < end]:
                reductions.remove(found)
                scanner = Scanner(self.source, found.end(), "scf.reduce(%value) : type {...}")
                own.append((found[1], scanner.type(), f"{{{scanner.group('{')}}}"))
                edits.append(Edit(found.start(), scanner.offset, ""))
            last = LAST_YIELD.search(text, start, end)
            values, types, regions = (", ".join(it[n] for it in own) for n in range(3))
            if own or last:
                merged = f"scf.reduce({values} : {types}) {regions}" if own else ""
                edits.append(Edit(last.start() if last else end, end, merged))
        return edits


def _has_word(scanner: Scanner, word: str) -> bool:
    return bool(re.compile(rf"{word}\b").match(scanner.source.text, scanner.next_offset()))

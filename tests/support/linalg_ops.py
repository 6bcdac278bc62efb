"""One small use of each op of the linalg dialect, on memrefs."""

import functools
import itertools
from dataclasses import dataclass

from iree.compiler import ir
from iree.compiler.dialects import linalg
from iree.compiler.dialects.linalg.opdsl.ops import core_named_ops

from tilewright.ir.context import new_context
from tilewright.ir.maps import read_map


@dataclass(frozen=True)
class Use:
    """In `text`, the word OPERANDS stands for `ins(...) outs(...)`."""

    text: str
    types: list[str]
    outputs: int = 1

    def line(self, first):
        values = [f"%m{first + n}" for n in range(len(self.types))]
        parts = {"ins": slice(-self.outputs), "outs": slice(-self.outputs, None)}
        operands = " ".join(
            f"{word}({', '.join(values[part])} : {', '.join(self.types[part])})"
            for word, part in parts.items()
            if values[part]
        )
        return self.text.replace("OPERANDS", operands)


def use(text, *shapes, outputs=1):
    return Use(text, [f"memref<{shape}>" for shape in shapes], outputs)


def maps(loops, *results):
    return f"indexing_maps = [{', '.join(f'affine_map<({loops}) -> ({r})>' for r in results)}]"


ARG_MAX = f"""linalg.generic {{{maps("i, j", "i, j", "i", "i")},
    iterator_types = ["parallel", "reduction"]}} OPERANDS {{
  ^bb0(%x: f32, %best: f32, %at: i64):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i64
    %wins = arith.cmpf ogt, %x, %best : f32
    %value = arith.select %wins, %x, %best : f32
    %place = arith.select %wins, %here, %at : i64
    linalg.yield %value, %place : f32, i64
}}"""
UNSIGNED = "{cast = #linalg.type_fn<cast_unsigned>}"
# The ops that MLIR does not describe in its language for named ops.
WRITTEN_OUT = {
    "matmul": [
        use("linalg.matmul OPERANDS", "3x5xf16", "5x3xf32", "3x3xf32"),
        use(f"linalg.matmul {UNSIGNED} OPERANDS", "3x5xi8", "5x3xi8", "3x3xi32"),
        use(
            f"linalg.matmul {maps('m, n, k', 'k, m', 'k', 'm, n')} OPERANDS",
            "5x3xf32",
            "5xf32",
            "3x3xf32",
        ),
    ],
    "batch_matmul": [use("linalg.batch_matmul OPERANDS", "2x3x5xf32", "2x5x3xf32", "2x3x3xf32")],
    "batch_reduce_matmul": [
        use("linalg.batch_reduce_matmul OPERANDS", "2x3x5xf64", "2x5x3xf64", "3x3xf64")
    ],
    "contract": [
        use(
            f"linalg.contract {maps('i, j, k', 'k, j', 'i, k', 'j, i')} OPERANDS",
            "5x3xbf16",
            "2x5xbf16",
            "3x2xf32",
        )
    ],
    "elementwise": [
        use(
            "linalg.elementwise kind=#linalg.elementwise_kind<sub> "
            f"{maps('i, j', 'j, i', 'j', 'i, j')} OPERANDS",
            *("5x3xf32", "5xf32", "3x5xf32"),
        )
    ],
    "broadcast": [use("linalg.broadcast OPERANDS dimensions = [1]", "3xi16", "3x5xi16")],
    "transpose": [
        use("linalg.transpose OPERANDS permutation = [2, 0, 1]", "2x3x5xf32", "5x2x3xf32")
    ],
    "map": [use("linalg.map { arith.subf } OPERANDS", "3x5xf32", "3x5xf32", "3x5xf32")],
    "reduce": [
        use("linalg.reduce { arith.maxsi } OPERANDS dimensions = [0, 2]", "2x3x5xi32", "3xi32")
    ],
    "generic": [use(ARG_MAX, "3x5xf32", "3xf32", "3xi64", outputs=2)],
    "softmax": [use("linalg.softmax dimension(0) OPERANDS", "3x5xf32", "3x5xf32")],
    "select": [use("linalg.select OPERANDS", "3x5xi1", "3x5xf32", "3x5xf32", "3x5xf32")],
    "fill_rng_2d": [Use("linalg.fill_rng_2d OPERANDS", ["f64", "f64", "i32", "memref<3x5xf32>"])],
}


def uses_of(name):
    return WRITTEN_OUT.get(name) or [_from_definition(name)]


def _from_definition(name):
    """Ranks come from MLIR's definition of the op, and sizes from its maps."""
    definition = getattr(core_named_ops, name).op_def
    is_integer = name.endswith(("_q", "unsigned")) or name.startswith("quantized")
    narrow, wide = ("i8", "i32") if is_integer else ("f32", "f32")
    narrow = wide if name.endswith("unsigned") else narrow
    ranks, elements, attributes = [], [], []
    for key, operand in definition.registered_operands.items():
        if operand.kind.name == "INDEX_ATTR":
            steps = [1 + (n == 0) for n in range(len(operand.default_indices))]
            steps = steps if key == "strides" else steps[::-1]
            attributes.append(f"{key} = dense<{steps}> : tensor<{len(steps)}xi64>")
        elif operand.kind.name in ("INPUT_TENSOR", "OUTPUT_TENSOR", "SCALAR"):
            is_scalar = operand.kind.name == "SCALAR"
            ranks.append(None if is_scalar else len(operand.size_exprs) or (name != "dot") * 2)
            elements.append(narrow if operand.kind.name == "INPUT_TENSOR" else wide)
    # One definition declares its output with a dimension too few.
    ranks[-1] = max(ranks[-1], len(definition.comprehensions[0].definitions[0].indices))
    text = f"linalg.{name} {{{', '.join(attributes)}}} OPERANDS"
    unsized = [None if rank is None else ["?"] * rank for rank in ranks]
    shapes = _shapes(Use(text, _types(unsized, elements)))
    return Use(
        text,
        _types([None if r is None else s for r, s in zip(ranks, shapes, strict=True)], elements),
    )


def _types(shapes, elements):
    return [
        element if shape is None else f"memref<{'x'.join([*map(str, shape), element])}>"
        for shape, element in zip(shapes, elements, strict=True)
    ]


def _shapes(unsized):
    with _context():
        module = ir.Module.parse(program([unsized]))
        op = module.body.operations[0].regions[0].blocks[0].operations[0]
        indexing = list(linalg.get_indexing_maps(op))
        last = [2 - loop % 2 for loop in range(indexing[0].value.n_dims)]
        return [[index.at(last).constant + 1 for index in read_map(each)] for each in indexing]


_context = functools.cache(new_context)


def program(uses):
    """One function in which each use has operands of its own."""
    types = [type_ for each in uses for type_ in each.types]
    firsts = itertools.accumulate((len(each.types) for each in uses), initial=0)
    lines = "\n".join(each.line(first) for each, first in zip(uses, firsts, strict=False))
    arguments = ", ".join(f"%m{n}: {type_}" for n, type_ in enumerate(types))
    return f"func.func @f({arguments}) {{\n{lines}\nreturn\n}}"

"""Valid requests, and seeded slips of the hand in them."""

import random
import re

from tests.support.examples import example
from tilewright.strategy import library

_TOKEN = re.compile(r"\$\{\w+\}|[A-Za-z_%@$#^][\w.]*|\d+|\s+|.")
_NUMBERS = ["0", "1", "2", "3", "7", "-1", "1.5", "4294967296", "9223372036854775807", "1" * 30]
_ODDITIES = ["\0", "\t", "\r", "\ufeff", "é", '"', "?", "*", "&a", "${", "[" * 200, "null", "[]"]

_OP_DEFINITION = """\
ops: |
  def min_plus(A: f32(M, K), B: f32(K, N)) -> (C: f32(M, N)) {
    C(m, n) = minimumf<k>(addf(A(m, k), B(k, n)));
  }
steps: [{tile: {match: linalg.min_plus, sizes: [2, 4]}}]
"""
_MANY_STEPS = """\
params: {n: 4}
steps:
  - tile: {match: {interface: contraction, nth: 0}, sizes: [4, 8, 2], interchange: [1, 0, 2]}
  - promote: {operands: [0, 1], full_tile: true, alignment: 16}
  - tile: {sizes: [2, $n, 1], mark: inner}
  - vectorize: {match: {marker: inner}}
  - unroll: {factor: 2}
lowering: {contraction: outerproduct}
"""
_FUSING = """\
steps:
  - fuse: {match: linalg.generic, sizes: [2, 4]}
  - generalize: {match: linalg.matmul}
  - interchange: {order: [0, 2, 1]}
  - split_reduction: {factor: 2, optional: true}
  - lower: {to: loops}
"""


def _request(name, strategy):
    text = re.sub(r"(?m)^\s*//.*\n", "", example(name))
    params = dict.fromkeys(re.findall(r"\$\{(\w+)\}", text), 6)
    return {"ir": text, "params": params, "strategy": strategy}


def _with_own_op():
    request = _request("kernels/matmul", _OP_DEFINITION)
    return request | {"ir": request["ir"].replace("linalg.matmul", "linalg.min_plus")}


_TILED = "steps: [{tile: {sizes: [2]}}]"
# By subject: the field to mutate, and the requests to start from.
ORIGINALS = {
    "ir": (
        "ir",
        [
            _request("kernels/matmul", "register-tile"),
            _request("kernels/dense_relu", "auto"),
            _request("kernels/row_sum", "auto"),
            _request("kernels/transpose", _TILED),
        ],
    ),
    "ir of 2021": (
        "ir",
        [
            _request("classic/indexed_generic", _TILED),
            _request("classic/matmul_column_major", _TILED),
            _request("classic/matmul_i8_i8_i32", _TILED),
        ],
    ),
    "op definitions": ("strategy", [_with_own_op()]),
    "strategies": (
        "strategy",
        [
            _request("kernels/matmul", _MANY_STEPS),
            _request("kernels/dense_relu", _FUSING),
            _request("kernels/matmul", re.sub(r"(?m)^\s*#.*\n", "", library.text("gemm"))),
        ],
    ),
}


def mutant(subject, seed):
    generator = random.Random(f"{subject} {seed}")
    field, originals = ORIGINALS[subject]
    request = generator.choice(originals)
    tokens = _TOKEN.findall(request[field])
    for _ in range(generator.choice([1, 1, 2])):
        _slip(tokens, generator)
    return request | {field: "".join(tokens)}


def _slip(tokens, generator):
    """Mostly one token for another of its kind, since that gets past the parser."""
    slip = generator.choice(["number", "number", "alike", "alike", "drop", "repeat", "oddity"])
    numbers = [place for place, token in enumerate(tokens) if token.isdigit()]
    words = [place for place, token in enumerate(tokens) if len(token.strip()) > 1]
    place = generator.randrange(len(tokens))
    if slip == "number" and numbers:
        tokens[generator.choice(numbers)] = generator.choice(_NUMBERS)
    elif slip == "drop":
        tokens[place] = ""
    elif slip == "repeat":
        tokens[place] *= 2
    elif slip == "oddity":
        tokens[place] = generator.choice(_ODDITIES)
    else:
        place = generator.choice(words)
        alike = [tokens[other] for other in words if _kind(tokens[other]) == _kind(tokens[place])]
        tokens[place] = generator.choice(alike)


def _kind(word):
    return "name" if word[0].isalpha() else word[0]

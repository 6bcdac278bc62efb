"""`to_yaml` and the JSON Schema, both against a strategy with every step."""

import json

import jsonschema_rs
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tilewright.errors import InputError
from tilewright.strategy import Strategy, json_schema, library, load
from tilewright.strategy.document import read_yaml
from tilewright.strategy.steps import STEP_TYPES

EVERY_STEP = """\
version: 1
description: Every step
ops: |
  def f(A: f32(M)) -> (B: f32(M)) {
    B(m) = A(m);
  }
steps:
  - tile: {match: linalg.*, sizes: [4, 0], loop: parallel, distribute: {grid: [2]}, mark: L1}
  - promote: {operands: [1], full_tile: [true], inner_tiles: {1: [0, 8]}, copy_in_mark: in}
  - vectorize: {match: {marker: '*', or_unmarked: true, nth: [0, 2]}, along: 0}
  - interchange: {match: {attributes: {a: [1, x]}, marker: []}, order: [1, 0]}
  - generalize: {match: {body: {reduction_position: 0}}, when: false}
  - fuse: {match: {body: elementwise}, sizes: [2], producers: [linalg.fill, linalg.copy]}
  - fuse_elementwise: {match: {operand_type: [f32, tensor<4xf32>]}}
  - fold
  - inline: {match: {name: blur_x}}
  - decompose: {optional: true}
  - split_reduction: {factor: 4, inner: false}
  - prefetch: {operands: [1], ahead: 2}
  - winograd: {tile: 2}
  - online_softmax: {rows: 32, columns: 128}
  - pack: {tiles: [8, 8, 1]}
  - unroll: {factor: full}
  - lower: {to: affine}
  - bufferize
  - skew: {match: scf.for, sizes: [1], trips: 4}
  - skip_masked
  - double_buffer
  - specialize: {condition: size(0) % 8 == 0, else_mark: rest}
  - tile: {sizes: ['min(size(0), 4)', 8], when: size(-1) > 8}
  - greedy:
      steps:
        - mark: {match: {marker: a}, mark: b, benefit: 2}
  - use: {strategy: gemm, params: {mr: 2}}
  - im2col
  - pad: {multiples: [4, 0]}
  - peel: {depth: 2, front: true}
  - auto
  - script:
      text: |
        transform.sequence failures(propagate) {
          // $not_a_parameter
        }
  - mark
lowering: {contraction: dot, unroll_transfers: false}
keep_markers: true
"""


def test_every_step_is_written_as_a_person_would():
    strategy = load(EVERY_STEP)
    assert {step.kind for step in strategy.steps} == set(STEP_TYPES)
    assert strategy.to_yaml() == EVERY_STEP


def test_parameters_are_written_at_their_values():
    strategy = load("params: {n: 1}\nsearch: {n: [1]}\nsteps: [{tile: {sizes: [$n]}}]", {"n": 8})
    again = load(strategy.to_yaml(), {"n": 8})
    assert (again.steps[0].sizes, again.params["n"], again.search) == ([8], 8, {})


WORDS = st.sampled_from(["null", "true", "1e3", "0x1", "010", ".5", "<<", "~", "a: b", "- a", "?"])


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(WORDS | st.text(min_size=1).filter(lambda text: "$" not in text))
def test_any_text_survives_writing(text):
    match = {"op": text, "attributes": {text: text}}
    strategy = Strategy(description=text, ops=text, steps=[{"mark": {"match": match}}])
    assert load(strategy.to_yaml()) == load(strategy)


def test_a_python_function_cannot_be_posted_again():
    written = Strategy(steps=[{"tile": {"sizes": len}}]).to_yaml()
    with pytest.raises(InputError, match="a Python function cannot come from text"):
        load(written)


def fits_schema(text):
    return jsonschema_rs.is_valid(json_schema(), json.loads(json.dumps(read_yaml(text).data)))


def test_the_schema_accepts_what_people_write():
    jsonschema_rs.meta.validate(json_schema())
    assert fits_schema(EVERY_STEP)
    assert all(fits_schema(library.text(name)) for name in library.names())


@pytest.mark.parametrize(
    "step",
    [
        "tile",
        "tyle",
        "{tile: {sizes: [-1]}}",
        "{tile: {sizes: [x]}}",
        "{vectorize: {alon: 1}}",
        "{lower: {to: c}}",
        "{mark: {match: {body: {elementwise: true, passthrough: true}}}}",
        "{greedy: {steps: [tyle]}}",
    ],
)
def test_the_schema_rejects_a_bad_step(step):
    assert not fits_schema(f"steps: [{step}]")

"""Small programs, and strategies applied to them without running anything."""

import re

import pytest

from tests.support.examples import example
from tilewright import InputError, pipeline
from tilewright.protocol import TransformRequest


def transformed(ir, strategy, **fields):
    """Returns the TransformResult. `strategy` may be a list of steps."""
    strategy = {"steps": strategy} if isinstance(strategy, list) else strategy
    return pipeline.transform(TransformRequest(ir=ir, strategy=strategy, **fields))


def refusal(ir, strategy, **fields):
    """The one diagnostic that the request ends with."""
    with pytest.raises(InputError) as caught:
        transformed(ir, strategy, **fields)
    (diagnostic,) = caught.value.diagnostics
    return diagnostic


def remarks(result):
    return "\n".join(remark for step in result.steps for remark in step.remarks)


def matmul(m, k, n):
    """A size may be `?`."""
    return example("kernels/matmul", M=m, K=k, N=n)


def generic(shapes, maps, body, *, loops="i, j", reduced="", outputs=1):
    """One `linalg.generic` on memrefs such as `4x8xf32`. Its body sees %a, %b, %c, ..."""
    names = "abcdef"[: len(shapes)]
    types = [f"memref<{shape}>" for shape in shapes]
    scalars = [re.sub(r"^([\d?]+x)*", "", shape) for shape in shapes]
    kinds = [
        "reduction" if loop in reduced.split(", ") else "parallel" for loop in loops.split(", ")
    ]

    def operands(word, part):
        values = ", ".join(f"%m{name}" for name in names[part])
        return f"{word}({values} : {', '.join(types[part])})" if values else ""

    parameters = ", ".join(f"%m{name}: {type_}" for name, type_ in zip(names, types, strict=True))
    arguments = ", ".join(f"%{name}: {type_}" for name, type_ in zip(names, scalars, strict=True))
    indexing = ", ".join(f"affine_map<({loops}) -> ({results})>" for results in maps)
    iterators = ", ".join(f'"{kind}"' for kind in kinds)
    return f"""func.func @f({parameters}) {{
  linalg.generic {{indexing_maps = [{indexing}], iterator_types = [{iterators}]}}
    {operands("ins", slice(-outputs))} {operands("outs", slice(-outputs, None))} {{
  ^bb0({arguments}):
    {body}
  }}
  return
}}"""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
from pydantic import TypeAdapter

from tests.support.checking import check
from tests.support.examples import example
from tests.support.kernels import parse
from tests.support.transforming import matmul, transformed
from tilewright import InputError, pipeline, runtime, targets, tuning
from tilewright.protocol import CompileRequest, TuneRequest
from tilewright.targets import Target

OTHER = "neoverse-n1" if targets.host().is_x86 else "x86-64"


@pytest.mark.parametrize("name", ["host", *targets.NAMED])
def test_a_target_is_a_value_that_survives_json(name):
    target, adapter = targets.named(name), TypeAdapter(Target)
    assert {adapter.validate_json(adapter.dump_json(target))} == {target}


@pytest.mark.parametrize(
    ("name", "lanes", "registers", "has_byte_dot"),
    [
        ("x86-64", 4, 16, False),
        ("x86-64-v3", 8, 16, False),
        ("alderlake", 8, 16, True),
        ("skylake-avx512", 16, 32, False),
        ("znver4", 16, 32, True),
        ("sapphirerapids", 16, 32, True),
        ("neoverse-n1", 4, 32, True),
        ("apple-m1", 4, 32, True),
    ],
)
def test_capabilities(name, lanes, registers, has_byte_dot):
    target = targets.named(name)
    assert (target.lanes, target.vector_registers) == (lanes, registers)
    assert target.has_byte_dot == has_byte_dot


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="did you mean `znver4`"):
        targets.named("zenver4")


def test_auto_follows_each_target_in_one_process():
    def tile(name):
        return transformed(matmul(96, 64, 64), "auto", target=name).strategy

    assert "sizes: [6, 16, 1]" in tile("x86-64-v3")
    assert "sizes: [6, 64, 1]" in tile("x86-64-v4")
    # As many lanes, and twice the registers.
    assert tile("x86-64") != tile("cortex-a72")


def test_code_for_another_cpu_is_emulated_and_never_timed():
    kernel = runtime.build(parse(matmul(2, 2, 2)), target=targets.named(OTHER))
    a, b, c = np.ones((3, 2, 2), np.float32)
    kernel(a, b, c)
    assert set(c.flat) == {3}
    with pytest.raises(InputError, match=f"code for `{OTHER}` cannot be timed on this machine"):
        kernel.timer(a, b, c)


@pytest.mark.skipif(not targets.host().is_x86, reason="the features are x86's")
def test_numbas_variables_narrow_the_host_to_features_and_what_they_build_on():
    script = "import json, tilewright.targets as t; print(json.dumps(t.host().features))"
    narrow = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,-avx2"}
    printed = subprocess.check_output([sys.executable, "-c", script], env=os.environ | narrow)
    assert json.loads(printed) == ["sse2", "sse3", "ssse3", "sse4.1", "sse4.2", "avx"]


@pytest.mark.parametrize(
    "text", [matmul(8, 8, 8), example("pytorch/conv_block")], ids=["op", "model"]
)
def test_a_result_says_what_ran_its_code(text):
    result = pipeline.compile(CompileRequest(ir=text, target=OTHER, expect={"min_gflops": 1}))
    assert (result.verification.status, result.verification.executor) == ("passed", "emulated")
    assert result.benchmark is None and not result.expectations[0].passed
    assert "emulated and not timed" in result.remarks[-1]
    assert check(text, "auto").verification.executor == "native"


def test_a_search_needs_code_that_can_be_timed():
    with pytest.raises(InputError, match="cannot be timed on this machine"):
        tuning.tune(TuneRequest(ir=matmul(8, 8, 8), target=OTHER))

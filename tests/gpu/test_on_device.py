"""Needs a GPU and PyTorch. With GPU_CASES set to a folder of `saving`, it needs no compiler."""

import gc
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

from tilewright import InputError, cuda

# Of an array's largest element, by the bytes of the narrowest float that the program takes.
TOLERANCES = {2: 1e-2, 4: 1e-5, 8: 1e-12}

if "GPU_CASES" in os.environ:
    FOLDER = Path(os.environ["GPU_CASES"])
else:
    from tests.gpu.saving import save
    from tilewright import targets

    _temporary = tempfile.TemporaryDirectory()
    FOLDER = Path(_temporary.name)
    save(FOLDER, target=[name for name, it in targets.GPUS.items() if targets.runs_here(it)][-1])


def case(name):
    program, saved = cuda.load(FOLDER / f"{name}.zip"), np.load(FOLDER / f"{name}.npz")
    given = [saved[f"given{n}"].astype(it.dtype) for n, it in enumerate(program.plan.arguments)]
    wanted = [saved[key] for key in saved if key.startswith("wanted")]
    return program, [it if it.ndim else it.item() for it in given], wanted


def assert_agree(program, given, returned, wanted):
    results = returned if isinstance(returned, tuple) else [returned] * (returned is not None)
    types = [*program.plan.arguments, *program.plan.results]
    for type_, found, right in zip(types, [*given, *results], wanted, strict=True):
        share = 0 if type_.dtype.kind in "bi" else TOLERANCES[type_.dtype.itemsize]
        np.testing.assert_allclose(np.float64(found), right, 0, share * np.abs(right).max())


@pytest.mark.parametrize("name", sorted(path.stem for path in FOLDER.glob("*.zip")))
def test_a_program_computes_what_the_cpu_does(name):
    program, given, wanted = case(name)
    assert_agree(program, given, program(*given), wanted)


def test_arrays_on_the_gpu_go_in_and_out_without_a_copy():
    program, given, wanted = case("dense_layer")
    returned = program(*(torch.from_numpy(it).cuda() for it in given))
    assert_agree(program, given, returned.numpy(), wanted)
    tensor = torch.from_dlpack(returned)
    returned.__dlpack__()
    del returned
    gc.collect()
    program(*(torch.zeros(it.shape, device="cuda") for it in given))
    assert_agree(program, given, tensor.cpu().numpy(), wanted)


def test_a_memref_on_the_gpu_changes_in_place():
    program, given, wanted = case("gpu_gemm_with_edges")
    tensors = [torch.from_numpy(it).cuda() for it in given]
    program(*tensors)
    assert_agree(program, [it.cpu().numpy() for it in tensors], None, wanted)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: torch.zeros(700, 5, device="cuda").T, "must be row-major"),
        (lambda: torch.zeros(3501, device="cuda")[1:].view(5, 700), "multiple of 16 bytes"),
        (lambda: torch.zeros(5, 700, device="cuda").half(), r"but is float16\[5, 700\]"),
    ],
)
def test_an_array_that_does_not_fit_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        case("softmax")[0](make())


def test_a_fault_names_its_place_and_leaves_the_program_usable():
    program, given, wanted = case("lookup")
    with pytest.raises(
        InputError, match=r"ir:4:\d+: .*index 99 is outside dimension 0, of size 10"
    ):
        program(given[0], np.full(64, 99), given[2].copy())
    assert_agree(program, given, program(*given), wanted)


def test_threads_share_a_program():
    program, given, wanted = case("softmax")
    with ThreadPoolExecutor(4) as pool:
        for returned in pool.map(lambda _: program(*given), range(16)):
            assert_agree(program, given, returned, wanted)


def test_a_timer_gives_seconds():
    program, given, _ = case("convolution_and_pooling")
    assert program.timer(*given)(3) > 0
    assert program.timer(*given, module=program.plan.run[-1].module)(3) > 0


CONFINED = """
import socket, sys
from pathlib import Path
import numpy as np, pytest
from tilewright import cuda
from tilewright.jobs.sandbox import confinement, linux

saved, other = map(Path, sys.argv[1:])
confinement.confine([saved], with_gpu=True)
program, rows = cuda.load(saved), np.zeros((5, 700), np.float32)
assert np.allclose(program(rows), 1 / 700) and program.timer(rows)(3) > 0
reading = [other.read_text] * linux.has_landlock()
for attempt in (socket.socket, lambda: other.write_text(""), *reading):
    pytest.raises(PermissionError, attempt)
print("Landlock:", linux.has_landlock())
"""


def test_a_confined_child_can_use_the_gpu_and_little_else(tmp_path):
    (other := tmp_path / "other").write_text("not the child's")
    command = [sys.executable, "-c", CONFINED, FOLDER / "softmax.zip", other]
    subprocess.run(command, cwd=FOLDER, check=True, env=os.environ | {"CUDA_CACHE_DISABLE": "1"})

"""Runs a verified program once, on the user's own arrays."""

import io
import zipfile

import numpy as np
from iree.compiler import ir

from tilewright.errors import InputError
from tilewright.ir.declared import SMALL_INTEGERS, DType, Interface, as_declared
from tilewright.ir.edit import body
from tilewright.ir.entry import function_type
from tilewright.ir.types import dtype_of, is_memref
from tilewright.pipeline.transformation import Transformation
from tilewright.pipeline.verdicts import Judges
from tilewright.protocol import CompileRequest, RunResult
from tilewright.protocol.files import MADE_BY_RUN
from tilewright.verify.buffers import Buffer, call_arguments
from tilewright.verify.draws import SIGNED
from tilewright.verify.given import describe
from tilewright.verify.reference import Array


def run_once(request: CompileRequest) -> RunResult:
    transformation = Transformation.of(request)
    judge = Judges(request).of(transformation)
    inputs, function = judge.verifier.inputs, judge.verifier.original.function
    _require_all(inputs.ungiven(), judge.input_names)
    kernel = transformation.build()
    verification, _ = judge.verify(transformation, kernel)
    parameters: list[ir.Value] = list(body(function).arguments)
    arguments = inputs.make(next(inputs.styles(inputs.all_in(SIGNED))))
    buffers = [Buffer(it, value.type) for it, value in zip(arguments, parameters, strict=True)]
    kernel.with_sources = transformation.program.with_sources
    returned = kernel(*call_arguments(buffers, parameters))
    names = () if request.kernel else transformation.program.output_names
    arrays = _results(returned, function, names)
    for n, declared in enumerate(Interface.of(function).parameters):
        if is_memref(parameters[n]):
            arrays[f"arg{n}"] = as_declared(buffers[n].array, declared)
    return RunResult(
        arrays=_as_npz(arrays),
        described={name: f"{it.dtype}{list(it.shape)}" for name, it in arrays.items()},
        stdout=kernel.take_output(),
        remarks=transformation.remarks,
        verification=verification,
    )


def _require_all(missing: list[int], names: tuple[str, ...]) -> None:
    if missing:
        listed = ", ".join(describe(position, names) for position in missing)
        hint = "give each an array in `--data FILE.npz`, or values as in `--input 0.value=1`"
        raise InputError.at("request", f"there is nothing for {listed}\n{hint}")


def _results(returned: object, function: ir.Operation, names: tuple[str, ...]) -> dict[str, Array]:
    types = function_type(function).results
    values = returned if isinstance(returned, tuple) else [returned][: len(types)]
    keys = names if len(set(names)) == len(types) else map(str, range(len(types)))
    return {
        key: as_declared(np.asarray(value).astype(dtype_of(type_), copy=False), declared)
        for key, value, type_, declared in zip(
            keys, values, types, Interface.of(function).results, strict=True
        )
    }


def _stored_as(dtype: DType) -> DType:
    """The format has only NumPy's own types."""
    if dtype.isbuiltin == 1:
        return dtype
    return np.dtype(np.int8 if dtype in SMALL_INTEGERS.values() else np.float32)


def _as_npz(arrays: dict[str, Array]) -> bytes:
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        archive.comment = MADE_BY_RUN
        for name, array in arrays.items():
            plain = array.astype(_stored_as(array.dtype), copy=False)
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, plain)
    return content.getvalue()

"""IREE and ONNX Runtime, each called in the way that costs least from Python."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

IREE_COMPILE = Path(sys.executable).with_name("iree-compile")
IREE_TARGET = [
    "--iree-hal-target-device=local",
    "--iree-hal-local-target-device-backends=llvm-cpu",
    "--iree-llvmcpu-target-cpu=host",
    "--iree-input-demote-f64-to-f32=false",
]
IREE_FLAGS = {
    "iree default": [],
    "iree tuned": [
        "--iree-opt-level=O3",
        "--iree-opt-data-tiling",
        "--iree-llvmcpu-enable-ukernels=all",
    ],
}
ONNX_OPSET, ONNX_IR_VERSION = 17, 8


@dataclass(frozen=True)
class Peer:
    call: Callable[[], object]
    # The result of one call.
    result: np.ndarray
    compile_s: float | None = None


def compile_with_iree(text, flags):
    """The module's bytes, or None if the compiler fails, and the seconds that it took."""
    with tempfile.TemporaryDirectory() as folder:
        output = Path(folder, "module.vmfb")
        command = [IREE_COMPILE, "-", *IREE_TARGET, *flags, "-o", output]
        start = time.perf_counter()
        done = subprocess.run(command, input=text, text=True, capture_output=True)
        seconds = time.perf_counter() - start
        return (None if done.returncode else output.read_bytes()), seconds


def iree(workload, flags):
    from iree import runtime

    binary, seconds = compile_with_iree(workload.on_tensors(), flags)
    if binary is None:
        return None
    config = runtime.Config("local-sync" if workload.threads == 1 else "local-task")
    module = runtime.VmModule.copy_buffer(config.vm_instance, binary)
    context = runtime.VmContext(config.vm_instance, modules=[*config.default_vm_modules, module])
    name = next(name for name in module.function_names if "$" not in name and name != "__init")
    function = module.lookup_function(name)
    arguments = runtime.VmVariantList(len(workload.inputs))
    for array in workload.inputs:
        arguments.push_ref(runtime.asdevicearray(config.device, array)._buffer_view)

    def call():
        results = runtime.VmVariantList(1)
        context.invoke(function, arguments, results)
        return results

    view = call().get_as_object(0, runtime.HalBufferView)
    return Peer(call, np.array(runtime.DeviceArray(config.device, view).to_host()), seconds)


def onnx_runtime(workload, expected):
    """Weights are inputs, as they are for the others, so nothing is packed in advance."""
    import onnxruntime
    from onnx import helper

    def describe(number, array):
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(f"v{number}", kind, array.shape)

    inputs = workload.inputs
    nodes = [
        helper.make_node(op, [f"v{n}" for n in operands], [f"v{number}"], **attributes)
        for number, (op, operands, attributes) in enumerate(workload.onnx, len(inputs))
    ]
    output = describe(len(inputs) + len(nodes) - 1, expected)
    graph = helper.make_graph(nodes, "f", [describe(*item) for item in enumerate(inputs)], [output])
    opsets = [helper.make_opsetid("", ONNX_OPSET)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=ONNX_IR_VERSION)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = workload.threads
    options.add_session_config_entry("session.force_spinning_stop", "1")
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    binding, result = session.io_binding(), np.zeros_like(expected)
    for number, array in enumerate(inputs):
        binding.bind_cpu_input(f"v{number}", array)
    binding.bind_ortvalue_output(output.name, onnxruntime.OrtValue.ortvalue_from_numpy(result))
    session.run_with_iobinding(binding)
    return Peer(lambda: session.run_with_iobinding(binding), result)

"""Models and layers beside PyTorch, ONNX Runtime and OpenVINO: in f32, timed in turns."""

import argparse
import statistics
import tempfile
from fnmatch import fnmatch
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import torch

import tilewright
from benchmarks.models.layers import LAYERS
from benchmarks.models.zoo import FURTHER_MODELS, MODELS, Model
from benchmarks.publishing import cpu, duration, publish, table, verdict
from tilewright.bench.timing import in_turns, python_timer

PEERS = ("PyTorch", "ONNX Runtime", "OpenVINO")
TOLERANCE = 3e-4
# For each table: the geometric mean and the worst row, against the fastest peer of each.
TARGETS = {"layers": (1.15, 0.85), "models": (1.2, 1.0), "models on two threads": (1.1, None)}
QUANTIZED, QUANTIZED_TARGET = "quantized", 1.1


def beside_onnx_runtime(path, arrays, threads, params=None):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options)
    feeds = dict(zip((each.name for each in session.get_inputs()), arrays, strict=True))
    kernel = tilewright.compile(path, threads=threads, params=params or {})
    return {
        "Tilewright": lambda: kernel(*arrays),
        "ONNX Runtime": lambda: session.run(None, feeds),
    }


def contenders(path, module, arrays, threads):
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    tensors = list(map(torch.from_numpy, arrays))
    torch.set_num_threads(threads)
    return beside_onnx_runtime(path, arrays, threads) | {
        "PyTorch": lambda: module(*tensors),
        "OpenVINO": lambda: request.infer(arrays, share_inputs=True, share_outputs=True)[0],
    }


def first_result(call):
    results = call()
    return np.asarray(results[0] if isinstance(results, tuple | list) else results)


def measure(title, calls, seconds, threads):
    """Our time, and our speed over each peer's."""
    wanted = first_result(calls["PyTorch"])
    for name, call in calls.items():
        if not np.abs(first_result(call) - wanted).max() <= TOLERANCE * np.abs(wanted).max():
            raise SystemExit(f"{title}: {name} gives another result than PyTorch")
    samples = in_turns({name: python_timer(call) for name, call in calls.items()}, seconds, threads)
    ours = samples["Tilewright"]
    ratios = [samples[peer].over(ours).value for peer in PEERS]
    print(f"{title:44} {duration(ours.median_s):>9}", *(f"{it:6.2f}" for it in ratios), flush=True)
    return title, ours.median_s, ratios


def layer_rows(pattern, seconds):
    for title, (module, *shapes) in (
        (t, make()) for t, make in LAYERS.items() if fnmatch(t, pattern)
    ):
        tensors = tuple(it if torch.is_tensor(it) else torch.randn(it) for it in shapes)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "layer.onnx")
            torch.onnx.export(module.eval(), tensors, path, opset_version=20, dynamo=False)
            calls = contenders(path, module, [tensor.numpy() for tensor in tensors], 1)
        yield measure(title, calls, seconds / 8, 1)


def model_rows(pattern, seconds, threads):
    with_modules = (model for model in MODELS + FURTHER_MODELS if isinstance(model, Model))
    for model in (model for model in with_modules if fnmatch(model.name, pattern)):
        arrays = list(model.example()[0].values())
        calls = contenders(model.file(".onnx"), model.module(), arrays, threads)
        yield measure(model.title, calls, seconds, threads)


def quantized_report(seconds):
    """`compile` checks the result against ONNX Runtime's, within the noise of the quantization."""
    model = next(model for model in FURTHER_MODELS if model.name == "xenova_quantized")
    arrays = list(model.example()[0].values())
    calls = beside_onnx_runtime(model.file(".onnx"), arrays, 1, model.params)
    samples = in_turns({name: python_timer(call) for name, call in calls.items()}, seconds, 1)
    ours = samples["Tilewright"]
    lead = samples["ONNX Runtime"].over(ours).value
    return (
        f"Xenova's quantized MiniLM-L6 takes {duration(ours.median_s)} for 128 tokens: "
        f"{lead:.2f} x ONNX Runtime (target {verdict(lead, QUANTIZED_TARGET)})."
    )


def table_of(name, pattern, seconds):
    if name == QUANTIZED:
        return quantized_report(seconds)
    if name == "layers":
        return report(name, list(layer_rows(pattern, seconds)))
    return report(name, list(model_rows(pattern, seconds, 2 if "two" in name else 1)))


def report(name, rows):
    leads = [min(ratios) for _, _, ratios in rows]
    mean, worst = statistics.geometric_mean(leads), min(leads)
    wanted_mean, wanted_worst = TARGETS[name]
    summary = f"Against the fastest peer of each row, the geometric mean is {mean:.2f} "
    summary += f"(target {verdict(mean, wanted_mean)}), and the worst is {worst:.2f}"
    summary += f" (target {verdict(worst, wanted_worst)})." if wanted_worst else "."
    cells = [[title, duration(s), *(f"{it:.2f}" for it in ratios)] for title, s, ratios in rows]
    return f"{table([name.capitalize(), 'Time', *(f'x {it}' for it in PEERS)], cells)}\n\n{summary}"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models.speed", description=__doc__)
    tables = [*TARGETS, QUANTIZED]
    parser.add_argument("tables", nargs="*", default=tables, help=", ".join(tables))
    parser.add_argument("--only", default="*", help="a wildcard for rows; nothing is published")
    parser.add_argument("--seconds", type=float, default=6, help="for one model")
    options = parser.parse_args()
    torch.manual_seed(0)
    versions = f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"
    setting = f"{cpu()} {versions}, OpenVINO {openvino.__version__.partition('-')[0]}."
    with torch.no_grad():
        for name in options.tables:
            text = table_of(name, options.only, options.seconds)
            print(text.rpartition("\n")[2])
            if options.only == "*":
                publish(name, f"{setting}\n\n{text}")


if __name__ == "__main__":
    main()

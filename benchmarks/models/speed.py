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
from benchmarks.models.zoo import MODELS
from benchmarks.publishing import cpu, duration, publish, table, verdict
from tilewright.bench.timing import in_turns, python_timer

PEERS = ("PyTorch", "ONNX Runtime", "OpenVINO")
TOLERANCE = 3e-4
# For each table: the geometric mean and the worst row, against the fastest peer of each.
TARGETS = {"layers": (1.15, 0.85), "models": (1.2, 1.0), "models on two threads": (1.1, None)}


def contenders(path, module, arrays, threads):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = threads, 3
    session = onnxruntime.InferenceSession(path, options)
    feeds = dict(zip((each.name for each in session.get_inputs()), arrays, strict=True))
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32"}
    request = openvino.Core().compile_model(path, "CPU", settings).create_infer_request()
    kernel, tensors = tilewright.compile(path, threads=threads), list(map(torch.from_numpy, arrays))
    torch.set_num_threads(threads)
    return {
        "Tilewright": lambda: kernel(*arrays),
        "PyTorch": lambda: module(*tensors).numpy(),
        "ONNX Runtime": lambda: session.run(None, feeds)[0],
        "OpenVINO": lambda: request.infer(arrays, share_inputs=True, share_outputs=True)[0],
    }


def measure(title, calls, seconds, threads):
    """Our time, and our speed over each peer's."""
    wanted = calls["PyTorch"]()
    for name, call in calls.items():
        if not np.abs(call() - wanted).max() <= TOLERANCE * np.abs(wanted).max():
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
    for model in (model for model in MODELS if fnmatch(model.name, pattern)):
        arrays = list(model.example()[0].values())
        calls = contenders(model.file(".onnx"), model.module(), arrays, threads)
        yield measure(model.title, calls, seconds, threads)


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
    parser.add_argument("tables", nargs="*", default=list(TARGETS), help=", ".join(TARGETS))
    parser.add_argument("--only", default="*", help="a wildcard for rows; nothing is published")
    parser.add_argument("--seconds", type=float, default=6, help="for one model")
    options = parser.parse_args()
    torch.manual_seed(0)
    versions = f"PyTorch {torch.__version__}, ONNX Runtime {onnxruntime.__version__}"
    setting = f"{cpu()} {versions}, OpenVINO {openvino.__version__.partition('-')[0]}."
    with torch.no_grad():
        for name in options.tables:
            threads = 2 if "two" in name else 1
            rows = (
                layer_rows(options.only, options.seconds)
                if name == "layers"
                else model_rows(options.only, options.seconds, threads)
            )
            text = report(name, list(rows))
            print(text.rpartition("\n")[2])
            if options.only == "*":
                publish(name, f"{setting}\n\n{text}")


if __name__ == "__main__":
    main()

"""Checks each saved kernel against PyTorch in f64, and times both in turns with CUDA events."""

import json
import math
import statistics

import torch

from benchmarks.gpu.networks import NETWORKS, network
from tilewright import cuda

TURNS, BATCH_S = 15, 0.01
# On the distance from the f64 result, over that result's norm.
TOLERANCES = {torch.float32: 1e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}
PEERS = {
    "matmul": lambda a, b, c: c.addmm_(a, b),
    "matmul_f16": torch.mm,
    "softmax": lambda x: torch.softmax(x, 1),
    "layer_norm": lambda x, scale, shift: torch.layer_norm(x, x.shape[1:], scale, shift),
}


def time_all(folder):
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    print(f"{cuda.find_card().name}, PyTorch {torch.__version__}\n")
    print("| Work | Ours | PyTorch | Speed | Error |\n|---|--:|--:|--:|--:|")
    for number, (title, peer) in enumerate(json.loads((folder / "rows.json").read_text())):
        program = cuda.load(folder / f"{number}.zip")
        values = [
            torch.randn(it.shape, dtype=getattr(torch, it.element), device="cuda")
            for it in program.plan.arguments
        ]
        error = _checked(program, _peer(peer, torch.float64), values)
        timers = program.timer(*values), _timer(_peer(peer, torch.float32), values)
        ours, theirs, ratio = _in_turns(*timers)
        times = f"{ours * 1e6:.1f} us | {theirs * 1e6:.1f} us"
        print(f"| {title} | {times} | {ratio:.2f} | {error:.0e} |", flush=True)


def _peer(name, weights_type):
    return network(name).to("cuda", weights_type) if name in NETWORKS else PEERS[name]


def _checked(program, peer, values):
    wanted = peer(*(value.double() for value in values))
    returned = program(*values)
    found = values[-1] if returned is None else torch.from_dlpack(returned)
    error = float((found.double() - wanted).norm() / wanted.norm())
    if not error <= TOLERANCES[found.dtype]:
        raise SystemExit(f"a result is off by {error} of its norm")
    return error


def _timer(peer, values):
    """As `Program.timer`: a graph of one call."""
    peer(*values)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        peer(*values)
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))

    def timer(calls):
        start.record()
        for _ in range(calls):
            graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3

    return timer


def _in_turns(*timers):
    """The median seconds of each, and the median of the second's over the first's."""
    counts = [math.ceil(BATCH_S / (timer(3) / 3)) for timer in timers]
    turns = [[it(n) / n for it, n in zip(timers, counts, strict=True)] for _ in range(TURNS)]
    ours, theirs = map(statistics.median, zip(*turns, strict=True))
    return ours, theirs, statistics.median(second / first for first, second in turns)

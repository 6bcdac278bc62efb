"""Exports the benchmark's kernels. They are too large to emulate, so `timing` checks them."""

import json
from dataclasses import dataclass, field

import torch

import tilewright
from benchmarks.gpu.networks import NETWORKS, network
from benchmarks.tutorial import stages
from tests.support.examples import example

CUBE = {"M": 4096, "K": 4096, "N": 4096}


@dataclass(frozen=True)
class Row:
    title: str
    # One of `NETWORKS`, or one of `timing.PEERS`, which is then a program in examples/kernels/.
    peer: str
    sizes: dict[str, int] = field(default_factory=dict)
    strategy: str = "auto"
    params: dict[str, int] = field(default_factory=dict)
    element: str = "f16"

    def program(self):
        if self.peer in NETWORKS:
            return torch.export.export(network(self.peer), (torch.zeros(NETWORKS[self.peer][1]),))
        return example(f"kernels/{self.peer}", **self.sizes).replace("xf16", f"x{self.element}")


ROWS = [
    Row("f32 matmul 4096^3", "matmul", CUBE),
    Row("f32 matmul 4096^3, `gpu-gemm`", "matmul", CUBE, "gpu-gemm"),
    Row("f32 matmul 1024^3", "matmul", dict.fromkeys(CUBE, 1024)),
    Row("f32 matmul 3000^3", "matmul", dict.fromkeys(CUBE, 3000)),
    Row("f16 matmul 4096^3", "matmul_f16", CUBE),
    Row("bf16 matmul 4096^3", "matmul_f16", CUBE, element="bf16"),
    Row("f16 matmul 1024^3", "matmul_f16", dict.fromkeys(CUBE, 1024)),
    Row("f16 matmul 3000^3", "matmul_f16", dict.fromkeys(CUBE, 3000)),
    *(
        Row(f"{name.replace('_', ' ')} {rows}x{length}", name, {"M": rows, "N": length})
        for name in ("softmax", "layer_norm")
        for rows, length in ((4096, 4096), (16384, 1024), (131072, 128), (16384, 1000))
    ),
    Row("Two encoder layers of width 384, 8 x 128 tokens", "encoder"),
    Row("A residual network of 7 convolutions, 8 images", "residual"),
    *(
        Row(f"Tutorial: {title}", "matmul_f16" if "warps" in steps else "matmul", CUBE, steps)
        for title, steps in stages("###").items()
    ),
]


def save(rows, folder, target):
    folder.mkdir(parents=True, exist_ok=True)
    for number, row in enumerate(rows):
        program = row.program()
        kernel = tilewright.compile(program, row.strategy, row.params, target=target, verify=False)
        (folder / f"{number}.zip").write_bytes(kernel.saved())
        print(row.title, flush=True)
    (folder / "rows.json").write_text(json.dumps([[row.title, row.peer] for row in rows]))

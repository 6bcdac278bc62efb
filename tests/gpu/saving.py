"""`python -m tests.gpu.saving FOLDER` exports the cases, for a machine that has no compiler."""

import sys
from pathlib import Path

import numpy as np

import tilewright
from tests.gpu.cases import CASES, TARGET


def drawn(types):
    """Integers are small enough to be indices, and vectors can be variances."""
    random = np.random.default_rng(0)
    return [
        (
            random.integers(10, size=it.shape or ())
            if it.dtype.kind in "bi"
            else random.random(it.shape or ()) - (len(it.shape or ()) > 1) / 4
        )
        for it in types
    ]


def save(folder, cases=CASES, target=TARGET):
    """Beside each program go its arguments and what the CPU makes of them, all as f64."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, (text, *strategy) in cases.items():
        kernel = tilewright.compile(text, *strategy, target=target)
        types = kernel.linked.plan.arguments
        values = [
            np.asarray(value).astype(it.dtype)
            for value, it in zip(drawn(types), types, strict=True)
        ]
        arrays = {f"given{n}": value.astype(np.float64) for n, value in enumerate(values)}
        returned = tilewright.compile(text)(*(it if it.ndim else it.item() for it in values))
        results = returned if isinstance(returned, tuple) else [returned] * (returned is not None)
        arrays |= {f"wanted{n}": np.float64(it) for n, it in enumerate([*values, *results])}
        (folder / f"{name}.zip").write_bytes(kernel.saved())
        np.savez(folder / f"{name}.npz", **arrays)


if __name__ == "__main__":
    save(Path(sys.argv[1]))

"""Which of a model's kernels are behind the outcome of its gates."""

from collections.abc import Sequence
from dataclasses import dataclass

from tilewright.bench.gates import Verdict
from tilewright.cli.figures import duration, ratio
from tilewright.protocol import KernelReport

MOST_NAMED = 10
LARGEST = 3
# Two compilations of one kernel can differ by this much.
NOISE = 1.02
# In a case that passes, a kernel that adds less than this to a run is not worth a line.
NOTABLE = 0.01


@dataclass(frozen=True)
class SlowerKernel:
    name: str
    slowdown: float
    # What all its calls add, as a share of the baseline's run.
    added: float
    median_s: float | None
    sources: list[str]


def slower(
    ours: Sequence[KernelReport], theirs: Sequence[KernelReport], whole: Verdict, allowed: float
) -> list[SlowerKernel]:
    """The costliest first. Shares and the whole's ratio do not move with the machine; times do."""
    before = {kernel.name: kernel.share for kernel in _timed(theirs)}
    found = []
    for kernel in _timed(ours):
        if kernel.share and (share := before.get(kernel.name)):
            now = kernel.share * whole.slowdown
            found.append(
                SlowerKernel(kernel.name, now / share, now - share, kernel.median_s, kernel.sources)
            )
    if whole.passed:
        found = [it for it in found if it.slowdown > allowed and it.added >= NOTABLE]
    return sorted((it for it in found if it.slowdown > NOISE), key=lambda it: -it.added)


def describe_slower(kernels: Sequence[SlowerKernel]) -> list[str]:
    lines = [
        f"{it.name} takes {ratio(it.slowdown)} its time in the baseline, which adds {it.added:.1%} "
        f"to a run: {duration(it.median_s)} a call{_origin(it.sources)}"
        for it in kernels[:MOST_NAMED]
    ]
    if rest := kernels[MOST_NAMED:]:
        lines.append(f"{len(rest)} more add {sum(it.added for it in rest):.1%}; --json lists all")
    return lines


def describe_largest(kernels: Sequence[KernelReport]) -> list[str]:
    largest = sorted(_timed(kernels), key=lambda it: -(it.share or 0))[:LARGEST]
    shares = ", ".join(f"{it.name} ({it.share:.0%})" for it in largest)
    return [f"most of its time goes to {shares}"] if largest else []


def describe_mismatch(ours: Sequence[KernelReport], theirs: Sequence[KernelReport]) -> list[str]:
    if bool(_timed(ours)) == bool(_timed(theirs)):
        return []
    return [
        "no kernel can be named: one of the strategies has `steps`, and so leaves the model whole"
    ]


def _timed(kernels: Sequence[KernelReport]) -> list[KernelReport]:
    """None of a program that is a single kernel."""
    return [kernel for kernel in kernels if kernel.share] if len(kernels) > 1 else []


def _origin(sources: Sequence[str]) -> str:
    others = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
    return f", from {sources[0]}{others}" if sources else ""

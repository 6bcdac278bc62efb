"""Which kernels of a program have steps that tuning has remembered."""

from tilewright import strategy, workshop
from tilewright.cache.keys import digest
from tilewright.graph import KernelSource, Plan
from tilewright.pipeline import kernel_names
from tilewright.strategy import Strategy
from tilewright.targets import Target
from tilewright.workshop import winners
from tilewright.workshop.winners import Winner

MOST_NAMED = 5


def key_of(kernel: KernelSource, target: Target, threads: int) -> str:
    return digest(kernel.text.replace(f"@{kernel.name}(", "@(", 1), repr(target), str(threads))


def winners_for(
    plan: Plan, strategies: dict[str, Strategy], target: Target, threads: int
) -> dict[str, Winner]:
    """By name, of the kernels that are left to `auto`."""
    known = winners.recall(workshop.current())
    open_kernels = (it for it in plan.kernels if known and strategies[it.name].is_by_kernel)
    keys = {kernel.name: key_of(kernel, target, threads) for kernel in open_kernels}
    return {name: known[key] for name, key in keys.items() if key in known}


def strategies_of(
    found: dict[str, Winner], plan: Plan, target: Target, threads: int
) -> dict[str, Strategy]:
    """A winner has stand-ins, for which each program has names of its own."""
    first_calls = {call.kernel.name: call for call in reversed(plan.calls)}
    texts = {
        name: kernel_names.in_strategy(it.strategy, kernel_names.origins_of(first_calls[name]))
        for name, it in found.items()
    }
    return {name: strategy.load(it, threads=threads, target=target) for name, it in texts.items()}


def names_of(found: dict[str, Winner]) -> str:
    rest = f" and {len(found) - MOST_NAMED} more" if len(found) > MOST_NAMED else ""
    return ", ".join(list(found)[:MOST_NAMED]) + rest
